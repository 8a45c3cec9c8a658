import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { Cluster, ClusterOptions } from '../chaos/cluster.js';
import { leftovers } from '../chaos/evidence.js';
import { until } from '../chaos/until.js';
import { COUNTER, keyed, sessionOf, start, tap } from '../support/agent.js';

/** Milliseconds, by what was waited for. Tests ignore them; `npm run chaos -- --recovery` reports them. */
export type Timings = Record<string, number>;

/** Scenarios that run one after another on one cluster. Each leaves every process running. */
export interface Suite {
  cluster: ClusterOptions;
  scenarios: Record<string, (cluster: Cluster) => Promise<Timings>>;
}

export const INCREMENT = tap('Increment');
export const waitInVain = (timeout: number) => ({ type: 'wait', text: 'Nothing says this', timeout });

export function stopwatch(): () => number {
  const began = performance.now();
  return () => performance.now() - began;
}

/** Repeats a call under one key for as long as it is told that nothing ran. */
export function patiently<Answer extends { status: number; body: any }>(
  call: (headers: Record<string, string>) => Promise<Answer>,
  headers = keyed(randomUUID()),
): Promise<Answer> {
  const attempt = async () => {
    const answer = await call(headers);
    return answer.status === 503 || answer.status === 429 ? undefined : answer;
  };
  return until('a call is taken', attempt, { pollMs: 100 });
}

/** A session in the Counter, through the first API. `elsewhere` is the same session through the second. */
export async function lease(cluster: Cluster, { device, caveats }: { device?: string; caveats?: object } = {}) {
  const holder = await cluster.grant({ caveats, budget: 10_000 });
  const started = await patiently((headers) => start(cluster.apis[0], holder, { launch: COUNTER, device }, headers));
  assert.equal(started.status, 201, JSON.stringify(started.body));
  const [session, elsewhere] = cluster.apis.map((api) => sessionOf(api, holder, started.body));
  return {
    ...session,
    elsewhere,
    holder,
    workflowId: started.body.workflow_id as string,
    async increment() {
      const { status, body } = await patiently((headers) => session.act(INCREMENT, headers));
      assert.equal(status, 200, JSON.stringify(body));
      return body;
    },
    /** How often the phone itself was tapped in this lease. */
    async taps(): Promise<number> {
      const sql = `SELECT count(*) FROM mock_journal JOIN sessions s USING (device_id, epoch) WHERE s.id = $1 AND type = 'tap'`;
      return (await cluster.db.one<{ count: number }>(sql, [session.id])).count;
    },
    /** Resolves with the worker that has a step of this session in hand, once one has. */
    worker: () =>
      until('a step is open', async () => {
        const sql = `SELECT open_step->>'worker' AS id FROM sessions WHERE id = $1`;
        const { id } = await cluster.db.one<{ id: string }>(sql, [session.id]);
        return cluster.workers.find(({ log }) => log.some((it) => it.includes(`"worker":${id},"msg":"worker ready"`)));
      }),
  };
}

export type Lease = Awaited<ReturnType<typeof lease>>;

export const asAdmin = ({ apis, adminJwt }: Cluster, method: string, path: string) =>
  apis[0].http(method, `/admin/phone${path}`, { jwt: adminJwt });

/** Ends these sessions, and waits until every phone is free and every session's workflow has closed. */
export async function finish(cluster: Cluster, ...sessions: Lease[]): Promise<void> {
  for (const session of sessions) await patiently(() => session.end());
  await until('all is tidy', async () => assert.deepEqual(await leftovers(cluster), []) ?? true, { pollMs: 100 });
  assert.deepEqual(
    cluster.roles.flatMap((role) => role.crashes),
    [],
  );
}
