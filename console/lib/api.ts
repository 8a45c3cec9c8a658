import type { Link } from '../../client/http.js';
import { ApiError, httpTransport, LinkError, PhoneFabric } from '../../client/index.js';
import { ROUTES } from '../../core/api/routes.js';
import { messageOf } from '../../core/errors.js';

const READ_TIMEOUT_MS = 8000;

/** A client that never retries: polling asks again anyway, and a person should hear of a failure at once. */
export function connect(jwt: string): PhoneFabric {
  const http = httpTransport(location.origin);
  // Without a limit, an API that hangs would leave old figures looking live.
  const transport: Link = async (call) => {
    if (ROUTES[call.route].method !== 'GET' || call.route === 'verifyAudit') return http(call);
    const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
    try {
      return await http({ ...call, signal });
    } catch (error) {
      throw signal.aborted ? new LinkError('The API took too long.', true) : error;
    }
  };
  return new PhoneFabric({ transport, jwt, retries: 0 });
}

export const isSignedOut = (error: unknown) => error instanceof ApiError && error.code === 'unauthorized';

/** Only an error that came from the API has a request id. */
export const isUnreachable = (error: unknown) =>
  error instanceof ApiError && error.code === 'unavailable' && error.requestId === undefined;

/** The API's messages are written for agents. Those about the connection are put in a person's terms. */
export function explain(error: unknown): string {
  if (isUnreachable(error)) return 'The API is unreachable.';
  if (error instanceof ApiError && error.code === 'outcome_unknown')
    return 'The API did not answer, so this may or may not have been done.';
  return messageOf(error);
}
