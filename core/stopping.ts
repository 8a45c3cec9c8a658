import { FabricError } from './errors.js';
import { type EndReason, sessionEnded } from './lifecycle.js';

/** The capacity in which a caller stopped a session. A name alone does not tell, since an agent can take any. */
export const STOPPER_ROLES = ['agent', 'owner', 'admin'] as const;
export type StopperRole = (typeof STOPPER_ROLES)[number];

interface StoppedBy {
  ended_by: string | null;
  ended_as: StopperRole | null;
  end_note: string | null;
}

const ENDED_FROM_ABOVE: Partial<Record<StopperRole, string>> = {
  owner: 'Your owner ended this session. Ask them before you start another.',
  admin: 'An operator ended this session. Ask your owner before you start another.',
};

/** `session_ended`, with who stopped the session and why, when that is known. */
export function sessionStopped(reason: EndReason, { ended_by, ended_as, end_note }: StoppedBy): FabricError {
  const plain = sessionEnded(reason);
  if (!ended_as) return plain;
  const advice = (reason === 'agent' && ENDED_FROM_ABOVE[ended_as]) || plain.message;
  const note = end_note ? ` The reason given: ${JSON.stringify(end_note)}` : '';
  return new FabricError('session_ended', advice + note, { ...plain.details, ended_by, ended_as, end_note });
}
