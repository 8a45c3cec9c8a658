import assert from 'node:assert/strict';
import { CONTROL_WORKFLOW_ID } from '../../workflows/messages.js';
import { until } from '../chaos/until.js';
import { resetWorkflow, statusOf } from '../chaos/workflows.js';
import { keyed, refusal, start } from '../support/agent.js';
import {
  asAdmin,
  finish,
  INCREMENT,
  type Lease,
  lease,
  patiently,
  type Suite,
  stopwatch,
  waitInVain,
} from './support.js';

const CALLS_IN_FLIGHT = 9;
// More than the 500 calls at which a run that is never idle stops taking them.
const CALLS_A_LANE = 60;

const endReasonOf = (session: Lease) => until('the session ends', async () => (await session.read()).end_reason);

/** What faults leave behind, in a pool of two hosts. */
export const reconciling: Suite = {
  cluster: {
    hosts: { north: 1, south: 1 },
    phonesAHost: 2,
    env: { PHONE_MAX_SESSIONS: '3', PHONE_HOST_LOST_SECONDS: '5' },
  },
  scenarios: {
    async 'hosts-share-one-cap'(cluster) {
      const devices = ['mock-1@north', 'mock-1@south', 'mock-2@south'];
      const sessions = await Promise.all(devices.map((device) => lease(cluster, { device })));
      assert.equal(refusal(await start(cluster.apis[1], await cluster.grant())), '429 pool_full');
      for (const session of sessions) await session.increment();
      const servedBy = ({ id }: Lease) => cluster.workers.filter(({ log }) => log.some((line) => line.includes(id)));
      await until('the logs are flushed', () => sessions.every((session) => servedBy(session).length > 0));
      assert.deepEqual(
        sessions.flatMap(servedBy).map((worker) => worker.host),
        ['north', 'south', 'south'],
      );
      await finish(cluster, ...sessions);
      return {};
    },

    async 'api-killed-in-start'(cluster) {
      const [holder, api] = [await cluster.grant(), cluster.apis[1]];
      const list = async () => (await cluster.apis[0].http('GET', '/phone/sessions/mine', holder)).body.sessions;
      api.spec.links.temporal.cut();
      const lost = assert.rejects(start(api, holder));
      await until('a phone is claimed', async () => (await list())[0]);

      await Promise.all([api.kill(), lost]);
      const elapsed = stopwatch();
      api.spec.links.temporal.mend();
      const [reclaimed] = await Promise.all([finish(cluster).then(elapsed), api.start()]);

      const [{ end_reason, steps, budget_remaining }] = await list();
      assert.deepEqual([end_reason, steps, budget_remaining], ['start_failed', 0, 1000]);
      return { reclaimed };
    },

    async 'host-lost'(cluster) {
      const [lost, safe] = await Promise.all(
        ['south', 'north'].map((host) => lease(cluster, { device: `mock-1@${host}` })),
      );
      const call = lost.act(waitInVain(60_000));
      const worker = await lost.worker();

      await worker.kill();
      const elapsed = stopwatch();
      assert.equal(await endReasonOf(lost), 'device_lost');
      const ended = elapsed();

      assert.match(refusal(await call), /outcome_unknown/);
      await until('its wait is settled', async () => (await lost.trace())[2].detail === 'outcome_unknown');
      await until('its workflow closes', async () => (await statusOf(cluster.temporal, lost.workflowId)) !== 'RUNNING');
      const { devices } = (await asAdmin(cluster, 'GET', '/pool')).body;
      assert.equal(devices.find((device) => device.id === 'mock-1@south').status, 'offline');
      await safe.increment();
      await worker.start();
      await finish(cluster, safe);
      return { ended };
    },

    async 'workflows-ended-by-hand'(cluster) {
      const sessions = await Promise.all([lease(cluster), lease(cluster)]);
      const [terminated, cancelled] = sessions.map((it) => cluster.temporal.workflow.getHandle(it.workflowId));
      await Promise.all([terminated.terminate(), cancelled.cancel()]);
      const elapsed = stopwatch();
      assert.deepEqual(await Promise.all(sessions.map(endReasonOf)), ['operator', 'operator']);
      await finish(cluster);
      return { reclaimed: elapsed() };
    },

    async 'workflow-reset'(cluster) {
      const session = await lease(cluster);
      for (let taps = 0; taps < 3; taps++) await session.increment();
      // Temporal delivers those three calls again.
      await resetWorkflow(cluster.temporal, session.workflowId);
      assert.equal((await session.increment()).seq, 6);
      await finish(cluster, session);

      await resetWorkflow(cluster.temporal, session.workflowId, { resendSignals: false });
      const elapsed = stopwatch();
      await until(
        'it closes again',
        async () => (await statusOf(cluster.temporal, session.workflowId)) === 'COMPLETED',
      );
      const closed = elapsed();
      const { end_reason, steps } = await session.read();
      assert.deepEqual([end_reason, steps, await session.taps()], ['agent', 6, 4]);
      return { closed };
    },

    async 'control-terminated'(cluster) {
      const session = await lease(cluster);
      const control = cluster.temporal.workflow.getHandle(CONTROL_WORKFLOW_ID);
      await control.terminate();
      const elapsed = stopwatch();
      await until('it takes a signal', () => control.signal('halt').then(() => true));
      const restarted = elapsed();
      assert.equal(await endReasonOf(session), 'global_halt');
      await finish(cluster);
      return { restarted };
    },

    async 'keys-across-runs'(cluster) {
      const session = await lease(cluster);
      const workflow = cluster.temporal.workflow.getHandle(session.workflowId);
      const firstRun = (await workflow.describe()).runId;
      const seqOf = async (through: Lease['elsewhere'], key: string) => {
        const { status, body } = await patiently((headers) => through.act(INCREMENT, headers), keyed(key));
        assert.equal(status, 200, JSON.stringify(body));
        return body.seq;
      };
      const seqs = new Map<string, number>();
      const lanes = Array.from({ length: CALLS_IN_FLIGHT }, async (_, lane) => {
        for (let n = 0; n < CALLS_A_LANE; n++) {
          seqs.set(`${lane}-${n}`, await seqOf(lane % 2 ? session : session.elsewhere, `${lane}-${n}`));
        }
      });
      await Promise.all(lanes);
      await until('it has continued as new', async () => (await workflow.describe()).runId !== firstRun);

      for (const [key, seq] of seqs) if (seq % 10 === 0) assert.equal(await seqOf(session, key), seq);
      const calls = CALLS_IN_FLIGHT * CALLS_A_LANE;
      assert.deepEqual([new Set(seqs.values()).size, await session.taps()], [calls, calls]);
      assert.equal((await workflow.query<any>('state')).expiresAt, session.started.expires_at);
      await finish(cluster, session);
      return {};
    },
  },
};
