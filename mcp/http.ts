import { createHash, randomUUID } from 'node:crypto';
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { classifyInboundRequest, createMcpHandler, isInitializeRequest } from '@modelcontextprotocol/server';
import type { Request, Response } from 'express';
import { PhoneFabric } from '../client/index.js';
import type { Transport } from '../core/api/routes.js';
import { FabricError, invalidRequest, unavailable } from '../core/errors.js';
import { isUuid, shortName } from '../core/fields.js';
import { validate } from '../core/validate.js';
import { Lease } from './lease.js';
import { type LeaseState, type PhoneChoice, SharedState, type StateStore, unknownClient } from './lease-state.js';
import { createServer } from './server.js';
import { type StreamStore, Streams } from './streams.js';
import { phoneChoice, TOOLS } from './tools.js';

// One request could otherwise ask for the tool list thousands of times, and have every answer held at once.
const MAX_BATCH_MESSAGES = 16;

const address = phoneChoice.extend({ name: shortName.optional() });

/** Where one client's state is kept. */
export interface ConnectionStore extends StateStore, StreamStore {
  add(state: LeaseState): Promise<void>;
  /** Like `read`, and also notes that the client has been heard from. */
  attend: StateStore['read'];
  /** Forgets the client, and ends its session without needing its credentials. */
  remove(): Promise<void>;
}

/** The agent that sent a request. The API has verified its credentials. */
export interface Agent {
  jwt: string;
  token: string;
  /** The phone that it gets when its URL names none. */
  choice?: PhoneChoice;
  /** The id is looked up among this token's connections only. */
  connection(id: string): ConnectionStore;
}

type Message = { method?: unknown; params?: { requestId?: unknown; _meta?: { progressToken?: unknown } } } | null;

/**
 * MCP over Streamable HTTP. Nothing here outlives a request, so any process can serve any of a client's requests.
 * Refusals are thrown, for the app to answer as it does on any other route.
 */
export class McpEndpoint {
  private readonly streams = new Streams();
  private closed = false;

  constructor(private readonly transport: Transport) {}

  async handle(request: Request, response: Response, agent: Agent): Promise<void> {
    if (this.closed) throw unavailable('This API process is stopping.');
    const { kind } = classifyInboundRequest({
      httpMethod: request.method,
      protocolVersionHeader: request.get('mcp-protocol-version'),
      mcpMethodHeader: request.get('mcp-method'),
      mcpNameHeader: request.get('mcp-name'),
      body: request.body,
    });
    // The SDK's handler for the current revision also words the refusals of malformed requests.
    await (kind === 'legacy' ? this.serveSession(request, response, agent) : this.serveAlone(request, response, agent));
  }

  /** Ends the open streams. Calls in progress are still answered, and every client keeps its phone. */
  close(): void {
    this.closed = true;
    this.streams.close();
  }

  /** From 2026-07-28 on there are no sessions. A client is known by its token and by its URL. */
  private async serveAlone(request: Request, response: Response, agent: Agent): Promise<void> {
    const { name, choice } = addressOf(request, agent);
    const id = createHash('sha256')
      .update(JSON.stringify([name, choice.state, choice.device]))
      .digest('base64url');
    const store = agent.connection(id);
    const method = (request.body as Message)?.method;
    if (method === 'server/discover') {
      // A client sends this as it starts, and a model cannot. So it marks the restart that lifts a kill.
      const stored = await store.attend();
      if (stored) await this.leaseOf(agent, new SharedState(stored, store)).restart();
    }
    if (method === 'subscriptions/listen') this.streams.endOnClose(response);
    const lease = async () => {
      const stored = (await store.attend()) ?? (await store.add({ choice, calls: [] }).then(store.read));
      if (!stored) throw unknownClient();
      return this.leaseOf(agent, new SharedState(stored, store));
    };
    const handler = createMcpHandler(() => this.serverFor(response, lease), { legacy: 'reject' });
    await toNodeHandler(handler)(request, response, request.body);
  }

  /** Earlier revisions open a session with `initialize`, and name it in each later request. */
  private async serveSession(request: Request, response: Response, agent: Agent): Promise<void> {
    const givenId = request.get('mcp-session-id');
    if (givenId && !isUuid(givenId)) throw unknownClient();
    const id = givenId || randomUUID();
    const store = agent.connection(id);
    if (!givenId) {
      if (request.method !== 'POST' || !isInitializeRequest(request.body))
        throw invalidRequest('Mcp-Session-Id', 'required, except on an initialize request');
      await store.add({ choice: addressOf(request, agent).choice, calls: [] });
    }
    const stored = await store.attend();
    if (!stored) throw unknownClient();
    const lease = this.leaseOf(agent, new SharedState(stored, store));
    response.setHeader('mcp-session-id', id);

    if (request.method === 'GET') return this.streams.hold(response, store, agent.jwt);
    if (request.method === 'DELETE') {
      // A suspended agent's own call is refused, and the store then ends its session.
      await lease.release().catch(() => {});
      await store.remove();
      return void response.end();
    }

    const messages: Message[] = [request.body].flat();
    if (messages.length > MAX_BATCH_MESSAGES)
      throw new FabricError('too_large', `A JSON-RPC batch may hold ${MAX_BATCH_MESSAGES} messages at most.`);
    for (const message of messages)
      if (message?.method === 'notifications/cancelled') await lease.cancel(message.params?.requestId);
    const link = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: undefined,
      // Progress needs a stream. Plain JSON is quicker for both sides.
      enableJsonResponse: messages.every((message) => message?.params?._meta?.progressToken === undefined),
    });
    await this.serverFor(response, async () => lease).connect(link);
    // Streams are not resumed, so nobody could learn what the rest of a call did. Closing the link cancels it.
    const hungUp = new Promise((resolve) => (response.closed ? resolve(undefined) : response.once('close', resolve)));
    await Promise.race([link.handleRequest(request, response, request.body), hungUp]);
    if (!response.writableEnded) await link.close();
  }

  private leaseOf({ jwt, token }: Agent, state: SharedState): Lease {
    return new Lease(new PhoneFabric({ transport: this.transport, jwt, token }), state);
  }

  private serverFor(response: Response, lease: () => Promise<Lease>) {
    return createServer({ lease, tools: TOOLS, requestId: response.locals.requestId });
  }
}

function addressOf(request: Request, agent: Agent) {
  const { name, ...asked } = validate(address, Object.fromEntries(new URLSearchParams(request.url.split('?')[1])));
  return { name, choice: { ...agent.choice, ...asked } };
}
