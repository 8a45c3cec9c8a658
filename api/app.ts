import express, { type ErrorRequestHandler, type RequestHandler } from 'express';
import { credentialsOf } from '../core/api/credentials.js';
import { API_PREFIX, ROUTES, type Route, type RouteName } from '../core/api/routes.js';
import { FabricError } from '../core/errors.js';
import type { Callers } from './callers.js';
import { consoleRouter } from './console.js';
import { type Dispatcher, newRequestId } from './dispatch.js';
import type { EventStreams } from './events.js';
import type { Services } from './handlers/handler.js';
import { jsonBody, requestError, send } from './http.js';
import type { Metrics } from './metrics.js';
import { checkUploadSize } from './upload.js';

export interface AppParts {
  services: Services;
  dispatcher: Dispatcher;
  callers: Callers;
  metrics: Metrics;
  events: EventStreams;
  mcp: RequestHandler;
}

/** The HTTP face of the API. Routes come from the table, and all they do is hand over to the dispatcher. */
export function createApp({ services, dispatcher, callers, metrics, events, mcp }: AppParts): express.Express {
  const { store, settings, workflows } = services;
  const app = express().disable('x-powered-by').disable('etag');

  app.use((_req, res, next) => {
    res.locals.requestId = newRequestId();
    res.setHeader('x-request-id', res.locals.requestId);
    res.setHeader('cache-control', 'no-store');
    res.setHeader('x-content-type-options', 'nosniff');
    next();
  });

  const streamEvents: RequestHandler = async (req, res) => {
    const identify = () => callers.identify(store.db, ROUTES.events, credentialsOf(req));
    await events.serve(res, (await identify()).id, req.get('last-event-id'), identify);
  };

  for (const [name, route] of Object.entries(ROUTES) as [RouteName, Route][]) {
    const serve: RequestHandler<{ id?: string }> = async (req, res, next) => {
      // Express would serve HEAD as GET, and a look would be charged and thrown away.
      if (req.method === 'HEAD' && route.step) return next();
      const upload = route.stream === 'apk';
      if (upload) checkUploadSize(settings, Number(req.get('content-length')));
      const call = {
        route: name,
        id: req.params.id,
        input: route.method === 'GET' ? { ...req.query } : req.body,
        idempotencyKey: req.get('idempotency-key'),
        apk: upload ? req.iterator({ destroyOnReturn: false }) : undefined,
        ...credentialsOf(req),
      };
      send(res, await dispatcher.dispatch(call, res.locals.requestId));
      if (upload) req.resume();
    };
    const method = route.method.toLowerCase() as Lowercase<Route['method']>;
    const chain =
      route.stream === 'events' ? [streamEvents] : route.stream || method === 'get' ? [serve] : [jsonBody, serve];
    app[method](API_PREFIX + route.path.replace('{id}', ':id'), ...chain);
  }

  app.get('/healthz', (_req, res) => send(res, { status: 200, body: { ok: true } }));
  app.get('/readyz', async (_req, res) => {
    const [database, temporal] = await Promise.all([store.db.isReady(), workflows.reachable()]);
    if (database && temporal) return send(res, { status: 200, body: { ok: true, database, temporal } });
    throw new FabricError(
      'unavailable',
      database ? 'Temporal is unreachable.' : 'PostgreSQL is unreachable or read-only.',
      {
        database,
        temporal,
      },
    );
  });
  app.get('/metrics', async (req, res) => {
    await callers.identify(store.db, { caller: 'admin' }, credentialsOf(req));
    res.type(metrics.registry.contentType).send(await metrics.render());
  });
  app.get('/openapi.json', async (_req, res) =>
    send(res, { status: 200, body: (await import('./openapi.js')).openApiDocument() }),
  );
  app.all('/mcp', jsonBody, mcp);
  app.use('/console', consoleRouter());
  app.get('/', (_req, res) => res.redirect('/console'));

  app.use((req) => {
    throw new FabricError('not_found', `There is no such ${req.method} route. /openapi.json lists them all.`);
  });
  app.use(((error, _req, res, _next) => {
    const reply = dispatcher.errorReply(requestError(error), res.locals.requestId);
    if (res.headersSent) res.destroy();
    else send(res, reply);
  }) satisfies ErrorRequestHandler);
  return app;
}
