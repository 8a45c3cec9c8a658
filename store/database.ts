import pg from 'pg';

const CONNECT_TIMEOUT_MS = 3000;
const QUERY_TIMEOUT_MS = 4000;
// A paused process must not keep its locks: a revoke could be waiting behind them.
const IDLE_IN_TRANSACTION_TIMEOUT_MS = 2000;

/** A statement that each connection prepares once. */
export interface Statement {
  name: string;
  text: string;
}

const statementNames = new Set<string>();

/** Marks frequent SQL for preparing, under the name that PostgreSQL's logs will show. Call it at module level. */
export function prepared(name: string, text: string): Statement {
  if (statementNames.has(name)) throw new Error(`Two statements are named ${name}`);
  statementNames.add(name);
  return { name, text };
}

export interface Queryable {
  query<Row = Record<string, unknown>>(sql: string | Statement, values?: unknown[]): Promise<Row[]>;
  /** For a statement that always yields a row. */
  one<Row>(sql: string | Statement, values?: unknown[]): Promise<Row>;
}

export interface Transaction extends Queryable {
  /** Sends a statement without waiting for it. If it fails, so does the transaction. */
  send(sql: string | Statement, values?: unknown[]): void;
}

/** The database could not be reached, the link broke, or the server takes no writes just now. */
export class DatabaseUnavailable extends Error {
  override readonly name = 'DatabaseUnavailable';
  /** A transaction's commit was under way, and may have happened. */
  duringCommit = false;
}

/** Another run of a command, or the API, wrote first. The command must be read again. */
export class VersionConflict extends Error {}

const VERSION_CONFLICT_STATE = 'PF001';
const READ_ONLY_STATE = '25006';
// The SQLSTATE classes for connections, rollbacks, resources and operator intervention, then an idle transaction that
// was ended, and a write to a read-only server.
const TRANSIENT_STATES = new RegExp(`^(08|40|53|57|25P03|${READ_ONLY_STATE})`);
const UNKNOWN_AUTHORITY_CODES = /SELF_SIGNED_CERT|UNABLE_TO_VERIFY_LEAF_SIGNATURE|UNABLE_TO_GET_ISSUER_CERT/;

/** Why PostgreSQL could not be used, with the remedy when its certificate is the cause. */
export function connectionProblem({ message, code = '' }: NodeJS.ErrnoException): string {
  if (!UNKNOWN_AUTHORITY_CODES.test(code)) return message || code;
  return `${message}. If a private authority signed it, add sslrootcert=/path/to/authority.pem to DATABASE_URL.`;
}

/** Turns the errors that callers recover from into `VersionConflict` or `DatabaseUnavailable`, and leaves the rest. */
export function classified(error: unknown): unknown {
  if (error instanceof pg.DatabaseError && error.code === VERSION_CONFLICT_STATE) return new VersionConflict();
  if (error instanceof pg.DatabaseError && !TRANSIENT_STATES.test(error.code ?? '')) return error;
  return new DatabaseUnavailable(`PostgreSQL is unavailable: ${connectionProblem(error as Error)}`, { cause: error });
}

// Every bigint in the schema stays below 2^53.
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

/** Server settings do not belong here: pg would send them as startup parameters, which PgBouncer refuses. */
export function connectionConfig(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    application_name: 'phone-fabric',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: QUERY_TIMEOUT_MS,
    keepAlive: true,
    types,
  };
}

export async function acceptsWrites(client: pg.ClientBase): Promise<boolean> {
  return (await client.query('SHOW transaction_read_only')).rows[0].transaction_read_only === 'off';
}

async function run<Row>(client: pg.ClientBase, sql: string | Statement, values?: unknown[]): Promise<Row[]> {
  try {
    return (await client.query(typeof sql === 'string' ? { text: sql, values } : { ...sql, values })).rows;
  } catch (error) {
    throw classified(error);
  }
}

function first<Row>([row]: Row[]): Row {
  if (row === undefined) throw new Error('A statement that should yield a row yielded none');
  return row;
}

/**
 * A pool of pipelined connections. After a failover, a connection can stay read-only for as long as it lives, so only
 * those that are known to take writes are used twice.
 */
export class Database implements Queryable {
  private readonly pool: pg.Pool;
  private writable = new WeakSet<pg.ClientBase>();
  private readonly used = new WeakSet<pg.ClientBase>();

  constructor(
    readonly url: string,
    { connections = 10, queryTimeoutMs = QUERY_TIMEOUT_MS } = {},
  ) {
    this.pool = new pg.Pool({
      ...connectionConfig(url),
      query_timeout: queryTimeoutMs,
      max: connections,
      idleTimeoutMillis: 60_000,
      pipeline: true,
      onConnect: async (client) => {
        // A broken connection fails its queries and leaves the pool, so its error event needs no action.
        client.on('error', () => {});
        const limitIdling = client.query(`SET idle_in_transaction_session_timeout = ${IDLE_IN_TRANSACTION_TIMEOUT_MS}`);
        // PostgreSQL compiles a query that it expects to read many rows. That takes 400 ms, for a list that takes 10.
        const noCompiling = client.query('SET jit = off');
        const [writable] = await Promise.all([acceptsWrites(client), limitIdling, noCompiling]);
        if (writable) this.writable.add(client);
      },
    });
    this.pool.on('error', () => {});
  }

  query<Row = Record<string, unknown>>(sql: string | Statement, values?: unknown[]): Promise<Row[]> {
    return this.withClient((client) => run<Row>(client, sql, values));
  }

  one<Row>(sql: string | Statement, values?: unknown[]): Promise<Row> {
    return this.query<Row>(sql, values).then(first);
  }

  transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return this.withClient(async (client) => {
      const failures: unknown[] = [];
      // Every statement after a failed one fails too, without saying why. So the first failure is the one to report.
      const query = <Row>(sql: string | Statement, values?: unknown[]) =>
        run<Row>(client, sql, values).catch((error) => {
          failures.push(error);
          throw error;
        });
      const send: Transaction['send'] = (sql, values) => void query(sql, values).catch(() => {});
      const one = <Row>(sql: string | Statement, values?: unknown[]) => query<Row>(sql, values).then(first);
      try {
        send('BEGIN');
        const result = await work({ query, one, send });
        // After a failed statement COMMIT succeeds, as a rollback.
        await query('COMMIT').catch((error) => Promise.reject(Object.assign(error, { duringCommit: true })));
        if (failures.length > 0) throw failures[0];
        return result;
      } catch (error) {
        const cause = error instanceof DatabaseUnavailable ? error : (failures[0] ?? error);
        if (!(cause instanceof DatabaseUnavailable)) await query('ROLLBACK');
        throw cause;
      }
    });
  }

  /** Whether the server answers and takes writes. The statement changes nothing, but a read-only server refuses it. */
  isReady(): Promise<boolean> {
    return this.query('UPDATE fabric SET paused = paused WHERE false').then(Boolean, () => false);
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  private async checkOut(): Promise<pg.PoolClient> {
    for (;;) {
      const client = await this.pool.connect().catch((error) => Promise.reject(classified(error)));
      if (this.writable.has(client) || !this.used.has(client)) return client;
      client.release(true);
    }
  }

  private async withClient<Result>(work: (client: pg.PoolClient) => Promise<Result>): Promise<Result> {
    const client = await this.checkOut();
    this.used.add(client);
    try {
      return await work(client);
    } catch (error) {
      if (error instanceof DatabaseUnavailable) {
        // When one connection has turned read-only, the others lead to the same server.
        if (error.cause instanceof pg.DatabaseError && error.cause.code === READ_ONLY_STATE)
          this.writable = new WeakSet();
        this.writable.delete(client);
      }
      throw error;
    } finally {
      client.release(!this.writable.has(client));
    }
  }
}
