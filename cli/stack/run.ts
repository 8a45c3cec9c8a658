import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';

const OUTPUT_SHOWN_CHARS = 1500;

/** What a helper program printed. On abort its whole process group is ended, so it must be spawned `detached`. */
export async function outputOf(child: ChildProcess, signal?: AbortSignal): Promise<string> {
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
  }
  const abort = () => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGTERM');
  };
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);
  const [code] = await once(child, 'close').finally(() => signal?.removeEventListener('abort', abort));
  signal?.throwIfAborted();
  if (code !== 0) throw new Error(`${basename(child.spawnfile)} failed: ${output.trim().slice(-OUTPUT_SHOWN_CHARS)}`);
  return output;
}

export function run(program: string, args: string[], { signal, ...options }: SpawnOptions = {}): Promise<string> {
  return outputOf(spawn(program, args, { ...options, detached: true, stdio: ['ignore', 'pipe', 'pipe'] }), signal);
}
