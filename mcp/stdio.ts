import { StdioServerTransport, serveStdio as serveBothEras } from '@modelcontextprotocol/server/stdio';
import type { PhoneFabric } from '../client/index.js';
import { Lease } from './lease.js';
import { type PhoneChoice, SharedState } from './lease-state.js';
import { createServer } from './server.js';
import { installTool, TOOLS } from './tools.js';

const RELEASE_TIMEOUT_MS = 10_000;

/** Serves one client on stdin and stdout until it goes away, then gives its phone back. */
export async function serveStdio(fabric: PhoneFabric, choice: PhoneChoice, apkFolder?: string): Promise<void> {
  const lease = new Lease(fabric, new SharedState({ state: { choice, calls: [] }, version: 0 }));
  const tools = apkFolder ? [...TOOLS, installTool(apkFolder)] : TOOLS;
  const transport = new StdioServerTransport();
  serveBothEras(() => createServer({ lease: async () => lease, tools }), { transport });
  await new Promise<void>((resolve) => {
    // The transport closes when stdin ends, stdout breaks or a message is too large.
    const closeServer = transport.onclose;
    transport.onclose = () => resolve(closeServer?.());
    process.stdin.on('error', resolve);
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  process.stdin.destroy();
  // The signals are taken, so an API that hangs must not keep this process alive. The TTL then ends the session.
  setTimeout(() => process.exit(1), RELEASE_TIMEOUT_MS).unref();
  await lease.release();
}
