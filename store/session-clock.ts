import { changeTtlState, type SessionClock, type TtlState } from '../core/deadline.js';
import type { Transaction } from './database.js';

/**
 * Stops or restarts a session's TTL, for a caller that holds its tree's lock. During a takeover only `endsTakeover`
 * restarts it, and a deadline that has passed is never moved.
 */
export async function setTtlState(tx: Transaction, sessionId: string, state: TtlState, { endsTakeover = false } = {}) {
  const before = await tx.one<
    SessionClock & { now: Date; expires_at: Date; taken_over_at: Date | null; ended: boolean }
  >(
    `SELECT s.started_at, t.expires_at AS token_expires_at, t.caveats, s.paused_ms, s.waited_ms, s.paused_at, s.pause_limit_ms,
       s.expires_at, s.taken_over_at, s.end_reason IS NOT NULL AS ended, clock_timestamp() AS now
     FROM sessions s JOIN tokens t ON t.id = s.token_id WHERE s.id = $1`,
    [sessionId],
  );
  const { now } = before;
  const staysTakenOver = before.taken_over_at !== null && state !== 'takeover' && !endsTakeover;
  if (before.ended || before.expires_at <= now || staysTakenOver) return before;
  const after = changeTtlState(before, state, now);
  tx.send(
    `UPDATE sessions SET paused_ms = $2, waited_ms = $3, paused_at = $4, pause_limit_ms = $5, expires_at = $6, lapse_reason = $7,
       taken_over_at = CASE WHEN $8 THEN coalesce(taken_over_at, $4) END WHERE id = $1`,
    [
      sessionId,
      after.paused_ms,
      after.waited_ms,
      after.paused_at,
      after.pause_limit_ms,
      after.expires_at,
      after.lapse_reason,
      state === 'takeover',
    ],
  );
  return { ...before, ...after };
}
