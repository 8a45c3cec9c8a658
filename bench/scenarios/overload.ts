import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_WAIT_MS } from '../../core/actions.js';
import { messageOf } from '../../core/errors.js';
import { elapsedMs, percentile, sample, times } from '../measure.js';
import { atMost, type Report, shown, under } from '../report.js';
import type { Counter } from '../rig/counter.js';
import type { Fabric } from '../rig/fabric.js';
import { addChildren } from '../rig/fill.js';
import { Flood, overloadingRate, REFUSALS } from '../rig/flood.js';
import type { Sizes } from '../sizes.js';
import type { Scenario } from './scenario.js';

const SERVED_OR_REFUSED = ['ok', 'outcome_unknown', ...REFUSALS];

async function actionsAdmitted({ db }: Fabric, counters: Counter[]): Promise<number> {
  const sql = 'SELECT sum(actions_used)::bigint AS count FROM sessions WHERE id = ANY ($1)';
  return (await db.one<{ count: number }>(sql, [counters.map(({ id }) => id)])).count;
}

interface Brake {
  name: string;
  /** Every open session of the fabric. The brake must end them all. */
  counters: Counter[];
  pull(): Promise<{ sessions_ended: number }>;
  /** False leaves out the targets for freeing and closing. */
  judgeAftermath?: boolean;
}

/** Saturates the fabric through the very sessions that the brake is about to end, and then pulls it. */
export async function brakeUnderFlood(fabric: Fabric, brake: Brake, report: Report, sizes: Sizes): Promise<void> {
  const { name, counters, judgeAftermath = true } = brake;
  await fabric.workflowsListed(counters.length);
  const flood = new Flood(fabric, counters, await overloadingRate(counters, sizes));
  await sleep(sizes.floodMs / 3);
  const load = `with ${shown(flood.inFlight)} calls in flight, and ${shown(flood.count(REFUSALS))} refused so far`;

  const began = performance.now();
  const answerMs = await elapsedMs(async () => assert.equal((await brake.pull()).sessions_ended, counters.length));
  const admitted = await actionsAdmitted(fabric, counters);
  const secondsUntil = (done: Promise<void>) => done.then(() => (performance.now() - began) / 1000);
  const [free, closed] = await Promise.all([
    secondsUntil(fabric.phonesFree()),
    secondsUntil(fabric.workflowsClosed()),
    flood.stop([...SERVED_OR_REFUSED, 'session_ended']),
  ]);
  assert.equal(await actionsAdmitted(fabric, counters), admitted, 'A step was admitted after the answer');
  report.add(`${name}: answered`, answerMs, 'ms', under(1000), load);
  report.add(`  all ${shown(counters.length)} phones free`, free, 's', judgeAftermath ? atMost(30) : undefined);
  report.add('  all workflows closed', closed, 's', judgeAftermath ? atMost(90) : undefined);
}

export const revoke: Scenario = {
  title: 'revoking a large tree of tokens while its sessions saturate the fabric',
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const root = await fabric.grant();
    const children = await fabric.grantMany(sizes.floodSessions, root);
    const parentIds = children.map(({ tokenId }) => tokenId);
    await addChildren(fabric.db, parentIds, sizes.treeTokens - children.length - 1);
    const owner = await fabric.signInOwner();
    async function pull() {
      const answer = await fabric.http.call(owner, 'revoke', root.tokenId);
      assert.equal(answer.tokens_revoked, sizes.treeTokens);
      return answer;
    }
    const name = `revoke of ${shown(sizes.treeTokens)} tokens`;
    await brakeUnderFlood(fabric, { name, counters: await fabric.openFor(children), pull }, report, sizes);
  },
};

const QUEUE_LENGTH = 9;

export const busy: Scenario = {
  title: 'a call to a phone whose queue is full',
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const holder = await fabric.grant();
    const { id } = await fabric.http.call(holder, 'start', '', {});
    const act = (action: object) => fabric.http.call(holder, 'act', id, action).then(() => 'ok', messageOf);
    const waits = times(QUEUE_LENGTH + 1, () => act({ type: 'wait', text: 'Never', timeout: MAX_WAIT_MS }));
    assert.match(await Promise.race(waits), /device_busy/);
    const ms = await sample(sizes.medianRounds * sizes.callsATurn, async () =>
      assert.match(await act({ type: 'home' }), /device_busy/),
    );
    report.latency('device_busy', ms);
    report.add('the slowest', Math.max(...ms), 'ms', under(100));
    await fabric.http.call(holder, 'end', id);
    await Promise.all(waits);
  },
};

export const saturation: Scenario = {
  title: 'taps arriving three times as fast as they can be served',
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const counters = await fabric.openMany(sizes.floodSessions);
    const rate = await overloadingRate(counters, sizes);
    const before = await actionsAdmitted(fabric, counters);
    const flood = new Flood(fabric, counters, rate);
    await sleep(sizes.floodMs);
    const drainMs = await elapsedMs(() => flood.stop(SERVED_OR_REFUSED));

    const [served, unknown] = [flood.count(['ok']), flood.count(['outcome_unknown'])];
    const admitted = (await actionsAdmitted(fabric, counters)) - before;
    assert(
      admitted >= served && admitted <= served + unknown,
      `${served} taps were answered, but ${admitted} admitted`,
    );
    const msOf = (outcomes: string[], third?: number) =>
      flood.answered
        .filter(({ outcome }) => outcomes.includes(outcome))
        .filter(({ sentAtMs }) => third === undefined || Math.ceil((sentAtMs * 3) / sizes.floodMs) === third)
        .map(({ ms }) => ms);

    report.add('offered', rate, 'calls/s');
    report.add('served', (served * 1000) / (sizes.floodMs + drainMs), 'calls/s');
    report.latency('a call that was served', msOf(['ok']));
    for (const refusal of REFUSALS) {
      if (flood.count([refusal]) > 0) report.latency(`a call refused as ${refusal}`, msOf([refusal]));
    }
    report.add('p99 of all refusals', percentile(msOf(REFUSALS), 99), 'ms', under(1000));
    report.ratio(
      'wait to be served, the last third over the middle third',
      msOf(['ok'], 3),
      msOf(['ok'], 2),
      atMost(1.5),
    );
    report.add('calls with an unknown outcome', unknown, '', atMost(0));
    report.add('the last answer, after the last call', drainMs, 'ms');
  },
};
