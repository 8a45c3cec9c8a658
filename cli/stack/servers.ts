import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { messageOf } from '../../core/errors.js';
import { liveClaims, stakeClaim } from './claims.js';
import { readJson, writePrivateJson } from './files.js';
import type { Progress } from './install.js';
import { freePort, LOOPBACK } from './ports.js';
import { postgresUrl, startPostgres } from './postgres.js';
import { type ServerProcess, stopLeftovers } from './server-process.js';
import { startTemporal } from './temporal.js';

const LOCK_RETRIES = { retries: 4, minTimeout: 30, factor: 1, randomize: true };
const REVIVE_DELAY_MS = 1000;

interface Ports {
  postgres: number;
  temporal: number;
  temporalUi: number;
}

export interface ServersOptions extends Progress {
  dataDir: string;
  /** Preferred ports, before those of the last run. A busy one gives way to a free one. */
  ports?: Partial<Ports>;
  /** Serve Temporal's web UI. */
  ui?: boolean;
  /** Restart a server that dies by itself. */
  revive?: boolean;
}

export interface Servers {
  databaseUrl: string;
  temporalAddress: string;
  /** Served only with `ui`. */
  temporalUiUrl: string;
  postgres: ServerProcess;
  temporal: ServerProcess;
  /** Stops both, and keeps their data. */
  close(): Promise<void>;
}

/** A process holds the folder when its claim is the only one. If two claim at once, both withdraw and try again. */
function lockDataDir(dataDir: string): Promise<() => void> {
  const folder = join(dataDir, 'lock');
  return pRetry(() => {
    const unlock = stakeClaim(folder);
    const claims = liveClaims(folder);
    if (claims.length === 1) return unlock;
    unlock();
    throw new Error(`${dataDir} is in use by process ${claims[0]?.pid}. Stop it, or choose another --data-dir.`);
  }, LOCK_RETRIES);
}

/** The database's password and the servers' ports, which are kept from one start to the next. */
async function chooseAddresses(dataDir: string, preferred: Partial<Ports> = {}) {
  const path = join(dataDir, 'fabric-servers.json');
  const last = readJson<{ password: string; ports: Ports }>(path);
  if (!last && existsSync(join(dataDir, 'postgres'))) {
    throw new Error(`${path}, which holds the database's password, is missing. Restore it, or use a new data folder.`);
  }
  const wanted = { ...last?.ports, ...preferred };
  const postgres = await freePort(wanted.postgres);
  const temporal = await freePort(wanted.temporal, [postgres]);
  const temporalUi = await freePort(wanted.temporalUi, [postgres, temporal]);
  const state = {
    password: last?.password ?? randomBytes(24).toString('hex'),
    ports: { postgres, temporal, temporalUi },
  };
  writePrivateJson(path, state);
  return state;
}

function reviveOnCrash(server: ServerProcess, { say, signal }: Progress): void {
  server.onCrash = async (crash) => {
    say?.(`${crash.message}\nStarting it again.`);
    try {
      await sleep(REVIVE_DELAY_MS, undefined, { signal });
      await server.start(signal);
    } catch (error) {
      if (!signal?.aborted) say?.(messageOf(error));
    }
  };
}

/** Starts a private PostgreSQL and Temporal on loopback, with their data in `dataDir`. */
export async function startServers(options: ServersOptions): Promise<Servers> {
  const dataDir = resolve(options.dataDir);
  const unlock = await lockDataDir(dataDir);
  const started: ServerProcess[] = [];
  const ending = new AbortController();
  async function close() {
    ending.abort();
    await Promise.all(started.splice(0).map((server) => server.stop()));
    unlock();
  }
  try {
    await stopLeftovers(dataDir);
    const { password, ports } = await chooseAddresses(dataDir, options.ports);
    const uiPort = options.ui ? ports.temporalUi : undefined;
    const signal = AbortSignal.any([ending.signal, ...(options.signal ? [options.signal] : [])]);
    const progress = { say: options.say, signal };
    const [postgres, temporal] = await Promise.all(
      [
        startPostgres({ dataDir, port: ports.postgres, password }, progress),
        startTemporal({ dataDir, port: ports.temporal, uiPort }, progress),
      ].map((starting) => starting.catch((error) => ending.abort(error))),
    );
    started.push(...[postgres, temporal].filter((server) => server !== undefined));
    if (!postgres || !temporal) throw signal.reason;
    if (options.revive) for (const server of started) reviveOnCrash(server, progress);
    return {
      databaseUrl: postgresUrl(ports.postgres, password),
      temporalAddress: `${LOOPBACK}:${ports.temporal}`,
      temporalUiUrl: `http://${LOOPBACK}:${ports.temporalUi}`,
      postgres,
      temporal,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
