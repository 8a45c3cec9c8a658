import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../chaos/cluster.js';
import { until } from '../chaos/until.js';
import { corruptHistory } from '../chaos/workflows.js';
import { refusal, start } from '../support/agent.js';
import { asAdmin, finish, INCREMENT, lease, patiently, type Suite, stopwatch, waitInVain } from './support.js';

const CLUSTER = { hosts: { north: 1 }, phonesAHost: 4 };

interface Outage {
  begin(cluster: Cluster): unknown;
  end(cluster: Cluster): unknown;
}

const killed = (server: 'postgres' | 'temporal'): Outage => ({
  begin: ({ servers }) => servers[server].kill(),
  end: ({ servers }) => servers[server].start(),
});
const hung = (server: 'postgres' | 'temporal'): Outage => ({
  begin: ({ roles }) => roles.map((role) => role.spec.links[server].freeze()),
  end: ({ roles }) => roles.map((role) => role.spec.links[server].mend()),
});
const workers = (begin: 'kill' | 'pause', end: 'start' | 'resume'): Outage => ({
  begin: (cluster) => Promise.all(cluster.workers.map((worker) => worker[begin]())),
  end: (cluster) => Promise.all(cluster.workers.map((worker) => worker[end]())),
});

/** `admittedGets` is the answer to a wait that was running when the outage began. */
function through(outage: Outage, admittedGets: string) {
  return async (cluster: Cluster) => {
    const [session, waiting, latecomer] = await Promise.all([lease(cluster), lease(cluster), cluster.grant()]);
    const admitted = waiting.act(waitInVain(5000));
    await waiting.worker();

    await outage.begin(cluster);
    const sinceOutage = stopwatch();
    const answers = await Promise.all([session.act(INCREMENT), start(cluster.apis[1], latecomer), admitted]);
    const refused = sinceOutage();
    await outage.end(cluster);
    const sinceRepair = stopwatch();
    const { seq } = await session.increment();
    const resumed = sinceRepair();

    assert.deepEqual(answers.map(refusal), ['503 unavailable', '503 unavailable', admittedGets]);
    await finish(cluster, session, waiting);
    const token = await patiently(() => cluster.apis[1].http('GET', `/tokens/${latecomer.tokenId}`, latecomer));
    assert.deepEqual([seq, await session.taps(), token.body.budget_remaining], [3, 1, token.body.budget]);
    return { refused, resumed };
  };
}

export const serverOutages: Suite = {
  cluster: CLUSTER,
  scenarios: {
    // The worker needs no Temporal to finish a wait, and its answer travels through PostgreSQL.
    'temporal-killed': through(killed('temporal'), '408 WaitTimeout'),
    'temporal-hung': through(hung('temporal'), '408 WaitTimeout'),
    'postgres-killed': through(killed('postgres'), '502 outcome_unknown'),
    'postgres-hung': through(hung('postgres'), '502 outcome_unknown'),

    async 'history-corrupted'(cluster) {
      const session = await lease(cluster);
      const workflow = cluster.temporal.workflow.getHandle(session.workflowId);
      const historyHolds = async (text: string) => JSON.stringify(await workflow.fetchHistory()).includes(text);
      await until('the start is in the history', () => historyHolds('UPDATE_COMPLETED'));
      const link = cluster.workers[0].spec.links.temporal;
      link.cut();
      await corruptHistory(cluster.temporal, session.workflowId);
      link.mend();

      const elapsed = stopwatch();
      assert.equal((await session.increment()).seq, 3);
      const resumed = elapsed();

      assert.ok(await historyHolds('Its workflow tasks keep failing'));
      await finish(cluster, session);
      return { resumed };
    },
  },
};

export const workerOutages: Suite = {
  cluster: CLUSTER,
  scenarios: {
    'workers-killed': through(workers('kill', 'start'), '502 outcome_unknown'),
    'workers-hung': through(workers('pause', 'resume'), '502 outcome_unknown'),

    async 'brakes-without-temporal'(cluster) {
      const sessions = await Promise.all([lease(cluster), lease(cluster), lease(cluster)]);
      const [revoked, killedOne] = sessions;
      const outages = [killed('temporal'), workers('kill', 'start')];
      await Promise.all(outages.map((outage) => outage.begin(cluster)));
      const queued = sessions.map((session) => session.act(INCREMENT));
      await until('the calls are queued', async () => {
        const sql = 'SELECT FROM commands WHERE session_id = ANY ($1) AND NOT finished';
        return (await cluster.db.query(sql, [sessions.map((session) => session.id)])).length === 3;
      });

      const elapsed = stopwatch();
      const brakes = [
        await cluster.apis[1].http('POST', `/tokens/${revoked.holder.tokenId}/revoke`, revoked.holder.owner),
        await asAdmin(cluster, 'POST', `/sessions/${killedOne.id}/kill`),
        await asAdmin(cluster, 'POST', '/global-halt'),
      ];
      const braked = elapsed();
      const answers = await Promise.all(queued);
      for (const outage of outages) await outage.end(cluster);

      assert.deepEqual(
        brakes.map((answer) => answer.body.sessions_ended),
        [1, 1, 1],
      );
      assert.deepEqual(
        answers.map((answer) => answer.body.details?.end_reason),
        ['token_revoked', 'operator', 'global_halt'],
      );
      await finish(cluster);
      assert.deepEqual(await Promise.all(sessions.map((session) => session.taps())), [0, 0, 0]);
      return { braked };
    },

    async 'ttl-lapses-while-down'(cluster) {
      const { servers, roles, db } = cluster;
      const session = await lease(cluster, { caveats: { phone_ttl_seconds: 4 } });
      await Promise.all([...roles, servers.postgres, servers.temporal].map((it) => it.kill()));
      await sleep(Math.max(0, Date.parse(session.started.expires_at) - Date.now()));

      const elapsed = stopwatch();
      await Promise.all([servers.postgres.start(), servers.temporal.start()]);
      const starting = Promise.all(roles.map((role) => role.start()));
      // Read from the database, because asking an API would itself end the session.
      await until(
        'the phone is free',
        async () => (await db.query(`SELECT FROM devices WHERE state <> 'free'`)).length === 0,
      );
      const freed = elapsed();

      await starting;
      const { status, end_reason, ended_at } = await session.read();
      assert.deepEqual([status, end_reason, ended_at], ['expired', 'ttl', session.started.expires_at]);
      await finish(cluster);
      return { freed };
    },
  },
};
