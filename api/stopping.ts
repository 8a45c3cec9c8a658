import { FabricError } from '../core/errors.js';
import { sessionStopped } from '../core/stopping.js';
import type { Queryable } from '../store/database.js';
import type { Stopper } from '../store/end-sessions.js';
import { readSessionEnd } from '../store/sessions.js';
import type { Request } from './handlers/handler.js';

/** Who stops a session and why: noted when it is stopped, and told to its agent afterwards. */

/** `owner` is the owner of what is stopped. A kill and a halt leave it out, because they are always an admin's. */
export function stopperOf({ caller, input }: Request<{ reason?: string }>, owner?: string): Stopper {
  const stopper = { actor: caller.id, note: input.reason?.trim() || undefined };
  if (owner !== undefined && caller.owner === owner) return { ...stopper, role: 'owner' };
  return caller.admin ? { ...stopper, role: 'admin' } : { ...stopper, role: 'agent', tokenId: caller.tokenId };
}

/** Adds who ended the session, and why, to a step's `session_ended`. Any other error is returned as it is. */
export async function withEndDetails(db: Queryable, sessionId: string, error: unknown): Promise<unknown> {
  if (!(sessionId && error instanceof FabricError && error.code === 'session_ended')) return error;
  // The plain refusal is still true if this read fails, and it may carry a batch's results.
  const ending = await readSessionEnd(db, sessionId).catch(() => undefined);
  if (!ending?.end_reason || !ending.ended_as) return error;
  const { message, details } = sessionStopped(ending.end_reason, ending);
  return new FabricError('session_ended', message, { ...error.details, ...details });
}
