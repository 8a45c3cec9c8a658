import { API_PREFIX, type Call, type Reply, ROUTES, type Route } from '../core/api/routes.js';
import { invalidRequest, messageOf } from '../core/errors.js';
import { ApiError, LinkError } from './errors.js';

/** What HTTP adds to a call and to its reply. Other transports may ignore both. */
export type LinkCall = Call & { lastEventId?: string; retryUntil?: AbortSignal };
export type LinkReply = Reply & { retryAfterSeconds?: number };
export type Link = (call: LinkCall) => Promise<LinkReply>;

const FAILED_BEFORE_SENDING =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT|ERR_SSL_WRONG_VERSION|CERT_|.*SELF_SIGNED|UNABLE_TO_(GET|VERIFY))/;

const refusal = (field: string, problem: string) => ApiError.of(invalidRequest(field, problem));

function apiRoot(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password)
    throw refusal('url', 'must be an http or https address, such as http://127.0.0.1:8080');
  const path = parsed.pathname.replace(/\/+$/, '');
  return parsed.origin + (path.endsWith(API_PREFIX) ? path : path + API_PREFIX);
}

function pathOf({ method, path }: Route, { id = '', input }: Call): string {
  // A URL would resolve these to another route.
  if (path.includes('{id}') && /^\.{0,2}$/.test(id)) throw refusal('id', 'must not be empty, "." or ".."');
  const fields: Record<string, unknown> = { ...(input as object) };
  const filled = path.replace(/{(\w+)}/g, (_, name: string) => {
    const value = name === 'id' ? id : fields[name];
    delete fields[name];
    return encodeURIComponent(String(value));
  });
  if (method !== 'GET') return filled;
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) query.set(name, String(value));
  return query.size > 0 ? `${filled}?${query}` : filled;
}

// fetch would put a malformed credential into its own error message.
function headerValue(field: string, value: string | undefined): string | undefined {
  if (value && !/^[ -~]+$/.test(value)) throw refusal(field, 'must be one line of printable ASCII');
  return value;
}

function requestOf(route: Route, call: LinkCall): RequestInit {
  const json = route.method === 'POST' || route.method === 'PUT' ? JSON.stringify(call.input ?? {}) : undefined;
  const headers = Object.entries({
    authorization: call.jwt && `Bearer ${headerValue('jwt', call.jwt)}`,
    'x-capability-token': headerValue('token', call.token),
    'idempotency-key': headerValue('idempotencyKey', call.idempotencyKey),
    'last-event-id': headerValue('lastEventId', call.lastEventId),
    'content-type': call.apk ? 'application/vnd.android.package-archive' : json && 'application/json',
  }).filter((header): header is [string, string] => Boolean(header[1]));
  // Following a redirect would hand the capability token to another address.
  const request = { method: route.method, headers, signal: call.signal, redirect: 'error', duplex: 'half' };
  return { ...request, body: call.apk ?? json } as RequestInit;
}

async function replyOf(route: Route, response: Response): Promise<LinkReply | undefined> {
  const { ok, status, headers } = response;
  const type = headers.get('content-type') ?? '';
  if (ok && route.stream === 'events' && type.startsWith('text/event-stream')) return { status, body: response.body };
  if (!type.startsWith('application/json')) return void (await response.body?.cancel());
  const body = (await response.json()) as { ok?: unknown } | null;
  if (ok) return { status, body };
  if (body?.ok !== false) return undefined;
  return { status, body, retryAfterSeconds: Number(headers.get('retry-after')) || undefined };
}

/** Carries calls over `fetch`, which keeps connections alive. The body of an event stream is its bytes. */
export function httpTransport(url: string): Link {
  const root = apiRoot(url);
  return async (call) => {
    const route: Route = ROUTES[call.route];
    const [address, request] = [root + pathOf(route, call), requestOf(route, call)];
    let status: number;
    try {
      const response = await fetch(address, request);
      const reply = await replyOf(route, response);
      if (reply) return reply;
      status = response.status;
    } catch (error) {
      call.signal?.throwIfAborted();
      const cause = ((error as Error).cause ?? error) as Error & { code?: string };
      const reason = messageOf(cause) || cause.code;
      throw new LinkError(`No answer from ${root} (${reason}).`, !FAILED_BEFORE_SENDING.test(cause.code ?? ''));
    }
    // A proxy's 5xx says nothing of what the API behind it did.
    throw new LinkError(`${root} answered ${status}, but not as Phone Fabric does.`, status >= 500);
  };
}
