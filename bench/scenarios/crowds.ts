import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { elapsedMs, latencies, sample, sum, times } from '../measure.js';
import { atMost, type Report, shown, under } from '../report.js';
import type { Counter } from '../rig/counter.js';
import type { Fabric, Holder } from '../rig/fabric.js';
import type { Lab } from '../rig/lab.js';
import { cpuMsDuring, liveHeapMb, retainedMb } from '../rig/usage.js';
import type { Sizes } from '../sizes.js';
import { brakeUnderFlood } from './overload.js';
import type { Scenario } from './scenario.js';

const SESSIONS_A_TOKEN = 10;
const FLEET_PARTS = 10;
const IDLE_PERCENT_OF_A_CORE = 5;

async function holdersFor(fabric: Fabric, sessions: number): Promise<Holder[]> {
  const holders = await fabric.grantMany(Math.ceil(sessions / SESSIONS_A_TOKEN));
  return times(sessions, (at) => holders[at % holders.length] as Holder);
}

/** With these sessions open and no call running. */
export async function reportIdle(
  lab: Lab,
  fabric: Fabric,
  open: number,
  report: Report,
  { idleMs }: Sizes,
): Promise<void> {
  await fabric.workflowsListed(open);
  await sleep(idleMs / 5);
  const pids = { API: fabric.api.pid, worker: fabric.worker.pid, ...(await lab.serverPids()) };
  const used = await cpuMsDuring(pids, () => sleep(idleMs));
  const percents = used.map(({ cpuMs }) => (cpuMs * 100) / idleMs);
  const detail = used.map(({ name }, at) => `${name} ${shown(percents[at] as number)}%`).join(', ');
  const target = under(IDLE_PERCENT_OF_A_CORE);
  report.add('idle CPU of API and worker, of one core', sum(percents.slice(0, 2)), '%', target, detail);
}

async function memoryOf({ api, worker }: Fabric) {
  const [apiMb, workerMb] = await Promise.all([retainedMb(api.pid), retainedMb(worker.pid)]);
  const detail = `API ${shown(apiMb)} MB, worker ${shown(workerMb)} MB with a live heap of ${shown(liveHeapMb(worker.output()))} MB`;
  return { mb: apiMb + workerMb, workerMb, detail };
}

async function reportConsole({ http, admin }: Fabric, open: number, report: Report, sizes: Sizes): Promise<void> {
  const pool = async () => assert.equal((await http.call(admin, 'pool')).active_sessions, open);
  const list = async () => assert((await http.call(admin, 'listSessions', '', { status: 'active' })).sessions[0]);
  report.latency('reading the pool', await sample(sizes.repeats, pool), under(100));
  report.latency('listing active sessions', await sample(sizes.repeats, list), under(100));
}

const haltOf = (fabric: Fabric, counters: Counter[]) => ({
  name: `halt of ${shown(counters.length)} sessions`,
  counters,
  pull: () => fabric.http.call(fabric.admin, 'halt'),
});

export const crowd: Scenario = {
  title: 'a thousand open sessions, and then a halt while they saturate the fabric',
  async run(lab, report, sizes) {
    const count = sizes.crowdSessions;
    const { plain, burdened } = await lab.twins('crowd', count);
    const holders = await holdersFor(burdened, count);
    const counters: Counter[] = [];
    const openingMs = await elapsedMs(async () => counters.push(...(await burdened.openFor(holders))));
    report.add(`opening ${shown(count)} sessions`, openingMs / 1000, 's');
    await reportIdle(lab, burdened, count, report, sizes);
    const { mb, detail } = await memoryOf(burdened);
    report.add('resident memory of API and worker', mb, 'MB', under(750), detail);

    const ms = await latencies(
      { plain: await plain.open(), crowded: counters[0] as Counter },
      sizes.medianRounds,
      sizes,
    );
    report.latency('a tap with one session open', ms.plain);
    report.latency('a tap with all of them open', ms.crowded);
    report.ratio('over the plain case', ms.crowded, ms.plain, atMost(1.3));
    await Promise.all([plain.checkCounts(), counters[0]?.look()]);
    await reportConsole(burdened, count, report, sizes);
    await brakeUnderFlood(burdened, haltOf(burdened, counters), report, sizes);
  },
};

export const fleet: Scenario = {
  title: 'ten thousand open sessions',
  onlyByName: true,
  async run(lab, report, sizes) {
    const count = sizes.fleetSessions;
    const fabric = await lab.startFabric('fleet', count);
    const holders = await holdersFor(fabric, count);
    const counters: Counter[] = [];
    const parts = [];
    while (counters.length < count) {
      const next = holders.slice(counters.length, counters.length + count / FLEET_PARTS);
      const ms = await elapsedMs(async () => counters.push(...(await fabric.openFor(next))));
      const { workerMb, detail } = await memoryOf(fabric);
      report.add(`opening ${shown(next.length)} more, to ${shown(counters.length)}`, ms / 1000, 's', undefined, detail);
      parts.push({ ms, workerMb });
    }
    // By the second part the code is warm and the workflow cache is full.
    const [second, last] = [parts[1], parts.at(-1)];
    assert(second && last);
    report.add('time to open, the last part over the second', last.ms / second.ms, '×', atMost(1.5));
    report.add("the worker's memory, the last part over the second", last.workerMb / second.workerMb, '×', atMost(1.5));
    await reportIdle(lab, fabric, count, report, sizes);

    const calls = sizes.medianRounds * sizes.callsATurn;
    const oldest = counters.values();
    const newest = counters.at(-1) as Counter;
    report.latency('a tap on a cached workflow', await sample(calls, () => newest.call()));
    report.latency('a tap on an evicted workflow', await sample(calls, () => (oldest.next().value as Counter).call()));
    await reportConsole(fabric, count, report, sizes);
    await brakeUnderFlood(fabric, { ...haltOf(fabric, counters), judgeAftermath: false }, report, sizes);
  },
};
