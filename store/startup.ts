import pg from 'pg';
import { classified, connectionConfig, type Queryable } from './database.js';
import type { Keyring } from './keyring.js';
import { requireCurrentSchema } from './migrate.js';
import type { Store } from './store.js';

/** What a process checks before it uses the database. */

const POOLER_REFUSAL =
  'DATABASE_URL leads to a pooler in transaction or statement mode, where LISTEN, session locks and prepared ' +
  'statements do not work. Use session mode, or connect to PostgreSQL directly.';

const SECRET_REFUSAL =
  'PHONE_FABRIC_SECRET is not the secret that this database was last used with. Check it for quotes and typing ' +
  'mistakes. To change the secret, keep the old one in PHONE_FABRIC_PREVIOUS_SECRETS or PHONE_FABRIC_RETIRED_SECRETS. ' +
  'If it is lost, see "Rotating the secret" in docs/operating.md.';

/**
 * Each client must keep a server process to itself. A pooler that shares them gives two clients the same process, or
 * one client several. The turns are uneven, so that handing out processes in rotation shows too.
 */
async function requireOwnConnections(url: string): Promise<void> {
  const [one, other] = [new pg.Client(connectionConfig(url)), new pg.Client(connectionConfig(url))];
  try {
    for (const client of [one, other]) {
      client.on('error', () => {});
      await client.connect().catch((error) => Promise.reject(classified(error)));
    }
    const clientOf = new Map<number, pg.Client>();
    for (const client of [one, one, other, other, one, other, one, other]) {
      const { pid } = (await client.query('SELECT pg_backend_pid() AS pid')).rows[0];
      if ((clientOf.get(pid) ?? client) !== client || clientOf.set(pid, client).size > 2)
        throw new Error(POOLER_REFUSAL);
    }
  } finally {
    await Promise.all([one.end(), other.end()]);
  }
}

async function requireKnownSecret(db: Queryable, keyring: Keyring): Promise<void> {
  const { secret_ids: ids } = await db.one<{ secret_ids: Buffer[] }>('SELECT secret_ids FROM fabric FOR UPDATE');
  if (ids.length > 0 && !ids.some((id) => keyring.has(id))) throw new Error(SECRET_REFUSAL);
}

/** Throws, with the cause and its remedy, unless the schema, the connection and the secret are all right. */
export async function checkDatabase({ db, keyring }: Store): Promise<void> {
  // This comes first, because the pool changes settings on its connections, which others must not inherit.
  await requireOwnConnections(db.url);
  await requireCurrentSchema(db);
  await requireKnownSecret(db, keyring);
}

/** The checks, for a process that will sign records. From then on, every process that starts must know its secret. */
export async function joinDatabase(store: Store): Promise<void> {
  await checkDatabase(store);
  await store.db.transaction(async (tx) => {
    // Checked again under the row's lock, because two processes with different secrets may be the first to start.
    await requireKnownSecret(tx, store.keyring);
    tx.send('UPDATE fabric SET secret_ids = $1', [[store.keyring.currentId]]);
  });
}
