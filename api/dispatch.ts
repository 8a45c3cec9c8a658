import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { type Call, type Reply, ROUTES, type Route, type RouteName } from '../core/api/routes.js';
import { FabricError, fabricDisabled, invalidRequest, unavailable } from '../core/errors.js';
import { validate } from '../core/validate.js';
import { DatabaseUnavailable } from '../store/database.js';
import type { Store } from '../store/store.js';
import type { Authenticated, Caller, Callers } from './callers.js';
import { adminHandlers } from './handlers/admin.js';
import type { Handlers, Request, Services } from './handlers/handler.js';
import { oauthHandlers } from './handlers/oauth.js';
import { ownerHandlers } from './handlers/owner.js';
import { sessionHandlers } from './handlers/sessions.js';
import { startHandlers } from './handlers/start.js';
import { stepHandlers } from './handlers/steps.js';
import { tokenHandlers } from './handlers/tokens.js';
import type { Metrics } from './metrics.js';
import type { Tenant } from './pacing.js';
import { type CallKind, tenantOf } from './rate-limits.js';
import { withEndDetails } from './stopping.js';

const HANDLERS: Handlers<Exclude<RouteName, 'events'>> = {
  ...tokenHandlers,
  ...sessionHandlers,
  ...startHandlers,
  ...stepHandlers,
  ...ownerHandlers,
  ...oauthHandlers,
  ...adminHandlers,
};

export const newRequestId = () => randomUUID().replaceAll('-', '').slice(-16);

/** Gives a call's input once its caller is known, so that no body is read for a stranger. It throws to refuse the call. */
type ReadInput = (tenant: Tenant) => Promise<unknown>;

const kindOf = (route: Route, call: Call): CallKind => (route.brake ? `brake ${call.route}` : 'call');

function argumentsOf(route: Route, call: Call) {
  const input = validate(route.input, call.input === undefined ? {} : call.input);
  const { id = '', apk, signal } = call;
  const idempotencyKey = route.idempotent ? call.idempotencyKey : undefined;
  if (idempotencyKey !== undefined && !/^[ -~]{1,255}$/.test(idempotencyKey)) {
    throw invalidRequest('Idempotency-Key', 'must be 1 to 255 printable ASCII characters');
  }
  return { id: route.named ? id : id.toLowerCase(), input, idempotencyKey, apk, signal };
}

/** Connections for the brakes of owners and admins, so that no load on the ordinary ones can keep them waiting. */
export interface BrakeStores {
  /** Reads whether the caller may use this brake, and whether there is anything left to stop. */
  checks: Store;
  /** Makes the change. Only a caller who passed the checks gets here. */
  reserved: Store;
}

/** Serves a call to any route, whether it came over HTTP or from the MCP endpoint. */
export class Dispatcher {
  constructor(
    private readonly services: Services,
    private readonly brakes: BrakeStores,
    private readonly callers: Callers,
    private readonly metrics: Metrics,
    private readonly log: Logger,
  ) {}

  async dispatch(call: Call, requestId = newRequestId(), readInput?: ReadInput): Promise<Reply> {
    const began = performance.now();
    const route: Route = ROUTES[call.route];
    let reply: Reply;
    let error: string | undefined;
    try {
      reply = { status: route.status, body: await this.serve(route, call, requestId, readInput) };
    } catch (thrown) {
      const failure = this.errorReply(thrown, requestId, route);
      [reply, error] = [failure, failure.body.error];
    }
    const ms = performance.now() - began;
    this.metrics.observe(call.route, reply.status, error, ms);
    // Consoles poll, so reads that went well would drown out the rest.
    const level = route.method === 'GET' && !route.step && !error ? 'debug' : 'info';
    this.log[level]({ requestId, route: call.route, status: reply.status, error, ms: Math.round(ms) }, 'request');
    return reply;
  }

  errorReply(thrown: unknown, requestId: string, route?: Route) {
    const error = this.explain(thrown, requestId, route);
    return { status: error.status, body: { ok: false, ...error.toFailure(), requestId } };
  }

  private async serve(route: Route, call: Call, requestId: string, readInput?: ReadInput): Promise<unknown> {
    const { services, callers } = this;
    const { pacer } = callers.limits;
    const authenticate = async () => {
      if (route.needsEnabled && !services.settings.PHONE_FABRIC_ENABLED) throw fabricDisabled();
      return callers.authenticate(services.store.db, route, call);
    };
    const who = await pacer.holdingRefusals('anonymous', authenticate);
    const tenant = tenantOf(who.account);
    return pacer.serve(tenant, call, async () => {
      await callers.limits.count(who.account, kindOf(route, call));
      return this.run(route, readInput ? { ...call, input: await readInput(tenant) } : call, who, requestId);
    });
  }

  private async run(route: Route, call: Call, who: Authenticated, requestId: string): Promise<unknown> {
    const { services, callers } = this;
    // An agent's revoke and end are ordinary traffic.
    const ordinary = { checks: services.store, reserved: services.store };
    const { checks: store, reserved: brakeStore } = route.brake && 'principal' in who.account ? this.brakes : ordinary;

    const inTurn = <Result>(work: () => Promise<Result>) =>
      callers.limits.inTurn(who.account, kindOf(route, call), work);
    const received = (bytes: number) => callers.limits.pacer.received(tenantOf(who.account), bytes);
    const authorise = () => callers.authorise(store.db, route, who);
    const handler = HANDLERS[call.route as keyof typeof HANDLERS] as (request: Request) => Promise<unknown>;
    const handle = (caller: Caller) =>
      handler({ ...services, store, brakeStore, requestId, caller, inTurn, received, ...argumentsOf(route, call) });
    // Steps and uploads spend their time waiting for a phone or a sender, and have bounds of their own.
    if (route.step) {
      return handle(await authorise()).catch(async (error) => {
        throw await withEndDetails(store.db, call.id ?? '', error);
      });
    }
    if (route.stream) return handle(await inTurn(authorise));
    return inTurn(async () => handle(await authorise()));
  }

  private explain(error: unknown, requestId: string, route?: Route): FabricError {
    if (error instanceof FabricError) {
      if (error.code === 'unauthorized') this.log.warn({ requestId, problem: error.message }, 'JWT refused');
      return error;
    }
    if (!(error instanceof DatabaseUnavailable)) {
      this.log.error({ requestId, err: error }, 'request failed');
      return new FabricError('internal_error', 'The fabric failed. Give an operator this requestId.');
    }
    this.log.warn({ requestId, problem: error.message }, 'database unavailable');
    // A step that was only queued never runs. Any other write may have committed as the link broke.
    if (!error.duringCommit || route?.step) return unavailable("The fabric's database is unreachable.");
    return new FabricError(
      'outcome_unknown',
      'The link to the database broke as this was being saved. Check whether it was, or repeat it.',
    );
  }
}
