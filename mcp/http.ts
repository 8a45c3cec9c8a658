import { randomUUID } from 'node:crypto';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { isInitializeRequest } from '@modelcontextprotocol/sdk/types.js';
import type { Request, Response } from 'express';
import { PhoneFabric } from '../client/index.js';
import { credentialsOf } from '../core/api/credentials.js';
import { FabricError, unavailable } from '../core/errors.js';
import { validate } from '../core/validate.js';
import { Connection, type Credentials, type Patience, type Surroundings } from './connection.js';
import { serveMcp } from './server.js';
import { phoneChoice, TOOLS } from './tools.js';

const LIMITS = { sessions: 10_000, sessionsPerPrincipal: 1000, reconnectMs: 3000, idleMs: 300_000 };
// One request could otherwise ask for the tool list thousands of times, and have every answer held at once.
const MAX_BATCH_MESSAGES = 16;

function bothCredentialsOf(request: Request): Credentials {
  const { jwt, token } = credentialsOf(request);
  if (!jwt) throw new FabricError('unauthorized', 'Send a JWT as "Authorization: Bearer <jwt>".');
  if (!token) throw new FabricError('invalid_capability', 'Send the capability token as X-Capability-Token.');
  return { jwt, token };
}

/** MCP over Streamable HTTP. Sessions live in this process, each bound to the capability token that opened it. */
export function createMcpEndpoint({ limits, ...surroundings }: Surroundings & { limits?: Partial<typeof LIMITS> }) {
  const { transport } = surroundings;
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
    // An agent can take any name, so sessions are counted against its token's owner.
    const { id: subject, token } = await authenticate(credentials);
    const principal = token?.issuer ?? subject;
    if (request.method !== 'POST' || !isInitializeRequest(request.body))
      throw new FabricError('invalid_request', 'Mcp-Session-Id: required, except on an initialize request');
    const choice = validate(phoneChoice, Object.fromEntries(new URLSearchParams(request.url.split('?')[1])));
    makeRoom(
      [...connections].filter(([, it]) => it.principal === principal),
      sessionsPerPrincipal,
    );
    makeRoom([...connections], sessions);
    const [id, connection] = [
      randomUUID(),
      new Connection(principal, credentials, choice, { ...surroundings, patience }),
    ];
    connections.set(id, connection);
    return [id, connection];
  }

  async function discard(id: string, connection: Connection): Promise<void> {
    connections.delete(id);
    await connection.close();
  }

  async function resume(request: Request, id: string, credentials: Credentials): Promise<[string, Connection]> {
    const connection = connections.get(id);
    if (connection?.has('token', credentials) && connection.has('jwt', credentials)) {
      if (!connection.hasExpired) return [id, connection];
      // The request is refused below, but its phone is not left leased to a client that cannot use it.
      if (request.method === 'DELETE') await discard(id, connection);
      else connection.turnAway();
    }
    await authenticate(credentials);
    if (!connection?.has('token', credentials))
      throw new FabricError('not_found', 'No such MCP session is open with these credentials. Initialize a new one.');
    // The token would be refused with anyone else's JWT, so this is the same agent with a newer one.
    connection.renew(credentials);
    return [id, connection];
  }

  // A server for each request, as in the SDK's stateless mode: a long-lived transport keeps every JSON answer it gave.
  async function answer(connection: Connection, request: Request, response: Response): Promise<void> {
    if (Array.isArray(request.body) && request.body.length > MAX_BATCH_MESSAGES)
      throw new FabricError('too_large', `A JSON-RPC batch may hold ${MAX_BATCH_MESSAGES} messages at most.`);
    const link = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
    await serveMcp(link, connection.lease, TOOLS, response.locals.requestId);
    await link.handleRequest(request, response, request.body);
  }

  /** A refusal is thrown, for the app to answer as it does on any other route. */
  async function handle(request: Request, response: Response): Promise<void> {
    const credentials = bothCredentialsOf(request);
    const givenId = request.get('mcp-session-id');
    const [id, connection] = await (givenId ? resume(request, givenId, credentials) : open(request, credentials));
    if (closed) throw unavailable('This API process is stopping.');
    response.setHeader('mcp-session-id', id);
    if (request.method === 'DELETE') {
      await discard(id, connection);
      return void response.end();
    }
    connection.attend(response);
    if (request.method === 'GET') connection.holdStream(response);
    else await answer(connection, request, response);
  }

  return {
    handle,

    /** Answers the calls in progress, then ends every client's phone session. */
    async close(): Promise<void> {
      closed = true;
      const closing = [...connections.values()].map((connection) => connection.drain());
      connections.clear();
      await Promise.all(closing);
    },
  };
}
