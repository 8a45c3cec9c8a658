import type { Request, Response } from 'express';
import type { Logger } from 'pino';
import { credentialsOf } from '../core/api/credentials.js';
import { FabricError, messageOf, unavailable } from '../core/errors.js';
import { isUuid } from '../core/fields.js';
import type { Agent, ConnectionStore, McpEndpoint } from '../mcp/http.js';
import type { LeaseState } from '../mcp/lease-state.js';
import { DatabaseUnavailable } from '../store/database.js';
import * as connections from '../store/mcp-connections.js';
import { hashSecret, identifyToken, type TokenIdentity } from '../store/tokens.js';
import type { Authenticated, Callers } from './callers.js';
import type { Dispatcher } from './dispatch.js';
import type { Services } from './handlers/handler.js';
import { JwtExpired } from './identity.js';
import { openAccessToken } from './oauth/access-token.js';
import type { OpenRequests } from './open-requests.js';
import { publicOrigin } from './public-url.js';
import { tenantOf } from './rate-limits.js';

/** What an MCP request counts as, toward its tenant's share of the time. */
const MCP_REQUEST_MS = 0.5;
const SWEEP_EVERY_MS = 1000;
const AS_AGENT = { caller: 'agent' } as const;

/** `/mcp`: checks who is calling, and gives the endpoint that agent's rows in PostgreSQL. */
export class McpRoute {
  // The MCP SDK is slow to load, and many fabrics never use it.
  private endpoint?: Promise<McpEndpoint>;
  private readonly sweeps = setInterval(() => this.sweep(), SWEEP_EVERY_MS).unref();
  private sweeping?: Promise<void>;
  /** Since when this process has been up with its database. Undefined during an outage. */
  private servingSince: number | undefined = performance.now();

  constructor(
    private readonly services: Services,
    private readonly callers: Callers,
    private readonly dispatcher: Dispatcher,
    private readonly openRequests: OpenRequests,
    private readonly log: Logger,
  ) {}

  handle(req: Request, res: Response): Promise<void> {
    return this.openRequests.serve(req, res, async (admit) => {
      const origin = publicOrigin(this.services.settings, req);
      if (![undefined, origin].includes(req.get('origin')))
        throw new FabricError('forbidden', 'A web page of another origin may not call /mcp. Check PHONE_PUBLIC_URL.');
      const { who, agent } = await this.authenticate(req).catch((error) => this.refuse(req, res, origin, error));
      await admit(tenantOf(who.account), 'json');
      // Most MCP messages never reach the dispatcher, and each builds a server of its own.
      await this.callers.limits.pacer.spend(tenantOf(who.account), MCP_REQUEST_MS);
      this.endpoint ??= import('../mcp/http.js').then(
        ({ McpEndpoint }) => new McpEndpoint((call) => this.dispatcher.dispatch(call)),
      );
      await (await this.endpoint).handle(req, res, agent);
    });
  }

  async close(): Promise<void> {
    clearInterval(this.sweeps);
    (await this.endpoint)?.close();
    await this.sweeping;
  }

  private async authenticate(req: Request): Promise<{ who: Authenticated; agent: Agent }> {
    const { store } = this.services;
    const sent = credentialsOf(req);
    const credentials = (await openAccessToken(store, sent.jwt)) ?? sent;
    const who = await this.callers.authenticate(store.db, AS_AGENT, credentials);
    return { who, agent: { ...credentials, connection: (id) => this.connectionOf(who, id) } as Agent };
  }

  private async refuse(req: Request, res: Response, origin: string | undefined, error: unknown): Promise<never> {
    const { jwt, token } = credentialsOf(req);
    // This challenge is how a client finds OAuth. One that sent a capability token has no use for it.
    if (error instanceof FabricError && error.status === 401 && origin && !token) {
      const metadata = `resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`;
      res.setHeader('www-authenticate', `Bearer ${jwt ? 'error="invalid_token", ' : ''}${metadata}`);
    }
    // The phone is not left leased to a client that can no longer use it.
    const id = req.get('mcp-session-id') ?? '';
    const { db } = this.services.store;
    const holder = error instanceof JwtExpired && token && isUuid(id) && (await identifyToken(db, hashSecret(token)));
    if (holder) {
      const giveUp = req.method === 'DELETE' ? connections.removeConnection : connections.turnAway;
      await giveUp(db, { tokenId: holder.id, id });
    }
    throw error;
  }

  private connectionOf(who: Authenticated, id: string): ConnectionStore {
    const { db } = this.services.store;
    const { callers } = this;
    const { limits } = callers;
    const token = who.token as TokenIdentity;
    const key = { tokenId: token.id, id };
    // Waiting calls poll, so reads take their turn with the caller's other calls.
    const inTurn = <Result>(work: () => Promise<Result>) => explained(limits.inTurn(who.account, 'call', work));
    return {
      async add(state) {
        await limits.count(who.account, 'call');
        await inTurn(async () => {
          await callers.authorise(db, AS_AGENT, who);
          await connections.addConnection(db, key, token.issuer, state);
        });
      },
      read: () => inTurn(() => connections.readConnection<LeaseState>(db, key)),
      attend: () => explained(connections.attendConnection<LeaseState>(db, key)),
      write: (next, durable) => explained(connections.writeConnection(db, key, next, durable)),
      remove: () => connections.removeConnection(db, key),
      openStream: (streamId) => connections.openStream(db, key, streamId),
      reportStream: (streamId, dropped) => connections.reportStream(db, key, streamId, dropped),
    };
  }

  private sweep(): void {
    const servingMs = performance.now() - (this.servingSince ?? Infinity);
    this.sweeping ??= connections
      .endSessionsOfGoneClients(this.services.store.db, Math.max(0, servingMs))
      .then(
        () => {
          this.servingSince ??= performance.now();
        },
        (error) => {
          if (this.servingSince) this.log.warn({ problem: messageOf(error) }, 'cannot look for MCP clients that left');
          this.servingSince = undefined;
        },
      )
      .finally(() => {
        this.sweeping = undefined;
      });
  }
}

/** A model is shown this error, so it needs the API's usual wording. */
function explained<Result>(query: Promise<Result>): Promise<Result> {
  return query.catch((error) => {
    throw error instanceof DatabaseUnavailable ? unavailable("The fabric's database is unreachable.") : error;
  });
}
