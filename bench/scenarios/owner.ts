import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_WAIT_MS } from '../../core/actions.js';
import { elapsedMs, latencies, times, until } from '../measure.js';
import { atMost } from '../report.js';
import { assertCount, COUNTER_APP, TAP } from '../rig/counter.js';
import type { Fabric, Holder } from '../rig/fabric.js';
import { type Credentials, headersOf, pathOf } from '../rig/http.js';
import { reportIdle } from './crowds.js';
import type { Scenario } from './scenario.js';

const BANK_APP = 'com.example.bank';
const PASSWORD = 'a-password-long-enough-to-be-searched-for';
const HOLDS_INCREMENT = { phone_confirm: [{ app: COUNTER_APP, labels: ['Increment'] }], phone_wait_seconds: 3600 };
const CALLS_AT_ONCE = 32;
const PATIENCE_MS = 60_000;
// The workflow has begun its wait by then, as it has long before a person decides.
const OWNER_THINKS_MS = 100;

async function checkCount({ http }: Fabric, holder: Credentials, id: string, taps: number): Promise<void> {
  assertCount((await http.call(holder, 'observe', id, { format: 'text' })).tree, taps);
}

/** Resolves once this many calls are waiting for their owners. */
function callsWaiting({ db }: Fabric, count: number): Promise<void> {
  const sql = 'SELECT count(*)::integer AS calls FROM commands WHERE NOT finished AND waits_until > now()';
  return until('waiting calls', PATIENCE_MS, async () => (await db.one<{ calls: number }>(sql)).calls >= count);
}

/** Approves the session's request. Returns the time from sending that until the agent's waiting call has its answer. */
async function timeApproval(fabric: Fabric, session: string, answered: Promise<unknown>): Promise<number> {
  const owner = await fabric.signInOwner();
  const [request] = (await fabric.http.call(owner, 'listRequests', '', { session, status: 'pending' })).requests;
  assert(request);
  await sleep(OWNER_THINKS_MS);
  return elapsedMs(() => Promise.all([fabric.http.call(owner, 'approve', request.id), answered]));
}

export const approval: Scenario = {
  title: "from an owner's approval until the waiting tap has run",
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const holder = await fabric.grant(undefined, HOLDS_INCREMENT);
    const { id } = await fabric.http.call(holder, 'start', '', { launch: COUNTER_APP });
    const samplesMs = [];
    while (samplesMs.length < sizes.tailRounds) {
      const answered = fabric.http.call(holder, 'act', id, TAP);
      await Promise.race([answered, callsWaiting(fabric, 1)]);
      samplesMs.push(await timeApproval(fabric, id, answered));
    }
    await checkCount(fabric, holder, id, sizes.tailRounds);
    report.latency('an approved tap', samplesMs);
    report.add('the slowest', Math.max(...samplesMs), 'ms', atMost(250));
  },
};

export const rules: Scenario = {
  title: 'a tap that no rule holds, on a token with rules and a secret that it has typed',
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const { http } = fabric;
    await http.call(await fabric.signInOwner(), 'putSecret', 'bank', { value: PASSWORD, apps: [BANK_APP] });
    const apps = { phone_allowed_apps: [COUNTER_APP, BANK_APP] };
    const phone_confirm = [{ app: '*', labels: ['Send', 'Pay', 'Confirm', 'Delete'] }, { app: BANK_APP }];

    async function laneOf(holder: Holder, password: object) {
      const { id } = await http.call(holder, 'start', '', { launch: BANK_APP });
      const typing = { type: 'type', target: { text: 'Password' }, ...password };
      await http.call(holder, 'batch', id, { steps: [typing, { type: 'launch', package: COUNTER_APP }] });
      let taps = 0;
      const call = () => http.call(holder, 'act', id, TAP).then(() => taps++);
      return { call, check: () => checkCount(fabric, holder, id, taps) };
    }
    const lanes = {
      plain: await laneOf(await fabric.grant(undefined, apps), { text: PASSWORD }),
      ruled: await laneOf(await fabric.grant(undefined, { ...apps, phone_confirm, phone_secrets: ['bank'] }), {
        secret: 'bank',
      }),
    };
    const ms = await latencies(lanes, sizes.tailRounds, sizes);
    await Promise.all([lanes.plain.check(), lanes.ruled.check()]);
    report.latency('a plain token', ms.plain);
    report.latency('with rules and a secret', ms.ruled);
    report.ratio('over a plain token', ms.ruled, ms.plain, atMost(1.1));
  },
};

export const waiting: Scenario = {
  title: 'a thousand sessions that wait for their owner',
  async run(lab, report, sizes) {
    const count = sizes.crowdSessions;
    const fabric = await lab.startFabric('waiting', count);
    const holder = await fabric.grant(undefined, HOLDS_INCREMENT);
    const ids = (await fabric.openFor(times(count, () => holder))).map(({ id }) => id);
    fabric.forgetCounts();
    const groups = times(Math.ceil(count / CALLS_AT_ONCE), (at) =>
      ids.slice(at * CALLS_AT_ONCE, (at + 1) * CALLS_AT_ONCE),
    );
    // These calls may be silent for longer than the benchmark's own client allows.
    const tap = async (id: string, wait_for_owner: number) => {
      const request = { method: 'POST', headers: headersOf(holder), body: JSON.stringify({ ...TAP, wait_for_owner }) };
      const answer = await fetch(fabric.http.url + pathOf('act', id), request);
      return ((await answer.json()) as { error?: string }).error ?? 'ok';
    };

    for (const group of groups) {
      const answers = await Promise.all(group.map((id) => tap(id, 0)));
      assert.deepEqual(new Set(answers), new Set(['approval_pending']));
    }
    report.group('with a request open in each');
    await reportIdle(lab, fabric, count, report, sizes);

    const calls: Promise<string>[] = [];
    for (const group of groups) {
      calls.push(...group.map((id) => tap(id, MAX_WAIT_MS).catch(String)));
      await callsWaiting(fabric, calls.length);
    }
    report.group('with a call waiting in each');
    // Temporal ends each long poll after 20 s, and the API then polls again. The measurement takes in a round of that.
    await reportIdle(lab, fabric, count, report, { ...sizes, idleMs: 2 * sizes.idleMs });
    const [first, ...others] = calls;
    assert(first);
    report.add('an approved tap, once', await timeApproval(fabric, ids[0] as string, first), 'ms', atMost(250));
    assert.equal(await first, 'ok');
    await fabric.clear();
    assert.deepEqual(new Set(await Promise.all(others)), new Set(['session_ended']));
  },
};
