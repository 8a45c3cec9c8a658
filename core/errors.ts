/** Every error code, with its HTTP status. */
export const ERROR_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  invalid_capability: 401,
  forbidden: 403,
  permission_denied: 403,
  max_actions: 403,
  app_not_allowed: 403,
  key_not_allowed: 403,
  coordinates_not_allowed: 403,
  approval_denied: 403,
  secret_not_allowed: 403,
  token_revoked: 403,
  token_exhausted: 403,
  token_expired: 403,
  ElementNotFound: 404,
  SelectorNotFound: 404,
  not_found: 404,
  WaitTimeout: 408,
  SelectorAmbiguous: 409,
  AssertionFailed: 409,
  idempotency_conflict: 409,
  partly_done: 409,
  approval_pending: 409,
  owner_in_control: 409,
  request_closed: 409,
  cancelled: 409,
  session_ended: 410,
  too_large: 413,
  looser_than_parent: 422,
  no_launcher_activity: 422,
  not_editable: 422,
  element_covered: 422,
  unsupported_text: 422,
  install_failed: 422,
  app_crashed: 422,
  pool_full: 429,
  device_busy: 429,
  rate_limited: 429,
  internal_error: 500,
  device_error: 502,
  outcome_unknown: 502,
  device_offline: 503,
  device_locked: 503,
  fabric_disabled: 503,
  fabric_paused: 503,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;
export type ErrorDetails = Record<string, unknown>;

export interface Failure {
  error: ErrorCode;
  message: string;
  details?: ErrorDetails;
}

/** An error meant for the caller. Its message is advice written for a model. */
export class FabricError extends Error {
  override readonly name = 'FabricError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details?: ErrorDetails,
  ) {
    super(message);
  }

  static from({ error, message, details }: Failure): FabricError {
    return new FabricError(error, message, details);
  }

  get status(): number {
    return ERROR_STATUS[this.code];
  }

  toFailure(): Failure {
    return { error: this.code, message: this.message, ...(this.details && { details: this.details }) };
  }
}

/** A refusal by a check. It costs nothing, and is audited with its `reason`. */
export class Denial extends FabricError {
  readonly reason: string;

  constructor(code: ErrorCode, about: string | null, message: string, details?: ErrorDetails) {
    super(code, message, details);
    this.reason = about === null ? code : `${code}:${about}`;
  }

  toRefusal(): Refusal {
    return { failure: this.toFailure(), reason: this.reason };
  }
}

/** A denial as plain data. */
export interface Refusal {
  failure: Failure;
  reason: string;
}

/** One answer for "not yours" and "no such id", so that ids cannot be probed. */
export function forbidden(what: string): FabricError {
  return new FabricError('forbidden', `No such ${what} is accessible with these credentials. Check the id.`);
}

export function invalidRequest(field: string, problem: string): FabricError {
  return new FabricError('invalid_request', `${field}: ${problem}`, { field });
}

export function fabricDisabled(): FabricError {
  return new FabricError(
    'fabric_disabled',
    'The fabric is switched off. An operator turns it on with PHONE_FABRIC_ENABLED.',
  );
}

export function outcomeUnknown(cause: string): FabricError {
  return new FabricError(
    'outcome_unknown',
    `${cause} It may have gone through, so look at the screen before you send it again.`,
  );
}

export function unavailable(cause: string): FabricError {
  return new FabricError('unavailable', `${cause} Nothing ran, and nothing will: send the call again shortly.`);
}

export function cancelled(): FabricError {
  return new FabricError('cancelled', 'The call was cancelled before this step had finished. Send it again to go on.');
}

// Each of these, by itself, tells the caller to send the same call again.
const INVITES_RESENDING: ErrorCode[] = [
  'unavailable',
  'device_offline',
  'device_locked',
  'device_error',
  'approval_pending',
  'owner_in_control',
  'cancelled',
];

/** The error of a batch that stopped at `cause`. Sending all of it again would repeat the steps that have `results`. */
export function batchError(cause: Failure, results: unknown[]): FabricError {
  const details = { ...cause.details, results };
  if (results.length === 0 || !INVITES_RESENDING.includes(cause.error)) {
    return new FabricError(cause.error, cause.message, details);
  }
  const done = results.length;
  const first = cause.error === 'approval_pending' ? 'your owner has been asked, so' : 'look at the screen, then';
  const message = `The batch stopped with ${cause.error} after ${done} of its steps had run. Do not repeat those: ${first} send the steps from index ${done} on.`;
  return new FabricError('partly_done', message, { ...details, cause: cause.error, resume_at: done });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
