import type { Link } from '../../client/http.js';
import { ApiError, httpTransport, LinkError, PhoneFabric } from '../../client/index.js';
import { ROUTES, type Route, type RouteName } from '../../core/api/routes.js';
import { messageOf } from '../../core/errors.js';

const CALL_TIMEOUT_MS = 8000;
/** A step waits for a phone, which can be slow. */
const STEP_TIMEOUT_MS = 60_000;

function timeLimitMs(name: RouteName): number | undefined {
  const { stream, step }: Route = ROUTES[name];
  if (stream || name === 'verifyAudit') return undefined;
  return step ? STEP_TIMEOUT_MS : CALL_TIMEOUT_MS;
}

/** Without a time limit, an API that hangs would leave old figures looking live, and a brake looking applied. */
function timedTransport(): Link {
  const http = httpTransport(location.origin);
  return async (call) => {
    const limitMs = timeLimitMs(call.route);
    if (limitMs === undefined) return http(call);
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(), limitMs);
    try {
      return await http({ ...call, signal: limit.signal });
    } catch (error) {
      throw limit.signal.aborted ? new LinkError('The API took too long.', true) : error;
    } finally {
      clearTimeout(timer);
    }
  };
}

/** A client that never retries: polling asks again anyway, and a person should hear of a failure at once. */
export const connect = (jwt: string) => new PhoneFabric({ transport: timedTransport(), jwt, retries: 0 });

const hasCode = (error: unknown, ...codes: string[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

/** The JWT is no use here: it is invalid or has expired, or it is an agent's. */
export const isSignedOut = (error: unknown) => hasCode(error, 'unauthorized', 'invalid_capability', 'token_expired');

/** For an error from `me`, which needs no permission and so refuses only a caller who is suspended. */
export const isSuspended = (error: unknown) => hasCode(error, 'permission_denied');

/** Only an error that came from the API has a request id. */
export const isUnreachable = (error: unknown) => hasCode(error, 'unavailable') && error.requestId === undefined;

/** Whether a call that failed may have taken effect all the same. */
export const isInDoubt = (error: unknown) => hasCode(error, 'outcome_unknown', 'internal_error');

/** The API's messages are written for agents and programs. This puts them in a person's terms. */
export function explain(error: unknown): string {
  if (isUnreachable(error)) return 'The API is unreachable.';
  if (hasCode(error, 'outcome_unknown')) return 'No answer came, so this may or may not have been done.';
  if (hasCode(error, 'unauthorized')) return error.message.replace(/ Send a valid JWT.*/, ' Sign in with another.');
  if (hasCode(error, 'invalid_capability', 'token_expired'))
    return 'That is an agent’s JWT, which works only beside its token. Sign in with your own.';
  if (hasCode(error, 'invalid_request') && /^(q|kept_for)$/.test(String(error.details?.field)))
    return error.message.replace(/^q:/, 'Search:').replace(/^kept_for: /, '');
  if (hasCode(error, 'rate_limited')) return 'The API is busy with your other calls. Try again in a moment.';
  return messageOf(error);
}
