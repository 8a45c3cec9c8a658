import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { findProgram } from './shell.js';

export const MISSING_PROGRAMS = ['adb', 'mksh'].filter((name) => !findProgram(name));

// Any adb server that starts from this process leaves real phones and emulators alone.
Object.assign(process.env, { ADB_EMU: '0', ADB_MDNS: '0', ADB_USB: '0' });

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

const isListening = (port: number) => {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
};

/** A real adb server on a port of its own, with keys of its own. */
export async function startAdbServer() {
  const home = mkdtempSync(join(tmpdir(), 'adb-home-'));
  const port = await freePort();
  const env = { ...process.env, HOME: home, TMPDIR: home };
  const server = spawn('adb', ['-P', String(port), 'server', 'nodaemon'], { env, stdio: 'ignore' });
  const exited = once(server, 'exit');
  while (!(await isListening(port))) {
    if (server.exitCode !== null) throw new Error('The adb server did not start');
    await delay(20);
  }
  return {
    port,
    home,
    async close() {
      server.kill('SIGKILL');
      await exited;
      rmSync(home, { recursive: true });
    },
  };
}
