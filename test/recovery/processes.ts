import assert from 'node:assert/strict';
import { until } from '../chaos/until.js';
import { keyed, nodesOf, refusal } from '../support/agent.js';
import { finish, INCREMENT, lease, patiently, type Suite, stopwatch, waitInVain } from './support.js';

const SLOW_PHONE_MS = 1000;

/** One worker or API goes away while another stands by. */
export const processes: Suite = {
  cluster: { hosts: { north: 2 }, phonesAHost: 3, env: { PHONE_MOCK_LATENCY_MS: String(SLOW_PHONE_MS) } },
  scenarios: {
    async 'worker-killed-idle'(cluster) {
      const session = await lease(cluster, { caveats: { phone_max_actions: 10 } });
      const [worker, tapped] = await Promise.all([session.worker(), session.increment()]);
      const look = (await session.observe()).body;
      const button = nodesOf(look.tree).find((node) => node.text === 'Increment');

      await worker.kill();
      const elapsed = stopwatch();
      const { status, body } = await patiently((key) => session.act({ type: 'tap', target: button.id }, key));
      const answered = elapsed() - SLOW_PHONE_MS;

      assert.equal(status, 200);
      assert.deepEqual(
        [body.seq, body.budget_remaining, body.actions_remaining, await session.taps()],
        [look.seq + 1, look.budget_remaining - 1, tapped.actions_remaining - 1, 2],
      );
      assert.equal((await session.read()).expires_at, session.started.expires_at);
      const state = await cluster.temporal.workflow.getHandle(session.workflowId).query<any>('state');
      assert.equal(state.expiresAt, session.started.expires_at);
      await Promise.all([worker.start(), finish(cluster, session)]);
      return { answered };
    },

    async 'worker-killed-in-step'(cluster) {
      const session = await lease(cluster);
      const call = session.act(INCREMENT, keyed('once'));
      const worker = await session.worker();
      await until('the phone is tapped', session.taps);

      await worker.kill();
      const elapsed = stopwatch();
      assert.equal(refusal(await call), '502 outcome_unknown');
      const answered = elapsed();

      assert.equal(refusal(await session.elsewhere.act(INCREMENT, keyed('once'))), '502 outcome_unknown');
      assert.match((await patiently(() => session.observe('format=text'))).body.tree, /Count: 1\b/);
      const { outcome, detail, cost } = (await session.trace())[2];
      assert.deepEqual([outcome, detail, cost], ['error', 'outcome_unknown', 1]);
      await Promise.all([worker.start(), finish(cluster, session)]);
      assert.equal(await session.taps(), 1);
      return { answered };
    },

    async 'worker-killed-in-wait'(cluster) {
      const session = await lease(cluster);
      const call = session.act(waitInVain(1500));
      const worker = await session.worker();

      await worker.kill();
      const elapsed = stopwatch();
      assert.equal(refusal(await call), '408 WaitTimeout');
      const answered = elapsed();

      const trace = await session.trace();
      assert.deepEqual(
        trace.map((step) => `${step.type} ${step.cost}`),
        ['start 1', 'launch 1', 'wait 1'],
      );
      await Promise.all([worker.start(), finish(cluster, session)]);
      return { answered };
    },

    async 'worker-paused-in-step'(cluster) {
      const session = await lease(cluster);
      const call = session.act(INCREMENT);
      const worker = await session.worker();
      await until('the phone is tapped', session.taps);

      worker.pause();
      const elapsed = stopwatch();
      assert.equal(refusal(await call), '502 outcome_unknown');
      await patiently(() => session.observe());
      const resumed = elapsed();

      worker.resume();
      assert.equal((await session.increment()).seq, 5);
      await finish(cluster, session);
      assert.deepEqual([(await session.trace())[2].detail, await session.taps()], ['outcome_unknown', 2]);
      return { resumed };
    },

    async 'worker-stopped'(cluster) {
      const sessions = await Promise.all([lease(cluster), lease(cluster)]);
      const [tapping, waiting] = sessions;
      const calls = [tapping.batch([INCREMENT, INCREMENT]), tapping.act(INCREMENT), waiting.act(waitInVain(4000))];
      const [first, second] = await Promise.all(sessions.map((session) => session.worker()));

      const elapsed = stopwatch();
      await second.terminate();
      const stopped = elapsed();
      await second.start();
      if (first !== second) await first.terminate().then(() => first.start());

      const statuses = (await Promise.all(calls)).map((answer) => answer.status);
      assert.deepEqual([...statuses, await tapping.taps()], [200, 200, 408, 3]);
      await finish(cluster, ...sessions);
      return { stopped };
    },

    async 'api-stopped'(cluster) {
      const session = await lease(cluster);
      const call = session.elsewhere.batch([INCREMENT, INCREMENT]);
      await session.worker();
      await cluster.apis[1].terminate();
      assert.deepEqual([(await call).status, await session.taps()], [200, 2]);
      await Promise.all([cluster.apis[1].start(), finish(cluster, session)]);
      return {};
    },

    async 'api-killed-in-step'(cluster) {
      const session = await lease(cluster);
      const lost = assert.rejects(session.elsewhere.act(INCREMENT, keyed('once')));
      await session.worker();
      await Promise.all([cluster.apis[1].kill(), lost]);
      const { status, body } = await session.act(INCREMENT, keyed('once'));
      assert.deepEqual([status, body.seq, await session.taps()], [200, 3, 1]);
      await Promise.all([cluster.apis[1].start(), finish(cluster, session)]);
      return {};
    },
  },
};
