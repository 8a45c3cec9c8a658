import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

const POLL_MS = 10;
const START_TIMEOUT_MS = 120_000;
const STOP_GRACE_MS = 20_000;
const LOG_SHOWN_CHARS = 1500;

export type Env = Record<string, string>;

// The caller's own settings would change what is measured, or point a command at a real fabric.
const SETTING = /^(PHONE_|TEMPORAL_|DATABASE_URL$|PORT$)/;
const WHERE_SERVERS_ARE = /^PHONE_(FABRIC_CACHE_DIR|POSTGRES_BIN_DIR|TEMPORAL_BIN)$/;
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !SETTING.test(name) || WHERE_SERVERS_ARE.test(name)),
);

/** A Node process whose output goes to a file, so that reading it costs the load generator nothing. */
export class Program {
  private readonly child: ChildProcess;
  private readonly exited: Promise<unknown>;

  constructor(
    private readonly name: string,
    args: string[],
    env: Env,
    private readonly logPath: string,
  ) {
    const log = openSync(logPath, 'w');
    this.child = spawn(process.execPath, args, { env: { ...inherited, ...env }, stdio: ['ignore', log, log] });
    closeSync(log);
    this.exited = once(this.child, 'exit');
  }

  get pid(): number {
    return this.child.pid as number;
  }

  private get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Waits for output that matches, and returns the match. */
  async printed(pattern: RegExp): Promise<string> {
    const deadline = performance.now() + START_TIMEOUT_MS;
    for (;;) {
      const [match] = pattern.exec(this.output()) ?? [];
      if (match !== undefined) return match;
      if (!this.running || performance.now() > deadline) throw this.failure(`did not print ${pattern}`);
      await sleep(POLL_MS);
    }
  }

  /** Waits for a successful exit, and returns the output. */
  async finished(): Promise<string> {
    await this.exited;
    if (this.child.exitCode !== 0) throw this.failure(`exited with ${this.child.exitCode ?? this.child.signalCode}`);
    return this.output();
  }

  async stop(): Promise<void> {
    if (!this.running) return;
    this.child.kill('SIGTERM');
    const impatience = setTimeout(() => this.child.kill('SIGKILL'), STOP_GRACE_MS);
    await this.exited.finally(() => clearTimeout(impatience));
  }

  output(): string {
    return readFileSync(this.logPath, 'utf8');
  }

  private failure(what: string): Error {
    return new Error(`${this.name} ${what}:\n${this.output().slice(-LOG_SHOWN_CHARS)}`);
  }
}
