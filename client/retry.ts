import { ROUTES, type Route, type RouteName } from '../core/api/routes.js';
import { type ErrorCode, outcomeUnknown, unavailable } from '../core/errors.js';
import { ApiError, type ApiErrorBody, LinkError } from './errors.js';
import type { Link, LinkCall, LinkReply } from './http.js';

export const DEFAULT_RETRIES = 5;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 1600;
/** No retry starts later than this after the first failure. */
const RETRY_WINDOW_MS = 5000;

/** Refusals that may pass, for which the API ran nothing and stored nothing. */
const PASSING: ErrorCode[] = ['unavailable', 'device_busy', 'pool_full', 'rate_limited'];
/** Refusals made before the idempotency key is looked up. They say nothing of an earlier attempt. */
const BEFORE_KEY_LOOKUP: ErrorCode[] = [...PASSING, 'fabric_disabled', 'unauthorized', 'internal_error'];

export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener('abort', wake);
  });
}

/** Whether a call that did arrive can be sent again without a second effect or charge. */
function isRepeatable(name: RouteName): boolean {
  const { idempotent, brake, method, step }: Route = ROUTES[name];
  return Boolean(idempotent || brake || (method === 'GET' && !step));
}

function mayRetry(call: LinkCall, failure: ApiError | LinkError, retriesMade: number): boolean {
  if (call.apk) return false; // The stream is spent.
  if (failure instanceof LinkError) return !failure.mayHaveArrived || isRepeatable(call.route);
  // One more try catches a phone that was being cleaned. A pool that is really full should be reported.
  if (failure.code === 'pool_full') return retriesMade === 0;
  return PASSING.includes(failure.code);
}

function finalError(call: LinkCall, last: ApiError | LinkError, lost: LinkError | undefined): ApiError {
  const hasEffect = ROUTES[call.route].method !== 'GET' && !call.apk;
  if (lost && hasEffect && (last instanceof LinkError || BEFORE_KEY_LOOKUP.includes(last.code)))
    return ApiError.of(outcomeUnknown(lost.message), call);
  if (last instanceof ApiError) return last;
  if (!lost) return ApiError.of(unavailable(last.message), call);
  return new ApiError({ ok: false, error: 'unavailable', message: `${last.message} Send the call again shortly.` });
}

async function attempt(link: Link, call: LinkCall): Promise<LinkReply | ApiError | LinkError> {
  try {
    const reply = await link(call);
    return reply.status < 400 ? reply : new ApiError(reply.body as ApiErrorBody, { ...reply, ...call });
  } catch (error) {
    if (error instanceof LinkError) return error;
    throw error;
  }
}

/** Sends a call, again where that is safe, and returns the answer's body or throws an ApiError. */
export async function send(link: Link, call: LinkCall, retries: number): Promise<unknown> {
  let lost: LinkError | undefined;
  let deadline: number | undefined;
  for (let retriesMade = 0; ; retriesMade++) {
    call.signal?.throwIfAborted();
    const result = await attempt(link, call);
    if (!(result instanceof Error)) return result.body;
    if (result instanceof LinkError && result.mayHaveArrived) lost ??= result;

    const askedMs = result instanceof ApiError ? (result.retryAfterSeconds ?? 0) * 1000 : 0;
    const backoffMs = Math.min(FIRST_PAUSE_MS * 2 ** retriesMade, LONGEST_PAUSE_MS);
    const pauseMs = Math.max(askedMs, backoffMs) * (1 + Math.random() / 4);
    deadline ??= performance.now() + RETRY_WINDOW_MS;
    const spent = !call.retryUntil && (retriesMade >= retries || performance.now() + pauseMs > deadline);
    if (spent || !mayRetry(call, result, retriesMade)) throw finalError(call, result, lost);
    await pause(pauseMs, call.signal ?? call.retryUntil);
    if (call.retryUntil?.aborted) throw finalError(call, result, lost);
  }
}
