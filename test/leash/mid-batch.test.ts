import { afterAll, beforeAll, expect, it } from 'vitest';
import { admin, COUNTER, open, refusal, tap } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric({ env: { PHONE_MOCK_LATENCY_MS: '200', PHONE_MOCK_JOURNAL: 'true' } });
});
afterAll(() => fabric.close());

const principal = (id: string, body: object) => admin(fabric, 'PUT', `/principals/${id}`, body);

it.each<[string, (agent, phone) => Promise<unknown>, string]>([
  ['a clamp', (agent) => principal(agent.owner.id, { permissions: [] }), '403 permission_denied'],
  ['a suspension', (agent) => principal(agent.subject, { permissions: [], suspended: true }), '403 permission_denied'],
  ['a kill', (_, phone) => admin(fabric, 'POST', `/phone/sessions/${phone.id}/kill`), '410 session_ended'],
  ['a revoke', (agent) => fabric.http('POST', `/tokens/${agent.tokenId}/revoke`, agent.owner), '410 session_ended'],
])('%s stops a batch at its next step', async (_, brake, expected) => {
  const agent = await fabric.grant();
  const phone = await open(fabric, agent, { launch: COUNTER });
  const count = async (sql: string) => (await fabric.db.one<any>(sql, [phone.id])).count;
  const admitted = () =>
    count(`SELECT count(*) FROM audit WHERE session_id = $1 AND outcome = 'pending' AND type = 'tap'`);
  const batch = phone.batch(Array(50).fill(tap('Increment')));
  await expect.poll(admitted).toBeGreaterThan(1);
  await brake(agent, phone);
  const before = await admitted();

  const answer = await batch;
  const taps = await count(
    `SELECT count(*) FROM mock_journal JOIN sessions USING (epoch) WHERE sessions.id = $1 AND type = 'tap'`,
  );
  expect([refusal(answer), answer.body.details.results.length, await admitted(), taps]).toEqual([
    expected,
    before,
    before,
    before,
  ]);
});
