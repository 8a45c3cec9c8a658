import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { MAX_WAIT_MS } from '../core/actions.js';
import type { Settings } from '../core/settings.js';
import { Teardown } from '../core/teardown.js';
import type { createMcpEndpoint } from '../mcp/http.js';
import { Database } from '../store/database.js';
import { endSessionById } from '../store/end-sessions.js';
import { Keyring } from '../store/keyring.js';
import { joinDatabase } from '../store/startup.js';
import type { Store } from '../store/store.js';
import { createApp } from './app.js';
import { Callers } from './callers.js';
import { CommandClient } from './command-client.js';
import { Dispatcher } from './dispatch.js';
import { EventStreams } from './events.js';
import { Metrics } from './metrics.js';
import { SessionWorkflows } from './temporal.js';

// Longer than the idle timeout of common load balancers, so that they close first.
const KEEP_ALIVE_MS = 75_000;
const DEFAULT_GRACE_MS = MAX_WAIT_MS + 10_000;

export interface RunningApi {
  url: string;
  /** Stops listening, and gives the calls in progress `graceMs` to be answered. */
  close(graceMs?: number): Promise<void>;
}

async function listen(server: Server, { PORT, PHONE_LISTEN_ADDRESS }: Settings): Promise<string> {
  await once(server.listen(PORT, PHONE_LISTEN_ADDRESS), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new Error(
      error.code === 'EADDRINUSE'
        ? `Port ${PORT} is already in use on ${PHONE_LISTEN_ADDRESS}. Free it, or set PORT to another.`
        : `Cannot listen on ${PHONE_LISTEN_ADDRESS}:${PORT} (PHONE_LISTEN_ADDRESS, PORT): ${error.message}`,
    );
  });
  const { address, family, port } = server.address() as AddressInfo;
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
}

/** Returns a function that closes the server once each call in progress has its answer. */
function drainable(server: Server): (graceMs: number) => Promise<void> {
  const answering = new Set<ServerResponse>();
  server.prependListener('request', (_req, res) => {
    answering.add(res);
    res.once('close', () => {
      answering.delete(res);
      if (!server.listening) server.closeIdleConnections();
    });
  });
  return async (graceMs) => {
    for (const res of answering) res.shouldKeepAlive = false;
    const cutOff = setTimeout(() => server.closeAllConnections(), graceMs);
    await new Promise((resolve) => server.close(resolve));
    clearTimeout(cutOff);
  };
}

export function startApi(settings: Settings, log: Logger): Promise<RunningApi> {
  return Teardown.unlessStarted(async (teardown) => {
    const keyring = new Keyring(settings);
    const [store, checks, reserved] = [12, 2, 4].map((connections) => {
      const db = new Database(settings.DATABASE_URL, { connections });
      teardown.add(() => db.close());
      return { db, keyring };
    }) as [Store, Store, Store];
    await joinDatabase(store);
    const workflows = new SessionWorkflows(settings, log);
    teardown.add(() => workflows.close());

    const commands = new CommandClient(store, settings.PHONE_MAX_CALLS_IN_FLIGHT, log);
    const services = { settings, store, commands, workflows };
    const callers = new Callers(settings, keyring);
    const metrics = new Metrics(store.db, () => commands.inFlight);
    const dispatcher = new Dispatcher(services, { checks, reserved }, callers, metrics, log);
    const events = new EventStreams(store.db);

    // The MCP SDK is slow to load, and many fabrics never use it.
    let mcp: Promise<ReturnType<typeof createMcpEndpoint>> | undefined;
    const loadMcp = async () =>
      (await import('../mcp/http.js')).createMcpEndpoint({
        transport: (call) => dispatcher.dispatch(call),
        log,
        endSession: (id) => endSessionById(store.db, id),
      });
    const app = createApp({
      services,
      dispatcher,
      callers,
      metrics,
      events,
      async mcp(req, res) {
        mcp ??= loadMcp();
        await (await mcp).handle(req, res);
      },
    });

    const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, app);
    const drain = drainable(server);
    let graceMs = DEFAULT_GRACE_MS;
    teardown.add(() => Promise.all([drain(graceMs), events.close(), mcp?.then((endpoint) => endpoint.close())]));
    const url = await listen(server, settings);
    log.info({ url }, 'api ready');
    return {
      url,
      close(grace = DEFAULT_GRACE_MS) {
        graceMs = grace;
        return teardown.run();
      },
    };
  });
}
