import express, { type ErrorRequestHandler, type RequestHandler } from 'express';
import { credentialsOf } from '../core/api/credentials.js';
import { API_PREFIX, ROUTES, type Route, type RouteName } from '../core/api/routes.js';
import { FabricError } from '../core/errors.js';
import { checkUploadSize } from '../core/upload-quota.js';
import type { Callers } from './callers.js';
import { consoleRouter } from './console.js';
import { type Dispatcher, newRequestId } from './dispatch.js';
import type { EventStreams } from './events.js';
import type { Services } from './handlers/handler.js';
import { bodyChunks, requestError, send } from './http.js';
import type { McpRoute } from './mcp.js';
import type { Metrics } from './metrics.js';
import { oauthRouter } from './oauth/routes.js';
import type { OpenRequests } from './open-requests.js';
import { tenantOf } from './rate-limits.js';

export interface AppParts {
  services: Services;
  dispatcher: Dispatcher;
  callers: Callers;
  metrics: Metrics;
  events: EventStreams;
  openRequests: OpenRequests;
  mcp: McpRoute;
}

/** The HTTP face of the API. Routes come from the table, and all they do is hand over to the dispatcher. */
export function createApp(parts: AppParts): express.Express {
  const { services, dispatcher, callers, metrics, events, openRequests, mcp } = parts;
  const { limits } = callers;
  const { store, settings, workflows } = services;
  const app = express().disable('x-powered-by').disable('etag');

  app.use((_req, res, next) => {
    res.locals.requestId = newRequestId();
    res.setHeader('x-request-id', res.locals.requestId);
    res.setHeader('cache-control', 'no-store');
    res.setHeader('x-content-type-options', 'nosniff');
    next();
  });

  const streamEvents: RequestHandler = (req, res) =>
    openRequests.serve(req, res, async (admit) => {
      const authenticate = () => callers.authenticate(store.db, ROUTES.events, credentialsOf(req));
      const { id, account } = await authenticate();
      await admit(tenantOf(account));
      await limits.count(account, 'call');
      await events.serve(res, id, req.get('last-event-id'), async (read) => {
        const who = await authenticate();
        return limits.inTurn(account, 'call', () => callers.authorise(store.db, ROUTES.events, who).then(read));
      });
    });

  const serveRoute =
    (name: RouteName, route: Route): RequestHandler<{ id?: string }> =>
    (req, res, next) => {
      // Express would serve HEAD as GET, and a look would be charged and thrown away.
      if (req.method === 'HEAD' && route.step) return next();
      const upload = route.stream === 'apk';
      const { id, ...pathFields } = req.params;
      const hungUp = new AbortController();
      if (route.step) res.once('close', () => res.writableEnded || hungUp.abort());
      const call = {
        route: name,
        id,
        signal: hungUp.signal,
        idempotencyKey: req.get('idempotency-key'),
        apk: upload ? bodyChunks(req) : undefined,
        ...credentialsOf(req),
      };
      return openRequests.serve(req, res, async (admit) => {
        const reply = await dispatcher.dispatch(call, res.locals.requestId, async (tenant) => {
          if (upload) checkUploadSize(settings, Number(req.get('content-length')));
          await admit(tenant, upload || route.method === 'GET' ? undefined : 'json');
          return route.method === 'GET' ? { ...req.query, ...pathFields } : req.body;
        });
        send(res, reply);
        if (upload) req.resume();
      });
    };

  for (const [name, route] of Object.entries(ROUTES) as [RouteName, Route][]) {
    const method = route.method.toLowerCase() as Lowercase<Route['method']>;
    const path = API_PREFIX + route.path.replace(/{(\w+)}/g, ':$1');
    app[method](path, route.stream === 'events' ? streamEvents : serveRoute(name, route));
  }

  app.all('/mcp', (req, res) => mcp.handle(req, res));

  app.get('/healthz', (_req, res) => send(res, { status: 200, body: { ok: true } }));
  // Anyone may ask, so requests that come together share one check.
  let checking: Promise<[boolean, boolean]> | undefined;
  app.get('/readyz', async (_req, res) => {
    checking ??= Promise.all([store.db.isReady(), workflows.reachable()]).finally(() => {
      checking = undefined;
    });
    const [database, temporal] = await checking;
    if (database && temporal) return send(res, { status: 200, body: { ok: true, database, temporal } });
    const cause = database ? 'Temporal is unreachable.' : 'PostgreSQL is unreachable or read-only.';
    throw new FabricError('unavailable', cause, { database, temporal });
  });
  app.get('/metrics', async (req, res) => {
    await callers.identify(store.db, { caller: 'admin' }, credentialsOf(req));
    res.type(metrics.registry.contentType).send(await metrics.render());
  });
  // An owner opens the console to reach the brakes, so a stranger's flood must not slow its files.
  app.use('/console', consoleRouter());
  app.get('/', (_req, res) => res.redirect('/console'));
  // What follows needs no credentials, so a flood of it is slowed as a flood of refusals is.
  app.use((_req, _res, next) => limits.pacer.holdBack('anonymous').then(() => next()));
  app.get('/openapi.json', async (_req, res) =>
    send(res, { status: 200, body: (await import('./openapi.js')).openApiDocument() }),
  );
  app.use(oauthRouter(services));

  app.use((req) => {
    throw new FabricError('not_found', `There is no such ${req.method} route. /openapi.json lists them all.`);
  });
  app.use((async (error, _req, res, _next) => {
    const reply = dispatcher.errorReply(requestError(error), res.locals.requestId);
    if (reply.status < 500) await limits.pacer.holdBack(res.locals.tenant ?? 'anonymous');
    if (res.headersSent) res.destroy();
    else send(res, reply);
  }) satisfies ErrorRequestHandler);
  return app;
}
