import { FabricError } from './errors.js';

/** Each way a session ends, and the status that it leaves. */
export const END_STATUS = {
  agent: 'ended',
  too_many_denials: 'ended',
  device_lost: 'ended',
  start_failed: 'ended',
  ttl: 'expired',
  token_revoked: 'revoked',
  token_exhausted: 'revoked',
  token_expired: 'revoked',
  operator: 'killed',
  global_halt: 'killed',
} as const;

export type EndReason = keyof typeof END_STATUS;
export const END_REASONS = Object.keys(END_STATUS) as EndReason[];
export const SESSION_STATUSES = ['active', 'ended', 'expired', 'revoked', 'killed'] as const;
export type SessionStatus = (typeof SESSION_STATUSES)[number];

export const MAX_DENIALS = 1000;

const ADVICE: Record<EndReason, string> = {
  agent: 'This session was ended. Start a new one to go on.',
  too_many_denials: `This session was ended after ${MAX_DENIALS} denials and free errors. Stay within the token's caveats.`,
  device_lost: "This session's phone was lost. Start a new session to go on.",
  start_failed: 'This session never opened. Start a new one.',
  ttl: "This session's time ran out. Start a new one to go on.",
  token_revoked: 'The capability token was revoked. Stop, and tell your owner.',
  token_exhausted: "The capability token's budget or uses ran out. Ask your owner for a new token.",
  token_expired: 'The capability token expired. Ask your owner for a new token.',
  operator: 'An operator killed this session. Stop, and tell your owner.',
  global_halt: 'An operator halted every session. Stop, and tell your owner.',
};

export function sessionEnded(reason: EndReason): FabricError {
  return new FabricError('session_ended', ADVICE[reason], { status: END_STATUS[reason], end_reason: reason });
}

export const TOKEN_STATUSES = ['active', 'exhausted', 'expired', 'revoked'] as const;
export type TokenStatus = (typeof TOKEN_STATUSES)[number];

export function tokenDead(status: Exclude<TokenStatus, 'active'>): FabricError {
  return new FabricError(`token_${status}`, ADVICE[`token_${status}`]);
}

const WORKFLOW_ID_PREFIX = 'phone-session-';

export const workflowIdOf = (sessionId: string) => WORKFLOW_ID_PREFIX + sessionId;
export const sessionIdOf = (workflowId: string) => workflowId.slice(WORKFLOW_ID_PREFIX.length);
