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
export function prepared(name: string, text?: string): Statement {
  if (text === undefined) return { name: `s${statementNames.add(`${statementNames.size}`).size}`, text: name };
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

/** The database could not be reached, or the link broke. */
export class DatabaseUnavailable extends Error {
  override readonly name = 'DatabaseUnavailable';
  /** A transaction's commit was under way, and may have happened. */
  duringCommit = false;
}

// SQLSTATE classes: connection, transaction rollback, resources, operator intervention; and an idle transaction ended.
const TRANSIENT_STATES = /^(08|40|53|57|25P03)/;

function classified(error: unknown): unknown {
  if (error instanceof pg.DatabaseError && !TRANSIENT_STATES.test(error.code ?? '')) return error;
  const { message, code } = error as NodeJS.ErrnoException;
  return new DatabaseUnavailable(`PostgreSQL is unavailable: ${message || code}`, { cause: error });
}

// Every bigint in the schema stays below 2^53.
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

export function connectionConfig(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    application_name: 'phone-fabric',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: QUERY_TIMEOUT_MS,
    idle_in_transaction_session_timeout: IDLE_IN_TRANSACTION_TIMEOUT_MS,
    keepAlive: true,
    types,
  };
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

/** A pool of pipelined connections. */
export class Database implements Queryable {
  private readonly pool: pg.Pool;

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
    });
    // A broken connection fails its queries and leaves the pool; the event itself needs no action.
    this.pool.on('error', () => {});
    this.pool.on('connect', (client) => client.on('error', () => {}));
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
      const query = <Row>(sql: string | Statement, values?: unknown[]) => run<Row>(client, sql, values);
      const send: Transaction['send'] = (sql, values) => void query(sql, values).catch((error) => failures.push(error));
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

  close(): Promise<void> {
    return this.pool.end();
  }

  private async withClient<Result>(work: (client: pg.PoolClient) => Promise<Result>): Promise<Result> {
    const client = await this.pool.connect().catch((error) => Promise.reject(classified(error)));
    let broken = false;
    try {
      return await work(client);
    } catch (error) {
      broken = error instanceof DatabaseUnavailable;
      throw error;
    } finally {
      client.release(broken);
    }
  }
}
