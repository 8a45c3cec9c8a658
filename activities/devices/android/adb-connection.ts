import { text } from 'node:stream/consumers';
import { type AdbServerClient, AdbShellProtocolProcessImpl, type AdbSocket } from '@yume-chan/adb';
import pTimeout, { TimeoutError } from 'p-timeout';
import { FabricError, messageOf, outcomeUnknown } from '../../../core/errors.js';
import { deadlineMissed, type Fence } from '../phone.js';
import { type Script, sh } from './script.js';
import { type Output, Shell } from './shell.js';

const OPEN_TIMEOUT_MS = 5000;
const COMMAND_TIMEOUT_MS = 20_000;
// One for a step and one for the probe beside it.
const KEPT_SHELLS = 2;

type Outputs<Scripts extends readonly Script[]> = { -readonly [Index in keyof Scripts]: Output };

export function offline(cause: unknown): FabricError {
  return new FabricError('device_offline', `The phone cannot be reached (${messageOf(cause)}). Try again shortly.`);
}

export function connectionLost(cause: unknown): FabricError {
  return outcomeUnknown(`The link to the phone failed in mid-action (${messageOf(cause)}).`);
}

export function deviceError(message: string): FabricError {
  return new FabricError('device_error', message);
}

export function requireLive(fence: Fence): void {
  if (fence.lapsed()) throw deadlineMissed();
}

export function within<Result>(milliseconds: number, work: Promise<Result>): Promise<Result> {
  return pTimeout(work, { milliseconds, message: `no answer in ${milliseconds / 1000} s` });
}

/** The kept connections to one phone, through the adb server. Nothing here spawns a process or repeats a command. */
export class AdbConnection {
  private readonly sockets = new Set<AdbSocket>();
  private idle: Shell[] = [];

  constructor(
    private readonly client: AdbServerClient,
    private readonly serial: string,
  ) {}

  async open(service: string): Promise<AdbSocket> {
    const opening = this.client.createDeviceConnection({ serial: this.serial }, service);
    const socket = await within(OPEN_TIMEOUT_MS, opening).catch((error) => {
      opening.then((late) => late.close()).catch(() => {});
      throw offline(error);
    });
    this.sockets.add(socket);
    void socket.closed.then(() => this.sockets.delete(socket));
    return socket;
  }

  /** Runs scripts that are safe to run again, in one round trip. */
  async ask<const Scripts extends readonly Script[]>(scripts: Scripts, timeoutMs?: number): Promise<Outputs<Scripts>> {
    return this.runOn(await this.takeShell(), scripts, timeoutMs).catch((error) => Promise.reject(offline(error)));
  }

  /** As `ask`, for slow work. If the work hangs while the phone still answers, trying again would only hang again. */
  async askSlow<const Scripts extends readonly Script[]>(scripts: Scripts, timeoutMs: number, what: string) {
    return this.runOn(await this.takeShell(), scripts, timeoutMs).catch(async (error) => {
      if (!(error instanceof TimeoutError)) throw offline(error);
      await this.ask([sh`:`]);
      throw deviceError(`${what} did not finish in ${timeoutMs / 1000} s, though the phone still answers.`);
    });
  }

  /** Runs scripts that must happen at most once, in one round trip. */
  async act<const Scripts extends readonly Script[]>(
    scripts: Scripts,
    fence: Fence,
    timeoutMs?: number,
  ): Promise<Outputs<Scripts>> {
    const shell = await this.takeShell();
    if (fence.lapsed()) this.keep(shell);
    requireLive(fence);
    return this.runOn(shell, scripts, timeoutMs).catch((error) => Promise.reject(connectionLost(error)));
  }

  /** Starts a program on a connection of its own, and gives what it printed once it exits. */
  async spawn(script: Script, input?: () => AsyncIterable<Uint8Array>) {
    const socket = await this.open(`shell,v2,raw:${script.text} 2>&1`);
    const process = new AdbShellProtocolProcessImpl(socket);
    const feed = async () => {
      const writer = process.stdin.getWriter();
      for await (const chunk of input?.() ?? []) await writer.write(chunk);
    };
    // Without the rest of its input the program would wait for ever.
    feed().catch(() => socket.close());
    const printed = Promise.all([process.stdout, process.stderr].map((stream) => text(stream)));
    const closed = socket.closed.then(() => within(1000, process.exited));
    const output = Promise.all([printed, Promise.race([process.exited, closed])])
      .then(([streams]) => streams.join(''))
      .finally(() => socket.close());
    return { output, stop: () => void socket.close() };
  }

  close(): void {
    for (const shell of this.idle.splice(0)) shell.close();
    for (const socket of this.sockets) void socket.close();
  }

  private async takeShell(): Promise<Shell> {
    this.idle = this.idle.filter((shell) => shell.isOpen);
    return this.idle.pop() ?? new Shell(await this.open(Shell.SERVICE));
  }

  private keep(shell: Shell): void {
    if (this.idle.length < KEPT_SHELLS) this.idle.push(shell);
    else shell.close();
  }

  private async runOn<Scripts extends readonly Script[]>(
    shell: Shell,
    scripts: Scripts,
    timeoutMs = COMMAND_TIMEOUT_MS,
  ) {
    try {
      const outputs = await within(timeoutMs, shell.run(scripts));
      this.keep(shell);
      return outputs as Outputs<Scripts>;
    } catch (error) {
      shell.close();
      throw error;
    }
  }
}
