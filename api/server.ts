import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { MAX_WAIT_MS } from '../core/actions.js';
import type { Settings } from '../core/settings.js';
import { Teardown } from '../core/teardown.js';
import { Database } from '../store/database.js';
import { Keyring } from '../store/keyring.js';
import { joinDatabase } from '../store/startup.js';
import type { Store } from '../store/store.js';
import { createApp } from './app.js';
import { Callers } from './callers.js';
import { CommandClient } from './command-client.js';
import { Connections } from './connections.js';
import { Dispatcher } from './dispatch.js';
import { EventStreams } from './events.js';
import { McpRoute } from './mcp.js';
import { Metrics } from './metrics.js';
import { OpenRequests } from './open-requests.js';
import { SessionWorkflows } from './temporal.js';

// Longer than the idle timeout of common load balancers, so that they close first.
const KEEP_ALIVE_MS = 75_000;
// How long a client has to send its headers, and its whole request. An upload of the largest size needs 0.7 MB a second.
const HEADERS_TIMEOUT_MS = 30_000;
const REQUEST_TIMEOUT_MS = 300_000;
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

    const server = createServer({
      keepAliveTimeout: KEEP_ALIVE_MS,
      headersTimeout: HEADERS_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
    });
    const connections = new Connections(server);
    const openRequests = new OpenRequests(connections, callers.limits.pacer);
    const mcp = new McpRoute(services, callers, dispatcher, openRequests, log);
    const app = createApp({ openRequests, services, dispatcher, callers, metrics, events, mcp });

    connections.serve(app);
    let graceMs = DEFAULT_GRACE_MS;
    teardown.add(() => Promise.all([connections.drain(graceMs), events.close(), mcp.close()]));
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
