import assert from 'node:assert/strict';
import { workflowIdOf } from '../../core/lifecycle.js';
import { driveCalls, type Lane, sum } from '../measure.js';
import type { Report } from '../report.js';
import type { Counter } from '../rig/counter.js';
import { type Fabric, WARM_UP_SESSIONS } from '../rig/fabric.js';
import type { Lab } from '../rig/lab.js';
import { cpuMsDuring } from '../rig/usage.js';
import type { Scenario } from './scenario.js';

const BATCH_STEPS = 10;

type Totals = Record<string, number>;

// A transaction gets an id when it first writes. The worker's heartbeat, once a second, is among them.
const POSTGRES_TOTALS = `
  SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS "PostgreSQL: commits that write",
    (pg_current_wal_insert_lsn() - '0/0')::bigint AS "PostgreSQL: WAL bytes",
    pg_total_relation_size('audit') + pg_total_relation_size('sessions') + pg_total_relation_size('events')
      AS "PostgreSQL: bytes kept for good, with indexes"`;

async function totals(fabric: Fabric, counters: Counter[]): Promise<Totals> {
  const runs = await Promise.all(
    counters.map(({ id }) => fabric.temporal.workflow.getHandle(workflowIdOf(id)).describe()),
  );
  for (const { runId, raw } of runs) {
    assert.equal(raw.workflowExecutionInfo?.firstRunId, runId, 'A session outgrew one run: lower sizingCallsASession');
  }
  return {
    'Temporal: history events': sum(runs.map((run) => run.historyLength)),
    'Temporal: history bytes': sum(runs.map((run) => run.historySize ?? Number.NaN)),
    'Temporal: state transitions': sum(runs.map((run) => Number(run.raw.workflowExecutionInfo?.stateTransitionCount))),
    ...(await fabric.db.one<Totals>(POSTGRES_TOTALS)),
  };
}

async function reportCpu(lab: Lab, report: Report, pids: Totals, units: number, work: () => Promise<unknown>) {
  const used = await cpuMsDuring({ ...pids, ...(await lab.serverPids()), 'load generator': process.pid }, work);
  for (const { name, cpuMs } of used) report.add(name, cpuMs / units, 'CPU ms');
}

export const sizing: Scenario = {
  title: 'what a session and a step cost the servers',
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const pids = { API: fabric.api.pid, worker: fabric.worker.pid };

    async function cost(what: string, units: number, counters: Counter[], work: () => Promise<unknown>) {
      report.group(what);
      const before = await totals(fabric, counters);
      await reportCpu(lab, report, pids, units, work);
      for (const [name, total] of Object.entries(await totals(fabric, counters))) {
        report.add(name, (total - (before[name] as number)) / units, '');
      }
    }

    const holders = await fabric.grantMany(sizes.floodSessions);
    const passing: Counter[] = [];
    await cost('a session: start, launch, look and end', holders.length, passing, async () => {
      passing.push(...(await fabric.openFor(holders)));
      for (const { holder, id } of passing) await fabric.http.call(holder, 'end', id);
      await fabric.clear();
    });

    const sessions = Math.min(WARM_UP_SESSIONS, sizes.busySessions);
    const calls = sessions * sizes.sizingCallsASession;
    const counters = await fabric.openMany(sessions);
    await cost('a tap', calls, counters, () => driveCalls(counters, calls));

    const batches = counters.map((counter): Lane => ({ call: () => counter.batch(BATCH_STEPS) }));
    const batchCalls = Math.ceil(calls / 4);
    const title = `a tap in a batch of ${BATCH_STEPS}`;
    await cost(title, batchCalls * BATCH_STEPS, counters, () => driveCalls(batches, batchCalls));

    const baselines = await lab.baselines();
    const floor = baselines.lanes('floor', sessions);
    await driveCalls(floor, sessions);
    report.group('a call of the floor');
    await reportCpu(lab, report, { worker: baselines.worker.pid }, calls, () => driveCalls(floor, calls));
  },
};
