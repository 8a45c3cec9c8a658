import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { isInitializeRequest } from '@modelcontextprotocol/sdk/types.js';
import type { Logger } from 'pino';
import { ApiError, PhoneFabric } from '../../client/index.js';
import type { Transport } from '../../core/api/routes.js';
import { FabricError, unavailable } from '../../core/errors.js';
import { validate } from '../../core/validate.js';
import { Connection, type Credentials, type Patience } from './connection.js';
import { serveMcp } from './server.js';
import { phoneChoice, TOOLS } from './tools.js';

const LIMITS = { sessions: 10_000, sessionsPerPrincipal: 1000, reconnectMs: 3000, idleMs: 300_000 };

type Request = IncomingMessage & { body?: unknown };

interface McpEndpointOptions {
  transport: Transport;
  log: Logger;
  limits?: Partial<typeof LIMITS>;
}

function credentialsOf({ headers }: Request): Credentials {
  const jwt = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
  const token = headers['x-capability-token'];
  if (!jwt) throw new FabricError('unauthorized', 'Send a JWT as "Authorization: Bearer <jwt>".');
  if (!token) throw new FabricError('invalid_capability', 'Send the capability token as X-Capability-Token.');
  return { jwt, token: String(token) };
}

function refuse(response: ServerResponse, error: FabricError): void {
  const body = error instanceof ApiError ? error.body : { ok: false, ...error.toFailure(), requestId: randomUUID() };
  if (error.status === 429) response.setHeader('retry-after', '1');
  response.writeHead(error.status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

/** MCP over Streamable HTTP. Sessions live in this process, each bound to the capability token that opened it. */
export function createMcpEndpoint({ transport, log, limits }: McpEndpointOptions) {
  const { sessions, sessionsPerPrincipal, ...patience } = { ...LIMITS, ...limits } satisfies Patience;
  const connections = new Map<string, Connection>();
  let closed = false;
  const authenticate = (credentials: Credentials) => new PhoneFabric({ transport, ...credentials, retries: 0 }).me();

  function makeRoom(among: [string, Connection][], limit: number): void {
    if (among.length < limit) return;
    const [oldest] = among.find(([, connection]) => connection.isAbandoned) ?? [];
    if (!oldest) throw new FabricError('rate_limited', `${limit} MCP sessions are open already. Close one first.`);
    connections.delete(oldest);
  }

  async function open(request: Request, credentials: Credentials): Promise<[string, Connection]> {
    const { id: principal } = await authenticate(credentials);
    if (request.method !== 'POST' || !isInitializeRequest(request.body))
      throw new FabricError('invalid_request', 'Mcp-Session-Id: required, except on an initialize request');
    const choice = validate(phoneChoice, Object.fromEntries(new URLSearchParams(request.url?.split('?')[1])));
    makeRoom(
      [...connections].filter(([, it]) => it.principal === principal),
      sessionsPerPrincipal,
    );
    makeRoom([...connections], sessions);
    const [id, connection] = [
      randomUUID(),
      new Connection(principal, credentials, choice, { transport, log, patience }),
    ];
    connections.set(id, connection);
    return [id, connection];
  }

  async function resume(id: string, credentials: Credentials): Promise<[string, Connection]> {
    const connection = connections.get(id);
    if (connection?.has('token', credentials) && connection.has('jwt', credentials)) return [id, connection];
    await authenticate(credentials);
    if (!connection?.has('token', credentials))
      throw new FabricError('not_found', 'No such MCP session is open with these credentials. Initialize a new one.');
    // A token works only with its subject's JWT, so this is the same agent with a newer one.
    connection.renew(credentials);
    return [id, connection];
  }

  // A server for each request, as in the SDK's stateless mode: a long-lived transport keeps every JSON answer it gave.
  async function answer(connection: Connection, request: Request, response: ServerResponse): Promise<void> {
    const link = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
    await serveMcp(link, connection.lease, TOOLS);
    await link.handleRequest(request, response, request.body);
  }

  async function serve(request: Request, response: ServerResponse): Promise<void> {
    const credentials = credentialsOf(request);
    const givenId = request.headers['mcp-session-id'];
    const [id, connection] = await (givenId ? resume(String(givenId), credentials) : open(request, credentials));
    if (closed) throw unavailable('This API process is stopping.');
    response.setHeader('mcp-session-id', id);
    if (request.method === 'DELETE') {
      connections.delete(id);
      await connection.close();
      return void response.end();
    }
    connection.attend(response);
    if (request.method === 'GET') connection.holdStream(response);
    else await answer(connection, request, response);
  }

  return {
    async handle(request: Request, response: ServerResponse): Promise<void> {
      try {
        await serve(request, response);
      } catch (error) {
        if (!(error instanceof FabricError)) throw error;
        refuse(response, error);
      }
    },

    /** Answers the calls in progress, then ends every client's phone session. */
    async close(): Promise<void> {
      closed = true;
      const closing = [...connections.values()].map((connection) => connection.drain());
      connections.clear();
      await Promise.all(closing);
    },
  };
}
