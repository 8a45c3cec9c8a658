import pg from 'pg';
import Postgrator from 'postgrator';
import { connectionConfig, connectionProblem, type Queryable } from './database.js';
import { LOCK } from './locks.js';
import { packagePath } from './package-path.js';
import { revokeOtherRoles } from './privileges.js';

const MIGRATIONS_FOLDER = packagePath('store/migrations');
const VERSION_TABLE = 'schema_version';

function migrator(execQuery: (sql: string) => Promise<{ rows: unknown[] }>): Postgrator {
  return new Postgrator({
    driver: 'pg',
    migrationPattern: `${MIGRATIONS_FOLDER.replaceAll('\\', '/')}/*.sql`,
    schemaTable: VERSION_TABLE,
    newline: 'LF',
    execQuery,
  });
}

async function versionsOf(postgrator: Postgrator) {
  const [stored, known] = [await postgrator.getDatabaseVersion(), await postgrator.getMaxVersion()];
  if (stored > known) {
    throw new Error(`The database has schema version ${stored}, newer than this program's ${known}. Upgrade it.`);
  }
  return { stored, known };
}

/** Brings the schema up to date in one transaction. Safe to run from several processes at once. */
export async function migrate(databaseUrl: string): Promise<{ from: number; to: number }> {
  const client = new pg.Client({ ...connectionConfig(databaseUrl), query_timeout: 0 });
  await client.connect().catch((error: NodeJS.ErrnoException) => {
    throw new Error(`Cannot reach PostgreSQL at DATABASE_URL: ${connectionProblem(error)}`);
  });
  try {
    await client.query('BEGIN');
    await client.query('SET LOCAL idle_in_transaction_session_timeout = 60000');
    await client.query('SELECT pg_advisory_xact_lock($1, 0)', [LOCK.migration]);
    const postgrator = migrator((sql) => client.query(sql));
    const { stored, known } = await versionsOf(postgrator);
    if (stored < known) await postgrator.migrate();
    await revokeOtherRoles(client, MIGRATIONS_FOLDER, VERSION_TABLE);
    await client.query('COMMIT');
    return { from: stored, to: known };
  } finally {
    await client.end();
  }
}

/** Refuses a database whose schema is not exactly the one that this program knows. */
export async function requireCurrentSchema(db: Queryable): Promise<void> {
  const { stored, known } = await versionsOf(migrator(async (sql) => ({ rows: await db.query(sql) })));
  if (stored < known) {
    throw new Error(`The database has schema version ${stored}, and needs ${known}. Run \`phone-fabric migrate\`.`);
  }
}
