import type { Caveats } from './caveats.js';
import type { EndReason } from './lifecycle.js';

/** A session's deadline. Its TTL stands still while the owner is asked or has the phone; its token's expiry never moves. */

/** A takeover in which the owner sends no input for this long ends the session. */
export const TAKEOVER_IDLE_MS = 10 * 60_000;
const SHORTEST_REQUEST_MS = 15 * 60_000;
/** How long the agent has to use an approval. */
export const PERMIT_MS = 10 * 60_000;

export interface SessionClock {
  started_at: Date;
  token_expires_at: Date;
  caveats: Caveats;
  /** How long the TTL has stood still in pauses that are over, and how much of that was spent waiting for the owner. */
  paused_ms: number;
  waited_ms: number;
  paused_at: Date | null;
  /** The longest that the present pause may last. It is null in a takeover. */
  pause_limit_ms: number | null;
}

export type TtlState = 'running' | 'waiting' | 'takeover';

const allowanceMs = (clock: SessionClock) => (clock.caveats.phone_wait_seconds ?? 0) * 1000 - clock.waited_ms;

/**
 * Ends the present pause, if any, and begins the next. A wait moves the deadline by all that it may take, and the
 * unused part is taken back when it ends. So the stored deadline is right even if nothing runs to end the wait.
 */
export function changeTtlState(before: SessionClock, state: TtlState, now: Date) {
  const pausedMs = before.paused_at
    ? Math.min(now.getTime() - before.paused_at.getTime(), before.pause_limit_ms ?? Infinity)
    : 0;
  const waited_ms = before.waited_ms + (before.pause_limit_ms === null ? 0 : pausedMs);
  const paused_ms = before.paused_ms + pausedMs;
  const pause_limit_ms = state === 'waiting' ? allowanceMs({ ...before, waited_ms }) : null;

  const ttlEndMs = before.started_at.getTime() + before.caveats.phone_ttl_seconds * 1000 + paused_ms;
  const endMs = state === 'takeover' ? now.getTime() + TAKEOVER_IDLE_MS : ttlEndMs + (pause_limit_ms ?? 0);
  const [expires_at, lapse_reason]: [Date, EndReason] =
    before.token_expires_at.getTime() <= endMs ? [before.token_expires_at, 'token_expired'] : [new Date(endMs), 'ttl'];
  return {
    paused_ms,
    waited_ms,
    paused_at: state === 'running' ? null : now,
    pause_limit_ms,
    expires_at,
    lapse_reason,
  };
}

/** A request stays open for as long as the TTL may stand still, or 15 minutes if that is more, and never past its session. */
export function requestExpiry(clock: { pause_limit_ms: number | null; expires_at: Date }, now: Date): Date {
  const lifeMs = Math.max(clock.pause_limit_ms ?? 0, SHORTEST_REQUEST_MS);
  return new Date(Math.min(now.getTime() + lifeMs, clock.expires_at.getTime()));
}
