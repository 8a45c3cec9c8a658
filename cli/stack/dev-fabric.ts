import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../../core/errors.js';
import { readSettings } from '../../core/settings.js';
import { DevCredentials } from './dev-credentials.js';
import { chooseSettings, type DevChoices, NAMESPACE } from './dev-settings.js';
import { announceDevFabric } from './discovery.js';
import { absolutePath, defaultDataDir } from './folders.js';
import type { Progress } from './install.js';
import { startServers } from './servers.js';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface DevFabricOptions extends DevChoices, Progress {
  dataDir?: string;
  /** Uses a temporary folder that `close` deletes, and is not found by other commands. */
  throwaway?: boolean;
  /** Default: true. */
  worker?: boolean;
}

export interface DevFabric {
  url: string;
  /** Signs in as the admin. */
  consoleUrl: string;
  adminJwt: string;
  databaseUrl: string;
  temporalAddress: string;
  temporalUiUrl: string;
  dataDir: string;
  /** What another `api`, `worker` or command needs to join. */
  env: Record<string, string>;
  close(): Promise<void>;
}

const loadRoles = (withWorker: boolean) =>
  Promise.all([import('./dev-roles.js'), withWorker ? import('../../workers/worker.js') : undefined]);

/** A whole fabric: private servers, with the API and a worker in this process. */
export async function startDevFabric(options: DevFabricOptions = {}): Promise<DevFabric> {
  const { say = console.error, signal = new AbortController().signal, throwaway = false, worker = true } = options;
  const { chosen, port } = await chooseSettings(options);
  const closers: (() => unknown)[] = [];
  const defer = (closer: () => unknown) => void closers.push(closer);
  async function close() {
    // One that fails must not leave the rest running.
    for (const closer of closers.splice(0).reverse()) {
      await (async () => closer())().catch((error) => say(`While stopping: ${messageOf(error)}`));
    }
  }

  try {
    const dataDir = throwaway
      ? mkdtempSync(join(tmpdir(), 'phone-fabric-'))
      : absolutePath(options.dataDir ?? defaultDataDir());
    if (throwaway) defer(() => rmSync(dataDir, { recursive: true }));

    // The modules load while the servers start. Their failure is raised below, once the servers can be stopped.
    const loading = loadRoles(worker);
    loading.catch(() => {});
    const servers = await startServers({ dataDir, ui: true, revive: true, say, signal });
    defer(servers.close);
    const { databaseUrl, temporalAddress, temporalUiUrl } = servers;

    const credentials = new DevCredentials(dataDir);
    const shared = {
      ...chosen,
      ...credentials.secretSettings(chosen),
      DATABASE_URL: databaseUrl,
      TEMPORAL_ADDRESS: temporalAddress,
      TEMPORAL_NAMESPACE: NAMESPACE,
      PHONE_TEMPORAL_UI_URL: temporalUiUrl,
    };
    const settings = readSettings({ ...shared, PORT: String(port) });
    const [{ startRoles }, workers] = await loading;
    const { url, adminJwt } = await startRoles({
      settings,
      credentials,
      startWorker: workers?.startWorker,
      defer,
      signal,
    });
    signal.throwIfAborted();

    const env = { ...shared, PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: adminJwt };
    try {
      if (!throwaway) defer(announceDevFabric({ dataDir, env }));
    } catch (error) {
      say(`Other commands will need PHONE_FABRIC_URL and PHONE_FABRIC_JWT to find this fabric: ${messageOf(error)}`);
    }
    const consoleUrl = `${url}/console#jwt=${adminJwt}`;
    return { url, consoleUrl, adminJwt, databaseUrl, temporalAddress, temporalUiUrl, dataDir, env, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Runs `work` beside a new fabric, then stops it. Ctrl-C aborts the signal, and interrupts a start under way. */
export async function withDevFabric(
  options: Omit<DevFabricOptions, 'signal'>,
  work: (fabric: DevFabric, signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const stopping = new AbortController();
  // Repeats are ignored: under `npm start` one Ctrl-C arrives twice, from the terminal and from npm.
  const stop = () => stopping.abort();
  for (const name of STOP_SIGNALS) process.on(name, stop);
  try {
    const fabric = await startDevFabric({ ...options, signal: stopping.signal });
    await work(fabric, stopping.signal).finally(fabric.close);
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, stop);
  }
}
