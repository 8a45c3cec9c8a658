import { basename } from 'node:path';
import { execa, type Options } from 'execa';

const OUTPUT_SHOWN_CHARS = 1500;

interface RunOptions extends Pick<Options, 'cwd' | 'env' | 'extendEnv' | 'uid' | 'gid'> {
  signal?: AbortSignal;
  /** An open file, which the program inherits as descriptor 3. */
  descriptor?: number;
}

/** Runs a helper program to its end, and returns what it printed. */
export async function run(program: string, args: string[], options: RunOptions = {}): Promise<string> {
  const { signal, descriptor, ...rest } = options;
  signal?.throwIfAborted();
  const stdio = ['ignore', 'pipe', 'pipe', descriptor ?? 'ignore'] as Options['stdio'];
  const child = execa(program, args, { ...rest, stdio, detached: true, all: true, reject: false });
  // Installers start programs of their own, which execa's `cancelSignal` would leave running. So the group is ended.
  const abort = () => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGTERM');
  };
  signal?.addEventListener('abort', abort);
  const { failed, all = '', shortMessage } = await child.finally(() => signal?.removeEventListener('abort', abort));
  signal?.throwIfAborted();
  const output = String(all);
  if (failed)
    throw new Error(`${basename(program)} failed: ${output.trim().slice(-OUTPUT_SHOWN_CHARS) || shortMessage}`);
  return output;
}
