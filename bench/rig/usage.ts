import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../measure.js';

// Linux reports CPU time in hundredths of a second, whatever its own tick.
const MS_A_TICK = 10;

function readStat(pid: number) {
  const line = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = line
    .slice(line.lastIndexOf(')') + 2)
    .split(' ')
    .map(Number);
  // User and system time, its own and that of children that have ended.
  return { pid, parent: fields[1], ticks: sum(fields.slice(11, 15)) };
}

function everyProcess() {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.flatMap((pid) => {
    try {
      return readStat(Number(pid));
    } catch {
      // It ended after the listing.
      return [];
    }
  });
}

/** The CPU time that each process uses during `work`. PostgreSQL's backends count as its own. */
export async function cpuMsDuring(pids: Record<string, number>, work: () => Promise<unknown>) {
  const read = () => {
    const all = everyProcess();
    const family = (pid: number) => all.filter((it) => it.pid === pid || (it.parent === pid && pid !== process.pid));
    return Object.values(pids).map((pid) => sum(family(pid).map(({ ticks }) => ticks)) * MS_A_TICK);
  };
  const before = read();
  await work();
  const after = read();
  return Object.keys(pids).map((name, at) => ({ name, cpuMs: (after[at] as number) - (before[at] as number) }));
}

/** In millions of bytes: now, or with `VmHWM` the most since the process started. */
export function residentMb(pid: number, field: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  const kib = new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return (Number(kib) * 1024) / 1e6;
}

/** Node's arguments for a process that `retainedMb` will measure. */
export const COLLECTABLE = ['--expose-gc', '--import', new URL('collect-garbage.js', import.meta.url).href];
const COLLECTION_MS = 1500;

/** The resident memory after a forced collection, which leaves out garbage that V8 has had no reason to free. */
export async function retainedMb(pid: number): Promise<number> {
  process.kill(pid, 'SIGUSR2');
  await sleep(COLLECTION_MS);
  return residentMb(pid);
}

/** What all of a process's threads held on their heaps at its latest forced collection, by its output. */
export function liveHeapMb(output: string): number {
  const reports = [...output.matchAll(/live heap of thread (\d+): (\d+)/g)];
  const latest = new Map(reports.map(([, thread, bytes]) => [thread, Number(bytes)]));
  return sum([...latest.values()]) / 1e6;
}
