import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { readJson, writePrivateJson } from './files.js';
import { identify, isRunning, type ProcessIdentity } from './process-identity.js';

const POLL_MS = 15;
const TIMEOUT_MS = 120_000;
const LOG_LINES_SHOWN = 8;

/** How long each server may take to stop, on SIGINT, before it is killed. */
const STOP_GRACE_MS = {
  PostgreSQL: 15_000,
  // It drains for a second, and may linger over long polls. Whatever it has acknowledged is on disk already.
  Temporal: 1500,
};
type ServerName = keyof typeof STOP_GRACE_MS;

interface ServerSpec {
  name: ServerName;
  /** Where its log and the record of its process go. */
  dataDir: string;
  /** `lastPid` is the server's previous process, which is known to have ended. */
  launch(options: SpawnOptions & { stdio: ('ignore' | number)[] }, lastPid?: number): ChildProcess;
  readyLine: RegExp;
  /** A failure to start that passes by itself. */
  transientFailure?: RegExp;
}

async function until(condition: () => boolean, timeoutMs: number): Promise<boolean> {
  const deadline = Date.now() + timeoutMs;
  while (!condition()) {
    if (Date.now() > deadline) return false;
    await sleep(POLL_MS);
  }
  return true;
}

const recordPath = (dataDir: string, name: ServerName) => join(dataDir, `${name.toLowerCase()}.process.json`);

/** Signals only the very process that was recorded at its launch, and says whether it then ended in time. */
async function end(dataDir: string, name: ServerName, signal: 'SIGINT' | 'SIGKILL'): Promise<boolean> {
  const recorded = readJson<ProcessIdentity>(recordPath(dataDir, name));
  if (!recorded || !isRunning(recorded)) return true;
  try {
    process.kill(recorded.pid, signal);
  } catch (error) {
    if (isRunning(recorded)) throw error;
  }
  return until(() => !isRunning(recorded), signal === 'SIGINT' ? STOP_GRACE_MS[name] : TIMEOUT_MS);
}

async function stop(dataDir: string, name: ServerName): Promise<void> {
  if (!(await end(dataDir, name, 'SIGINT'))) await end(dataDir, name, 'SIGKILL');
}

/** Stops the servers of an earlier launcher that was killed. The caller must hold the data folder's lock. */
export async function stopLeftovers(dataDir: string): Promise<void> {
  await Promise.all([stop(dataDir, 'PostgreSQL'), stop(dataDir, 'Temporal')]);
}

/** Stops the server if this process dies first, however it dies: the shell's input then closes. */
function tether(server: ChildProcess): void {
  const shell = spawn('/bin/sh', ['-c', 'read _; kill -INT "$0"', String(server.pid)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  server.once('exit', () => shell.kill('SIGKILL'));
}

/** One server, which can be stopped, killed and started again on the same port and data. */
export class ServerProcess {
  /** Called when the server exits without being asked to. */
  onCrash?: (error: Error) => void;
  private child?: ChildProcess;
  private serving = false;
  private readonly logPath: string;
  private readonly recordPath: string;

  constructor(private readonly spec: ServerSpec) {
    this.logPath = join(spec.dataDir, `${spec.name.toLowerCase()}.log`);
    this.recordPath = recordPath(spec.dataDir, spec.name);
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  /** Resolves once the server accepts connections. If it is running, it is restarted. */
  async start(signal?: AbortSignal): Promise<void> {
    const deadline = Date.now() + TIMEOUT_MS;
    const ready = () => this.spec.readyLine.test(this.log());
    const attempt = async () => {
      await this.stop();
      signal?.throwIfAborted();
      await this.launch();
      await until(() => !this.child || signal?.aborted || ready(), deadline - Date.now());
      this.serving = this.child !== undefined && ready();
      if (this.serving) return;
      await this.stop();
      signal?.throwIfAborted();
      throw this.failure('did not start');
    };
    await pRetry(attempt, {
      retries: Infinity,
      maxRetryTime: TIMEOUT_MS,
      minTimeout: POLL_MS,
      factor: 1,
      shouldRetry: ({ error }) => this.spec.transientFailure?.test(error.message) ?? false,
    });
  }

  async stop(): Promise<void> {
    await this.expectExit(stop(this.spec.dataDir, this.spec.name));
  }

  async kill(): Promise<void> {
    await this.expectExit(end(this.spec.dataDir, this.spec.name, 'SIGKILL'));
  }

  private async expectExit(ending: Promise<unknown>): Promise<void> {
    this.serving = false;
    await ending;
    if (!(await until(() => !this.child, TIMEOUT_MS))) throw this.failure('does not stop');
  }

  private async launch(): Promise<void> {
    const log = openSync(this.logPath, 'w', 0o600);
    // Its own process group keeps Ctrl-C from reaching it before the API and worker have stopped.
    const child = this.spec.launch(
      { detached: true, stdio: ['ignore', log, log] },
      readJson<ProcessIdentity>(this.recordPath)?.pid,
    );
    closeSync(log);
    if (child.pid === undefined) throw (await once(child, 'error'))[0];
    this.child = child;
    tether(child);
    child.once('exit', () => {
      this.child = undefined;
      if (this.serving) this.onCrash?.(this.failure('stopped unexpectedly'));
    });
    writePrivateJson(this.recordPath, identify(child.pid) ?? { pid: child.pid });
  }

  private log(): string {
    return readFileSync(this.logPath, 'utf8');
  }

  private failure(what: string): Error {
    const lastLines = this.log().trim().split('\n').slice(-LOG_LINES_SHOWN).join('\n');
    return new Error(`${this.spec.name} ${what}. The end of ${this.logPath}:\n${lastLines}`);
  }
}
