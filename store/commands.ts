import { randomUUID } from 'node:crypto';
import { FabricError } from '../core/errors.js';
import type { EndReason } from '../core/lifecycle.js';
import type { Plan, TaskResult } from '../core/plan.js';
import { prepared, type Queryable } from './database.js';
import type { Keyring } from './keyring.js';
import type { Store } from './store.js';

/** The API's side of the `commands` table. */

/** One call running and eight waiting. */
const QUEUE_LENGTH = 9;
const WANTED_FOR = `interval '6 seconds'`;

export interface Idempotency {
  /** The session, or for a start the token. */
  scope: string;
  key: string;
  /** What the caller sent, to tell a retry from a different call. */
  request: unknown;
}

export interface Queued {
  id: string;
  session_id: string;
}

export const resultsContext = (commandId: string) => `outcomes ${commandId}`;
export const planContext = (commandId: string, sessionId: string) => `plan ${commandId} ${sessionId}`;

// A keyed call is kept for as long as a retry could still act, and a little longer so that it gets its answer.
const ENQUEUE = prepared(
  'enqueue_command',
  `
  WITH session AS (
    SELECT expires_at, coalesce(end_reason, CASE WHEN expires_at <= clock_timestamp() THEN lapse_reason END) AS end_reason,
      taken_over_at IS NOT NULL AS taken_over
    FROM sessions WHERE id = $2 AND token_id = $3
  ), added AS (
    INSERT INTO commands (id, session_id, plan, key_scope, idempotency_key, digest, wanted_until, purge_at)
    SELECT $1, $2, $4, $5, $6, $7, clock_timestamp() + ${WANTED_FOR},
      CASE WHEN $6::text IS NULL THEN now() + interval '1 minute' ELSE expires_at + interval '10 minutes' END
    FROM session WHERE end_reason IS NULL AND taken_over = $8 AND lock_and_count_queue($2) < ${QUEUE_LENGTH}
    ON CONFLICT DO NOTHING RETURNING 1
  )
  SELECT end_reason, taken_over, EXISTS (SELECT FROM added) AS added,
    CASE WHEN $9 THEN set_config('synchronous_commit', 'off', true) END
  FROM session`,
);

interface NewCommand {
  sessionId: string;
  tokenId: string;
  plan: Plan;
  idempotency?: Idempotency;
  /**
   * The commit does not wait for the disk, so it must hold nothing else. Admission's commit does wait, and the log is
   * written in order. A crash can therefore lose only a call of which nothing ran, whose caller is told `unavailable`.
   */
  asyncCommit?: boolean;
}

/**
 * Stores a call. Returns undefined if the session is not this token's. `added` is false if the session has ended, if its
 * queue is full, if a takeover shuts this caller out, or if the idempotency key has been used before.
 */
export async function enqueue(
  db: Queryable,
  keyring: Keyring,
  { sessionId, tokenId, plan, idempotency, asyncCommit = false }: NewCommand,
) {
  const id = randomUUID();
  const [row] = await db.query<{ end_reason: EndReason | null; taken_over: boolean; added: boolean }>(ENQUEUE, [
    id,
    sessionId,
    tokenId,
    keyring.encrypt(plan, planContext(id, sessionId)),
    idempotency?.scope,
    idempotency?.key,
    idempotency && keyring.sign('request', idempotency.request),
    plan.actor !== undefined,
    asyncCommit,
  ]);
  return row && { ...row, id, session_id: sessionId };
}

const FIND_BY_KEY = prepared(
  'find_command_by_key',
  `
  SELECT id, session_id, digest, finished FROM commands WHERE key_scope = $1 AND idempotency_key = $2`,
);

/** The call that was made earlier under this key, if any. */
export async function findByKey(db: Queryable, keyring: Keyring, { scope, key, request }: Idempotency) {
  const [earlier] = await db.query<Queued & { digest: Buffer; finished: boolean }>(FIND_BY_KEY, [scope, key]);
  if (!earlier || keyring.signLike(earlier.digest, 'request', request)?.equals(earlier.digest)) return earlier;
  throw new FabricError(
    'idempotency_conflict',
    'This Idempotency-Key was used for a different request. Use a new key.',
  );
}

export interface Progress {
  finished: boolean;
  results: TaskResult[];
}

type ProgressRow = { finished: boolean; outcomes: Buffer | null };

export function progressOf(keyring: Keyring, id: string, row: ProgressRow): Progress {
  return { finished: row.finished, results: row.outcomes ? keyring.decrypt(row.outcomes, resultsContext(id)) : [] };
}

const READ = prepared('read_command_progress', 'SELECT finished, outcomes FROM commands WHERE id = $1');

export async function readProgress({ db, keyring }: Store, id: string): Promise<Progress | undefined> {
  const [row] = await db.query<ProgressRow>(READ, [id]);
  return row && progressOf(keyring, id, row);
}

// A renewal can arrive after its caller has been answered, so it never revives a call that lapsed before it began.
const RENEW = prepared(
  'renew_command',
  `
  UPDATE commands c SET wanted_until = CASE
    WHEN c.admitted OR c.wanted_until > clock_timestamp() THEN clock_timestamp() + ${WANTED_FOR} ELSE c.wanted_until END
  FROM sessions s WHERE c.id = $1 AND s.id = c.session_id
  RETURNING c.finished, c.admitted, s.seq, s.end_reason, coalesce(c.waits_until > now(), false) AS waiting,
    EXISTS (
      SELECT FROM workers w WHERE seen_at > now() - interval '3 seconds' AND s.id = ANY (running_sessions) AND worker_connected(w.id)
    ) AS running`,
);

/** Says that the caller is still waiting, and reports whether the session is getting anywhere. */
export async function renew(db: Queryable, id: string) {
  type Row = {
    finished: boolean;
    admitted: boolean;
    seq: number;
    end_reason: EndReason | null;
    running: boolean;
    waiting: boolean;
  };
  return (await db.query<Row>(RENEW, [id]))[0];
}

const RENEW_WAITING = prepared(
  'renew_waiting_commands',
  `
  UPDATE commands SET wanted_until = clock_timestamp() + ${WANTED_FOR} WHERE id IN (
    SELECT c.id FROM commands c JOIN sessions s ON s.id = c.session_id
    WHERE c.id = ANY ($1) AND NOT c.finished AND c.waits_until > now() AND c.wanted_until > clock_timestamp()
      AND s.end_reason IS NULL
    FOR NO KEY UPDATE OF c SKIP LOCKED)
  RETURNING id`,
);

/** Renews those of these calls that still wait for their owners, and returns their ids. It waits for no lock. */
export async function renewWaiting(db: Queryable, ids: string[]): Promise<Set<string>> {
  return new Set((await db.query<{ id: string }>(RENEW_WAITING, [ids])).map(({ id }) => id));
}

/** The command's key stays, so that it still runs only once. */
export async function eraseResults(db: Queryable, id: string): Promise<void> {
  await db.query('UPDATE commands SET outcomes = NULL WHERE id = $1 AND finished', [id]);
}

/** Stops a call. Undefined means that nothing of it ran and nothing will; otherwise, how far it got. */
export function withdraw({ db, keyring }: Store, id: string): Promise<Progress | undefined> {
  return db.transaction(async (tx) => {
    // Admission locks this row, so exactly one of the two wins.
    tx.send('DELETE FROM commands WHERE id = $1 AND NOT admitted AND NOT finished', [id]);
    const [row] = await tx.query<ProgressRow>(
      'UPDATE commands SET stopped = true WHERE id = $1 RETURNING finished, outcomes',
      [id],
    );
    return row && progressOf(keyring, id, row);
  });
}

const ABANDONED_STARTS = prepared(
  'abandoned_starts',
  `
  SELECT id, root_id FROM sessions s WHERE end_reason IS NULL AND seq = 0 AND NOT EXISTS (
    SELECT FROM commands WHERE session_id = s.id AND NOT finished AND wanted_until > now())`,
);

/** Sessions that hold a phone, though their start was never admitted and no caller waits for it any more. */
export function abandonedStarts(db: Queryable) {
  return db.query<{ id: string; root_id: string }>(ABANDONED_STARTS);
}

const AWAITED_SESSIONS = prepared(
  'awaited_sessions',
  `
  SELECT id, root_id, token_id, owner, seq FROM sessions WHERE end_reason IS NULL AND id IN (
    SELECT session_id FROM commands WHERE NOT finished AND NOT admitted AND wanted_until > now() AND waits_until IS NULL)`,
);

/** Live sessions with a call that has yet to begin. */
export function awaitedSessions(db: Queryable) {
  return db.query<{ id: string; root_id: string; token_id: string; owner: string; seq: number }>(AWAITED_SESSIONS);
}
