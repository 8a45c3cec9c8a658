import { afterAll, beforeAll, expect, test } from 'vitest';
import { PhoneFabric } from '../../client/index.js';
import { BANK, COUNTER, tap } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { connected, overHttp, overStdio } from './support.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric({ devices: 8 });
});
afterAll(() => fabric?.close());

async function lend(caveats: object = {}, url = fabric.url, over: typeof overHttp | typeof overStdio = overHttp) {
  const grant = await fabric.grant({ caveats });
  const owner = new PhoneFabric({ url: fabric.url, jwt: grant.owner.jwt });
  async function nextRequest() {
    const pending = async () => (await owner.listRequests({ status: 'pending' })).requests;
    await expect.poll(pending).toHaveLength(1);
    return (await pending())[0];
  }
  const sessions = async () => (await owner.listSessions()).sessions;
  return { owner, nextRequest, sessions, ...(await connected(over(url, grant))) };
}

test('phone_ask returns the answer to a question, and the screen after a takeover', async () => {
  const { owner, nextRequest, call } = await lend();
  const question = call('phone_ask', { message: 'Which account?' });
  await owner.answer((await nextRequest()).id, { text: 'Savings' });
  expect((await question).text).toMatch(/Your owner answered: "Savings"$/);

  const takeover = call('phone_ask', { message: 'A captcha', kind: 'takeover' });
  const { session_id: id } = await nextRequest();
  await owner.takeover(id);
  await owner.act(id, { type: 'launch', package: COUNTER });
  await owner.handback(id, { message: 'Solved' });
  expect((await takeover).text).toMatch(/Your owner answered: "Solved"[\s\S]*Count: 0/);
  expect((await owner.listRequests()).requests).toHaveLength(2);
});

test('in a takeover an action is refused, and the look that it advises waits for the handback', async () => {
  const { owner, sessions, call, act } = await lend();
  await call('phone_look');
  const [{ id }] = await sessions();
  await owner.takeover(id);
  const refused = await act(tap('Notes'));
  expect([refused.error.error, refused.text]).toEqual(['owner_in_control', expect.stringMatching(/Call phone_look/)]);
  const look = call('phone_look');
  await owner.act(id, { type: 'launch', package: COUNTER });
  await owner.handback(id);
  expect((await look).text).toMatch(/Count: 0/);
});

test('a secret is named by phone_apps and typed by that name', async () => {
  const { owner, call, act } = await lend({ phone_secrets: ['bank-password'] });
  await owner.putSecret('bank-password', { value: 'vq7-Tz!pw', apps: [BANK] });
  expect((await call('phone_apps')).text).toMatch(/^bank-password \(in com.example.bank\)$/m);
  await act({ type: 'launch', package: BANK });
  const typed = await act({ type: 'type', target: 'Password', secret: 'bank-password' });
  expect(typed.error).toBeUndefined();
  expect(typed.text).not.toContain('vq7');
});

test('a held call that its client cancels does not run when the owner then approves', async () => {
  const rule = { phone_confirm: [{ app: COUNTER, labels: ['Increment'] }] };
  const { owner, nextRequest, call, act } = await lend(rule);
  await act({ type: 'launch', package: COUNTER });
  const cancelling = new AbortController();
  call('phone_act', tap('Increment'), cancelling).catch(() => {});
  const { id, session_id } = await nextRequest();
  cancelling.abort();
  const unfinished = 'SELECT FROM commands WHERE session_id = $1 AND NOT finished';
  await expect.poll(() => fabric.db.query(unfinished, [session_id])).toEqual([]);
  await owner.approve(id);
  expect((await call('phone_look')).text).toMatch(/Count: 0/);
  expect((await act(tap('Increment'))).text).toMatch(/Count: 1/);
});

test('a stdio client that is held for approval outlasts its API, and the step runs once', async () => {
  const first = await fabric.startApi();
  const rule = { phone_confirm: [{ app: COUNTER, labels: ['Increment'] }] };
  const { owner, nextRequest, sessions, act } = await lend(rule, first.url, overStdio);
  expect((await act({ type: 'launch', package: COUNTER })).text).toMatch(
    /asks before "Increment" in com.example.counter/,
  );
  const held = act(tap('Increment'));
  const { id } = await nextRequest();
  await first.close(0);
  await owner.approve(id);
  await fabric.startApi({ PORT: new URL(first.url).port });
  expect((await held).text).toMatch(/Count: 1/);
  expect(await sessions()).toMatchObject([{ status: 'active', actions_used: 2 }]);
});
