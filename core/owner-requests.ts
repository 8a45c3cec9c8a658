import { Denial, FabricError } from './errors.js';

/** What a session can ask of its owner, and what the agent is told meanwhile. */

export const REQUEST_KINDS = ['approval', 'question', 'takeover'] as const;
export const REQUEST_STATUSES = ['pending', 'approved', 'denied', 'answered', 'used', 'expired'] as const;
export type RequestKind = (typeof REQUEST_KINDS)[number];
export type RequestStatus = (typeof REQUEST_STATUSES)[number];

export const DEFAULT_WAIT_FOR_OWNER_MS = 45_000;
/** Opening a request is free, and each one calls for a person's attention. */
export const MAX_REQUESTS_A_SESSION = 200;

/** What a step needs from the owner. Two steps with the same fingerprint are the same step on the same screen. */
export interface Hold {
  kind: RequestKind;
  fingerprint: string;
}

/** The session's latest request, until the agent has used it or moved on. */
export interface CurrentRequest extends Hold {
  id: string;
  status: RequestStatus;
  expires_at: Date;
  /** The owner's answer, or the message sent with a denial. */
  reply: string | null;
}

export function approvalPending({
  id,
  kind,
  expires_at,
}: Pick<CurrentRequest, 'id' | 'kind' | 'expires_at'>): FabricError {
  const message =
    kind === 'approval'
      ? "This step needs your owner's approval, and has not run. They have been asked. Send the same action again to keep waiting. Any other input withdraws the request."
      : 'Your owner has been asked, and has not answered yet. Send the same ask again to keep waiting.';
  return new FabricError('approval_pending', message, { request_id: id, expires_at: expires_at.toISOString() });
}

export function approvalDenied({ id, reply }: CurrentRequest): Denial {
  const said = reply ? ` They said: ${JSON.stringify(reply)}` : '';
  const details = { request_id: id, ...(reply && { message: reply }) };
  return new Denial(
    'approval_denied',
    null,
    `Your owner refused this. Do not look for another way to do it.${said}`,
    details,
  );
}

export function tooManyRequests(): Denial {
  const message = `This session has asked its owner ${MAX_REQUESTS_A_SESSION} times, which is the most that it may.`;
  return new Denial('permission_denied', 'requests', message);
}

export function ownerInControl(): FabricError {
  const message =
    'Your owner has taken over the phone, and this did not run. Wait until they hand it back, then look at the screen.';
  return new FabricError('owner_in_control', message);
}

export function notInTakeover(): FabricError {
  return new FabricError(
    'permission_denied',
    'Without a capability token, only its owner can use a phone, and only during a takeover.',
  );
}
