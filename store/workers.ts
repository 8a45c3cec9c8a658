import { prepared, type Queryable } from './database.js';
import { Listener } from './listener.js';
import { LOCK } from './locks.js';

/** Which workers are alive, and which sessions each is running a command of. */

/** An admitted step must reach the phone within this time, or not at all. */
export const STEP_DEADLINE_MS = 5000;
const DEADLINE_PASSED = `s.admitted_at < clock_timestamp() - interval '${STEP_DEADLINE_MS} milliseconds'`;

export async function registerWorker(db: Queryable, host: string): Promise<number> {
  return (await db.one<{ id: number }>('INSERT INTO workers (host) VALUES ($1) RETURNING id', [host])).id;
}

// A machine that loses power closes nothing, and by default the server would keep its lock for two hours. A paused
// process keeps it, because its kernel answers the probes. The lock timeout stops reconnections from piling up behind it.
const LOCK_CONNECTION_SETTINGS = `
  SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
  SET tcp_user_timeout = 25000; SET lock_timeout = 3000`;

/** Holds the lock by which others see that this worker is connected, and hears when its tasks have new work. */
export function connectWorker(databaseUrl: string, worker: number, onWork: () => void): Promise<Listener> {
  return Listener.start(databaseUrl, {
    // This wakes the periodic tasks. Released migrations fix its name.
    channel: 'chores',
    onNotice: onWork,
    async onConnect(client) {
      await client.query(LOCK_CONNECTION_SETTINGS);
      await client.query('SELECT pg_advisory_lock($1, $2)', [LOCK.worker, worker]);
    },
  });
}

const HEARTBEAT = prepared(
  'worker_heartbeat',
  `INSERT INTO workers (id, host, running_sessions, reaches_temporal) OVERRIDING SYSTEM VALUE VALUES ($1, $2, $3, $4)
   ON CONFLICT (id) DO UPDATE SET seen_at = clock_timestamp(), running_sessions = $3, reaches_temporal = $4
   RETURNING NOT EXISTS (
     SELECT FROM responsive_workers JOIN workers other USING (id)
     WHERE id <> $1 AND (NOT other.reaches_temporal, id) < (NOT $4, $1) AND worker_connected(id)
   ) AS leads`,
);

/** Returns whether this worker leads. The leader is the oldest live worker that reaches Temporal, or else the oldest. */
export async function heartbeat(
  db: Queryable,
  worker: number,
  host: string,
  runningSessions: string[],
  reachesTemporal: boolean,
): Promise<boolean> {
  return (await db.one<{ leads: boolean }>(HEARTBEAT, [worker, host, runningSessions, reachesTemporal])).leads;
}

/** The row stays: it says when the host was last seen. */
export async function retireWorker(db: Queryable, worker: number): Promise<void> {
  await db.query(`UPDATE workers SET seen_at = now() - interval '5 seconds', running_sessions = '{}' WHERE id = $1`, [
    worker,
  ]);
}

/** Whether no worker is running the open step of session `s`: its worker died, hangs, or has dropped it. */
export const STEP_ABANDONED = `(
  s.open_step IS NOT NULL AND (NOT worker_connected((s.open_step->>'worker')::integer) OR (
    ${DEADLINE_PASSED} AND NOT EXISTS (
      SELECT FROM responsive_workers WHERE id = (s.open_step->>'worker')::integer AND s.id = ANY (running_sessions)))))`;

/** Whether a worker that lost a step of session `s` might still send it to a phone that cannot refuse it. */
export const MAY_ACT_LATE = `EXISTS (
  SELECT FROM unnest(s.suspect_workers) suspect
  WHERE NOT (${DEADLINE_PASSED} AND (worker_gone(suspect) OR EXISTS (
    SELECT FROM responsive_workers WHERE id = suspect AND s.id <> ALL (running_sessions)))))`;

export async function stepIsAbandoned(db: Queryable, sessionId: string): Promise<boolean> {
  return (await db.query(`SELECT FROM sessions s WHERE id = $1 AND ${STEP_ABANDONED}`, [sessionId])).length > 0;
}
