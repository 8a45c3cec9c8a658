import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../../core/errors.js';
import { readSettings } from '../../core/settings.js';
import { Teardown } from '../../core/teardown.js';
import { DevCredentials } from './dev-credentials.js';
import { chooseSettings, type DevChoices } from './dev-settings.js';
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
  /** Rejects if the worker fails. Absent when there is none. */
  workerStopped?: Promise<void>;
  close(): Promise<void>;
}

const loadRoles = (withWorker: boolean) =>
  Promise.all([import('./dev-roles.js'), withWorker ? import('../../workers/worker.js') : undefined]);

/** A whole fabric: private servers, with the API and a worker in this process. */
export async function startDevFabric(options: DevFabricOptions = {}): Promise<DevFabric> {
  const { say = console.error, signal = new AbortController().signal, throwaway = false, worker = true } = options;
  const { chosen, port } = await chooseSettings(options);
  return Teardown.unlessStarted(async (teardown) => {
    const dataDir = throwaway
      ? mkdtempSync(join(tmpdir(), 'phone-fabric-'))
      : absolutePath(options.dataDir ?? defaultDataDir());
    if (throwaway) teardown.add(() => rmSync(dataDir, { recursive: true }));

    // The modules load while the servers start. Their failure is raised below, once the servers can be stopped.
    const loading = loadRoles(worker);
    loading.catch(() => {});
    const servers = await startServers({ dataDir, ui: true, revive: true, say, signal });
    teardown.add(servers.close);
    const { databaseUrl, temporalAddress, temporalUiUrl } = servers;

    const credentials = new DevCredentials(dataDir);
    const shared = {
      ...chosen,
      ...credentials.secretSettings(chosen),
      DATABASE_URL: databaseUrl,
      TEMPORAL_ADDRESS: temporalAddress,
      TEMPORAL_NAMESPACE: 'default',
      PHONE_TEMPORAL_UI_URL: temporalUiUrl,
    };
    const settings = readSettings({ PHONE_LOG_LEVEL: 'warn', ...shared, PORT: String(port) });
    const [{ startRoles }, workers] = await loading;
    const startWorker = workers?.startWorker;
    const roles = await startRoles({ settings, credentials, startWorker, teardown, signal });
    const { url, adminJwt } = roles;
    signal.throwIfAborted();

    const env = { ...shared, PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: adminJwt };
    try {
      if (!throwaway) teardown.add(announceDevFabric({ dataDir, env }));
    } catch (error) {
      say(`Other commands will need PHONE_FABRIC_URL and PHONE_FABRIC_JWT to find this fabric: ${messageOf(error)}`);
    }
    const close = () => teardown.run();
    const consoleUrl = `${url}/console#jwt=${adminJwt}`;
    return { ...roles, consoleUrl, databaseUrl, temporalAddress, temporalUiUrl, dataDir, env, close };
  });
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
    const working = work(fabric, stopping.signal);
    await Promise.race([working, fabric.workerStopped ?? working]).finally(fabric.close);
  } catch (error) {
    // Ctrl-C explains any error but a teardown's.
    if (!stopping.signal.aborted || error instanceof AggregateError) throw error;
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, stop);
  }
}
