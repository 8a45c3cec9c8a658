import { FabricError, type Failure } from '../core/errors.js';

/** The API's error body. `requestId` is absent when the API never answered. */
export type ApiErrorBody = Failure & { ok: false; requestId?: string };

interface Circumstances {
  retryAfterSeconds?: number;
  idempotencyKey?: string;
}

/** A call that failed. Switch on `code`; hand `body` to a model as it is. */
export class ApiError extends FabricError {
  readonly requestId?: string;
  readonly retryAfterSeconds?: number;
  /** After `outcome_unknown`, the same call with this key fetches the answer and never acts twice. */
  readonly idempotencyKey?: string;

  constructor(
    readonly body: ApiErrorBody,
    { retryAfterSeconds, idempotencyKey }: Circumstances = {},
  ) {
    super(body.error, body.message, body.details);
    this.requestId = body.requestId;
    this.retryAfterSeconds = retryAfterSeconds;
    this.idempotencyKey = idempotencyKey;
  }

  /** An error that was raised on this side, in the form of the API's own. */
  static of(error: FabricError, circumstances?: Circumstances): ApiError {
    return error instanceof ApiError ? error : new ApiError({ ok: false, ...error.toFailure() }, circumstances);
  }
}

/** No answer came from the API. Any other error that a transport throws reaches the caller as it is. */
export class LinkError extends Error {
  override readonly name = 'LinkError';

  constructor(
    message: string,
    readonly mayHaveArrived: boolean,
  ) {
    super(message);
  }
}
