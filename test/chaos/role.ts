import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Link } from './link.js';
import { until } from './until.js';

const STOP_TIMEOUT_MS = 90_000;

export interface RoleSpec {
  name: string;
  cli: string;
  command: 'api' | 'worker';
  env: Record<string, string | undefined>;
  links: { postgres: Link; temporal: Link };
}

/** An API or a worker: a real process of the built CLI, which can be ended and started again. */
export class Role {
  /** Every line that its processes have printed. */
  readonly log: string[] = [];
  /** Exits that nobody asked for, and stops that were not clean. */
  readonly crashes: string[] = [];
  private child?: ChildProcess;
  private serving = false;
  private retired = false;

  constructor(readonly spec: RoleSpec) {}

  get name(): string {
    return this.spec.name;
  }

  /** Resolves once it serves. Like a service manager, it tries again while a server is down. */
  async start(): Promise<void> {
    await until(
      `${this.name} serves`,
      () => {
        if (!this.child && !this.retired) this.launch();
        return this.serving || this.retired;
      },
      { timeoutMs: 90_000 },
    ).catch((error) => Promise.reject(new Error(`${error.message}:\n${this.log.slice(-5).join('\n')}`)));
  }

  async kill(): Promise<void> {
    await this.end('SIGKILL');
  }

  async terminate(): Promise<void> {
    const { child } = this;
    const overdue = setTimeout(() => child?.kill('SIGKILL'), STOP_TIMEOUT_MS);
    const exit = await this.end('SIGTERM');
    clearTimeout(overdue);
    if (exit !== 0) this.crashes.push(`${this.name} answered SIGTERM with ${exit}`);
  }

  pause(): void {
    this.child?.kill('SIGSTOP');
  }

  resume(): void {
    this.child?.kill('SIGCONT');
  }

  /** Ends it for good, at once. */
  retire(): Promise<void> {
    this.retired = true;
    for (const link of Object.values(this.spec.links)) link.close();
    return this.kill();
  }

  private async end(signal: NodeJS.Signals): Promise<number | string> {
    const { child } = this;
    if (!child) return 0;
    this.serving = false;
    child.kill(signal);
    const [code, endedBy] = await once(child, 'exit');
    return code ?? endedBy;
  }

  private launch(): void {
    const { cli, command, env } = this.spec;
    const child = spawn(process.execPath, [cli, command], { env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.child = child;
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => {
        this.log.push(line);
        if (this.child === child && line.includes(`"msg":"${command} ready"`)) this.serving = true;
      });
    }
    child.once('exit', (code, signal) => {
      if (this.serving) this.crashes.push(`${this.name} exited by itself with ${code ?? signal}`);
      this.serving = false;
      this.child = undefined;
    });
  }
}
