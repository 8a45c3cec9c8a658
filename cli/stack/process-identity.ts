import { spawnSync } from 'node:child_process';
import { readIfPresent } from './files.js';

/** Pids are reused, so a process is known by its pid together with the moment it started. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

function startFromProc(pid: number): string | undefined {
  const stat = readIfPresent(`/proc/${pid}/stat`);
  // proc(5): the fields from the third on follow the parenthesised name. The 3rd is the state, the 20th the
  // number of threads, the 22nd the start. A zombie holds its ports and files until its last thread has gone.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (!fields || (fields[0] === 'Z' && Number(fields[17]) <= 1)) return undefined;
  return `${readIfPresent('/proc/sys/kernel/random/boot_id')?.trim()} ${fields[19]}`;
}

function startFromPs(pid: number): string | undefined {
  const env = { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' };
  const { stdout } = spawnSync('ps', ['-o', 'state=', '-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8', env });
  return /^\s*[^Z\s]\S*\s+(.*\S)/.exec(stdout)?.[1];
}

/** Undefined once the process has ended, even if its parent has not collected it. */
export function identify(pid: number): ProcessIdentity | undefined {
  const started = process.platform === 'linux' ? startFromProc(pid) : startFromPs(pid);
  return started === undefined ? undefined : { pid, started };
}

export function isRunning({ pid, started }: ProcessIdentity): boolean {
  const now = identify(pid);
  return now !== undefined && now.started === started;
}
