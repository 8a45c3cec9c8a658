import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the range that outgoing connections draw from, so that a port stays free while its server restarts.
const LOWEST_PORT = 20_000;
const HIGHEST_PORT = 32_000;
const MAX_TRIES = 100;

/** Why the port cannot be listened on, such as `EADDRINUSE`; undefined when it can. */
export function portProblem(port: number, address = LOOPBACK): Promise<string | undefined> {
  return new Promise((resolve) => {
    const probe = createServer((socket) => socket.destroy());
    probe.once('error', (error: NodeJS.ErrnoException) => resolve(error.code));
    probe.listen(port, address, () => probe.close(() => resolve(undefined)));
  });
}

/** The preferred port if it is free, and otherwise any other. Never one of `taken`. */
export async function freePort(preferred?: number, taken: (number | undefined)[] = []): Promise<number> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const port = (tries === 0 && preferred) || randomInt(LOWEST_PORT, HIGHEST_PORT);
    if (!taken.includes(port) && !(await portProblem(port))) return port;
  }
  throw new Error(`Found no free port on ${LOOPBACK}.`);
}
