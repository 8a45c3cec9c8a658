import { setTimeout as sleep } from 'node:timers/promises';
import type { Sizes } from './sizes.js';

const POLL_MS = 50;
// The fabric answers before Temporal has recorded the call. That work must not land in the next contender's time.
const BETWEEN_TURNS_MS = 15;

/** One caller, who waits for each answer and checks it. */
export interface Lane {
  call(): Promise<unknown>;
  /** Housekeeping before and after each turn, off the clock. */
  before?(): Promise<unknown>;
  after?(): Promise<unknown>;
  /** The part of a turn's calls that it makes, for a slow lane whose tail is not needed. Default: 1. */
  share?: number;
}

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** By nearest rank. NaN when there are no values. */
export const percentile = (values: number[], percent: number) =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? Number.NaN;

export const median = (values: number[]) => percentile(values, 50);

export const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => make(index));

export async function elapsedMs(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** The time of each of `count` calls in a row. */
export async function sample(count: number, call: () => Promise<unknown>): Promise<number[]> {
  const samplesMs = [];
  while (samplesMs.length < count) samplesMs.push(await elapsedMs(call));
  return samplesMs;
}

export async function until(what: string, timeoutMs: number, holds: () => Promise<boolean> | boolean): Promise<void> {
  const began = performance.now();
  while (!(await holds())) {
    const waitedMs = performance.now() - began;
    if (waitedMs > timeoutMs) throw new Error(`Waited ${timeoutMs / 1000} s for ${what}`);
    // Asking is load too, so a long wait asks less often, and is still right to a fiftieth.
    await sleep(Math.max(POLL_MS, waitedMs / 50));
  }
}

/** Each round gives every contender one turn. The order rotates, so that none always follows the same other. */
async function inRounds<Name extends string, Contender>(
  contenders: Record<Name, Contender>,
  rounds: number,
  turn: (contender: Contender) => Promise<number[]>,
): Promise<Record<Name, number[]>> {
  const entries = Object.entries<Contender>(contenders).map(([name, it]) => ({ name, it, values: [] as number[] }));
  for (let round = 0; round < rounds; round++) {
    const first = Math.floor(round / 2) % entries.length;
    const order = [...entries.slice(first), ...entries.slice(0, first)];
    for (const { it, values } of round % 2 ? order.reverse() : order) values.push(...(await turn(it)));
  }
  return Object.fromEntries(entries.map(({ name, values }) => [name, values])) as Record<Name, number[]>;
}

/** The time of each call, in ms. The rounds of the warm-up are thrown away. */
export async function latencies<Name extends string>(lanes: Record<Name, Lane>, rounds: number, sizes: Sizes) {
  const turn = async (lane: Lane) => {
    await lane.before?.();
    const samplesMs = await sample(Math.ceil(sizes.callsATurn * (lane.share ?? 1)), () => lane.call());
    await lane.after?.();
    await sleep(BETWEEN_TURNS_MS);
    return samplesMs;
  };
  await inRounds(lanes, sizes.laneWarmUpCalls / sizes.callsATurn, turn);
  return inRounds(lanes, rounds, turn);
}

/** Keeps every lane busy while `goOn` holds. The clock runs until the last answer. Returns calls a second. */
async function drive(lanes: Lane[], goOn: (calls: number, sinceMs: number) => boolean): Promise<number> {
  await Promise.all(lanes.map((lane) => lane.before?.()));
  const began = performance.now();
  let calls = 0;
  await Promise.all(
    lanes.map(async (lane) => {
      while (goOn(calls, performance.now() - began)) {
        calls++;
        await lane.call();
      }
    }),
  );
  return (calls * 1000) / (performance.now() - began);
}

export const driveCalls = (lanes: Lane[], total: number) => drive(lanes, (calls) => calls < total);

export const driveFor = (lanes: Lane[], ms: number) => drive(lanes, (_calls, sinceMs) => sinceMs < ms);

/** Calls a second in each round. The round of the warm-up is thrown away. */
export async function throughputs<Name extends string>(groups: Record<Name, Lane[]>, sizes: Sizes) {
  await inRounds(groups, 1, async (lanes) => [await driveCalls(lanes, sizes.laneWarmUpCalls)]);
  return inRounds(groups, sizes.loadRounds, async (lanes) => {
    const rate = await driveFor(lanes, sizes.loadTurnMs);
    await sleep(BETWEEN_TURNS_MS * lanes.length);
    return [rate];
  });
}
