import { FabricError } from '../core/errors.js';
import { type Database, prepared, type Queryable } from './database.js';
import { endSession, type SessionKey } from './end-sessions.js';

/** What the API remembers of MCP clients that use HTTP. */

export const MAX_CONNECTIONS_AN_OWNER = 1000;

export const PATIENCE_MS = {
  /** For a client whose stream dropped. The official client opens another after a second. */
  dropped: 3000,
  /** For a client that holds no stream. */
  silent: 300_000,
  /** For one that dropped its stream during a call. A call writes its row every second, unless its API has died. */
  calling: 10_000,
};

export interface ConnectionKey {
  tokenId: string;
  id: string;
}

/** The parts of a connection's state that queries need. The rest is the MCP server's own. */
interface State {
  session?: { id: string };
  calls: unknown[];
}

interface Versioned<Stored> {
  state: Stored;
  version: number;
}

// Losing one of these writes in a crash of PostgreSQL does no harm, so their commits do not wait for the disk.
const ATTEND = prepared(
  'attend_mcp_connection',
  `UPDATE mcp_connections SET seen_at = now(), dropped = false WHERE token_id = $1 AND id = $2
   RETURNING state, version, set_config('synchronous_commit', 'off', true)`,
);

const WRITE = prepared(
  'write_mcp_connection',
  `UPDATE mcp_connections SET state = $4, version = version + 1, session_id = $5, has_calls = $6, seen_at = now()
   WHERE token_id = $1 AND id = $2 AND version = $3
   RETURNING CASE WHEN NOT $7 THEN set_config('synchronous_commit', 'off', true) END`,
);

const READ = prepared(
  'read_mcp_connection',
  'SELECT state, version FROM mcp_connections WHERE token_id = $1 AND id = $2',
);

/** Notes that the client has been heard from, and reads its state. */
export async function attendConnection<Stored>(db: Queryable, { tokenId, id }: ConnectionKey) {
  return (await db.query<Versioned<Stored>>(ATTEND, [tokenId, id]))[0];
}

export async function readConnection<Stored>(db: Queryable, { tokenId, id }: ConnectionKey) {
  return (await db.query<Versioned<Stored>>(READ, [tokenId, id]))[0];
}

/** Returns false if the row is no longer at that version. */
export async function writeConnection(db: Queryable, key: ConnectionKey, next: Versioned<State>, durable: boolean) {
  const { state, version } = next;
  const values = [key.tokenId, key.id, version, state, state.session?.id, state.calls.length > 0, durable];
  return (await db.query(WRITE, values)).length > 0;
}

/**
 * Adds a connection, unless it is there already. An owner with too many loses the longest silent that has no phone.
 * This token's own go first, so that one agent cannot push out the others'.
 */
export function addConnection(db: Database, key: ConnectionKey, owner: string, state: State): Promise<void> {
  return db.transaction(async (tx) => {
    tx.send("SELECT pg_advisory_xact_lock(hashtextextended('mcp connections of ' || $1, 0))", [owner]);
    const { count } = await tx.one<{ count: number }>('SELECT count(*) FROM mcp_connections WHERE owner = $1', [owner]);
    if (count >= MAX_CONNECTIONS_AN_OWNER) {
      const forgotten = await tx.query(
        `DELETE FROM mcp_connections WHERE (token_id, id) = (
           SELECT token_id, id FROM mcp_connections c WHERE owner = $1
             AND NOT EXISTS (SELECT FROM sessions WHERE id = c.session_id AND end_reason IS NULL)
           ORDER BY token_id = $2 DESC, seen_at LIMIT 1) RETURNING 1`,
        [owner, key.tokenId],
      );
      if (forgotten.length === 0)
        throw new FabricError('rate_limited', `${count} MCP clients have phones already. Close one first.`);
    }
    tx.send('INSERT INTO mcp_connections (token_id, id, owner, state) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING', [
      key.tokenId,
      key.id,
      owner,
      state,
    ]);
  });
}

/** Forgets a connection, and ends its session if that is still open. */
export async function removeConnection(db: Database, { tokenId, id }: ConnectionKey): Promise<void> {
  const [session] = await db.query<SessionKey>(
    `WITH removed AS (DELETE FROM mcp_connections WHERE token_id = $1 AND id = $2 RETURNING session_id)
     SELECT id, root_id FROM sessions JOIN removed ON session_id = id WHERE end_reason IS NULL`,
    [tokenId, id],
  );
  if (session) await endSession(db, session, 'agent');
}

export async function openStream(db: Queryable, { tokenId, id }: ConnectionKey, streamId: string): Promise<void> {
  await db.query('UPDATE mcp_connections SET stream_id = $3, dropped = false WHERE token_id = $1 AND id = $2', [
    tokenId,
    id,
    streamId,
  ]);
}

/** Reports on a stream. It is ignored if the client has opened a newer one, perhaps through another process. */
export async function reportStream(db: Queryable, key: ConnectionKey, streamId: string, dropped: boolean) {
  await db.query(
    'UPDATE mcp_connections SET seen_at = now(), dropped = $4 WHERE token_id = $1 AND id = $2 AND stream_id = $3',
    [key.tokenId, key.id, streamId, dropped],
  );
}

/** Treats the client as if its stream had dropped. A repeat does not give it longer. */
export async function turnAway(db: Queryable, { tokenId, id }: ConnectionKey): Promise<void> {
  await db.query(
    `UPDATE mcp_connections SET seen_at = now(), dropped = true, stream_id = NULL
     WHERE token_id = $1 AND id = $2 AND NOT dropped`,
    [tokenId, id],
  );
}

// A client need not call while its owner has the phone or has been asked something, so its clock is kept near zero.
const GONE = prepared(
  'gone_mcp_clients',
  `WITH live AS (
     SELECT c.ctid AS row_id, s.id, s.root_id, extract(epoch FROM now() - c.seen_at) * 1000 AS silent_ms,
       CASE WHEN NOT c.dropped THEN $2::integer WHEN c.has_calls THEN $3::integer ELSE $4::integer END AS patience_ms,
       s.taken_over_at IS NOT NULL
         OR EXISTS (SELECT FROM owner_requests WHERE id = s.request_id AND status = 'pending') AS waits_for_owner
     FROM sessions s JOIN mcp_connections c ON c.session_id = s.id WHERE s.end_reason IS NULL
   ), stood_still AS (
     UPDATE mcp_connections SET seen_at = now() WHERE ctid = ANY (ARRAY(
       SELECT ctid FROM mcp_connections
       WHERE ctid = ANY (ARRAY(SELECT row_id FROM live WHERE waits_for_owner AND silent_ms > patience_ms / 10))
       FOR UPDATE SKIP LOCKED))
   )
   SELECT id, root_id FROM live WHERE NOT waits_for_owner AND least(silent_ms, $1::float8) > patience_ms`,
);

/**
 * Ends the sessions of clients that have gone away. `servingMs` is how long the caller has been able to serve them: a
 * client cannot be blamed for being silent before that.
 */
export async function endSessionsOfGoneClients(db: Database, servingMs: number): Promise<void> {
  const { silent, calling, dropped } = PATIENCE_MS;
  for (const session of await db.query<SessionKey>(GONE, [servingMs, silent, calling, dropped]))
    await endSession(db, session, 'agent');
}
