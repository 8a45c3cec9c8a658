import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { PhoneFabric } from '../client/index.js';
import { Lease, type PhoneChoice } from './lease.js';
import { serveMcp } from './server.js';
import { installTool, TOOLS } from './tools.js';

const RELEASE_TIMEOUT_MS = 10_000;

/** Serves one client on stdin and stdout until it goes away, then gives its phone back. */
export async function serveStdio(fabric: PhoneFabric, choice: PhoneChoice, apkFolder?: string): Promise<void> {
  const lease = new Lease(fabric, choice);
  const link = new StdioServerTransport();
  const gone = new Promise<void>((resolve) => {
    link.onclose = resolve;
    process.stdin.on('end', resolve).on('error', resolve);
    process.stdout.on('error', resolve);
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  await serveMcp(link, lease, apkFolder ? [...TOOLS, installTool(apkFolder)] : TOOLS);
  await gone;
  process.stdin.destroy();
  // The signals are taken, so an API that hangs must not keep this process alive. The TTL then ends the session.
  setTimeout(() => process.exit(1), RELEASE_TIMEOUT_MS).unref();
  await lease.release();
}
