import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import getPort from 'get-port';

export const LOOPBACK = '127.0.0.1';

// Below the range that outgoing connections draw from, so that a port stays free while its server restarts.
const LOWEST_PORT = 20_000;
const HIGHEST_PORT = 32_000;
const CANDIDATES = 100;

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
  // get-port withholds a port that it has lately handed out, but a server that restarts should get its own back.
  if (preferred && !taken.includes(preferred) && !(await portProblem(preferred))) return preferred;
  const candidates = Array.from({ length: CANDIDATES }, () => randomInt(LOWEST_PORT, HIGHEST_PORT));
  return getPort({ host: LOOPBACK, port: candidates, exclude: taken.filter((port) => port !== undefined) });
}
