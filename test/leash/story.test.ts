import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import {
  admin,
  BANK,
  delegate,
  MESSAGES,
  NOTES,
  nodesOf,
  open,
  phonesAreFree,
  refusal,
  reset,
  start,
  tap,
} from '../support/agent.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric();
});
afterEach(() => reset(fabric));
afterAll(() => fabric.close());

it('lets an agent write a note, keeps it out of the bank, and takes its sub-agent down with it', async () => {
  const agent = await fabric.grant({ budget: 50, caveats: { phone_allowed_apps: [NOTES], phone_max_actions: 20 } });
  const phone = await open(fabric, agent, { launch: NOTES });
  expect(phone.started).toMatchObject({
    status: 'active',
    package: NOTES,
    budget_remaining: 48,
    launch: { outcome: 'ok' },
    caveats: { phone_allowed_apps: [NOTES], phone_max_actions: 20, phone_ttl_seconds: 600 },
  });

  const newNote = nodesOf((await phone.observe()).body.tree).find((node) => node.text === 'New note');
  expect((await phone.act({ type: 'tap', target: newNote.id })).body).toMatchObject({
    ok: true,
    seq: 4,
    actions_remaining: 18,
  });
  await phone.act({ type: 'type', target: { text: 'Title' }, text: 'Groceries' });
  const saved = await phone.act({ ...tap('Save'), observe: 'text' });
  expect(saved.body.observation.tree).toContain('Groceries');

  expect(refusal(await phone.act({ type: 'launch', package: BANK }))).toBe('403 app_not_allowed');
  expect(refusal(await phone.act(tap('Pay the invoice')))).toBe('403 app_not_allowed');
  expect((await phone.observe()).body.package).toBe(NOTES);
  await phone.act({ type: 'home' });
  expect(refusal(await phone.act(tap('Bank')))).toBe('403 app_not_allowed');

  const trace = await phone.trace();
  expect(trace.map(({ seq, type, outcome, cost }) => `${seq} ${type} ${outcome} ${cost}`)).toEqual([
    '1 start ok 1',
    '2 launch ok 1',
    '3 observe ok 1',
    '4 tap ok 1',
    '5 type ok 1',
    '6 tap ok 1',
    '7 observe ok 1',
    '8 launch denied 0',
    '9 tap ok 1',
    '10 enter denied 0',
    '11 observe ok 1',
    '12 home ok 1',
    '13 tap denied 0',
  ]);
  expect(trace.filter((row) => row.outcome === 'denied').map((row) => row.detail)).toEqual(
    Array(3).fill(`app_not_allowed:${BANK}`),
  );
  expect(trace[4]).toMatchObject({ target: 'Title', detail: expect.stringMatching(/^length 9, hmac [0-9a-f]+$/) });

  const helper = await delegate(fabric, agent, { subject: 'helper', budget: 5 });
  const second = await open(fabric, helper);
  const revoked = await fabric.http('POST', `/tokens/${agent.tokenId}/revoke`, { jwt: agent.owner.jwt });
  expect(revoked.body).toEqual({ tokens_revoked: 2, sessions_ended: 2 });
  const refused = await second.act({ type: 'home' });
  expect(refusal(refused)).toBe('410 session_ended');
  expect(refused.body.details).toMatchObject({ status: 'revoked', end_reason: 'token_revoked', ended_as: 'owner' });
  expect(refusal(await start(fabric, helper))).toBe('403 token_revoked');
  const mine = await fabric.http('GET', '/phone/sessions/mine', helper);
  expect(mine.body.sessions).toMatchObject([{ id: second.id, status: 'revoked', end_reason: 'token_revoked' }]);
  const token = await fabric.http('GET', `/tokens/${agent.tokenId}`, { jwt: agent.owner.jwt });
  expect(token.body).toMatchObject({ status: 'revoked', budget_remaining: 39 });
});

it('opens the session at home when its first launch is denied', async () => {
  const agent = await fabric.grant({ caveats: { phone_allowed_apps: [NOTES] } });
  const { started } = await open(fabric, agent, { launch: MESSAGES, observe: 'text' });
  expect(started).toMatchObject({
    status: 'active',
    screen: 'home',
    launch: { outcome: 'denied', error: 'app_not_allowed' },
  });
  expect(started.observation.tree).toContain('Notes');
});

describe('a session ends, frees its phone and closes its workflow', () => {
  const workflow = (phone) => fabric.temporal.workflow.getHandle(phone.started.workflow_id);
  const control = () =>
    eventually(async () => {
      const handle = fabric.temporal.workflow.getHandle('phone-fabric-control');
      expect((await handle.describe()).status.name).toBe('RUNNING');
      return handle;
    });
  const nothing = async () => {};
  const ways: [string, string, string, object, (phone, agent) => Promise<unknown>][] = [
    ['by its agent', 'ended', 'agent', {}, (phone) => phone.end()],
    [
      'by its owner',
      'ended',
      'agent',
      {},
      (phone, agent) => fabric.http('POST', `/phone/sessions/${phone.id}/end`, agent.owner),
    ],
    ['at its TTL', 'expired', 'ttl', { caveats: { phone_ttl_seconds: 2 } }, nothing],
    ['when its token expires', 'revoked', 'token_expired', { expires_in_seconds: 3 }, nothing],
    [
      'when its token is revoked',
      'revoked',
      'token_revoked',
      {},
      (_, agent) => fabric.http('POST', `/tokens/${agent.tokenId}/revoke`, agent),
    ],
    [
      'when its budget is spent',
      'revoked',
      'token_exhausted',
      { budget: 2 },
      async (phone) => expect((await phone.observe()).status).toBe(200),
    ],
    [
      'when its uses are spent',
      'revoked',
      'token_exhausted',
      { max_uses: 2 },
      async (phone) => expect((await phone.act({ type: 'home' })).status).toBe(200),
    ],
    ['by a kill', 'killed', 'operator', {}, (phone) => admin(fabric, 'POST', `/phone/sessions/${phone.id}/kill`)],
    ['by a halt', 'killed', 'global_halt', {}, () => admin(fabric, 'POST', '/phone/global-halt')],
    ["by Temporal's kill signal", 'killed', 'operator', {}, (phone) => workflow(phone).signal('kill')],
    ["by Temporal's halt signal", 'killed', 'global_halt', {}, async () => (await control()).signal('halt')],
    ['by a cancellation', 'killed', 'operator', {}, (phone) => workflow(phone).cancel()],
  ];

  it.each(ways)('%s', async (_, status, end_reason, grant, end) => {
    const agent = await fabric.grant(grant);
    const phone = await open(fabric, agent);
    await end(phone, agent);
    expect(await workflow(phone).result()).toEqual({ status, endReason: end_reason });
    await phonesAreFree(fabric);
    const late = await phone.act({ type: 'home' });
    expect([refusal(late), late.body.details]).toMatchObject(['410 session_ended', { status, end_reason }]);
    expect((await phone.end()).body).toMatchObject({ status, end_reason });
    const events = await fabric.db.query('SELECT type FROM events WHERE session_id = $1 ORDER BY id', [phone.id]);
    expect(events).toEqual([{ type: 'PhoneSessionStarted' }, { type: 'PhoneSessionEnded' }]);
  });

  it('when its workflow is terminated', async () => {
    const phone = await open(fabric, await fabric.grant());
    await workflow(phone).terminate();
    expect(refusal(await phone.act({ type: 'home' }))).toBe('410 session_ended');
    await phonesAreFree(fabric);
    expect(await phone.read()).toMatchObject({ status: 'killed', end_reason: 'operator', steps: 1 });
  });

  it('after 1,000 denials', async () => {
    const phone = await open(fabric, await fabric.grant({ caveats: { phone_max_actions: 0 } }));
    await fabric.db.query('UPDATE sessions SET denials = 998 WHERE id = $1', [phone.id]);
    expect(refusal(await phone.act({ type: 'home' }))).toBe('403 max_actions');
    expect(refusal(await phone.act({ type: 'home' }))).toBe('403 max_actions');
    expect((await phone.observe()).body.details).toEqual({ status: 'ended', end_reason: 'too_many_denials' });
    await phonesAreFree(fabric);
  });

  it("and the control workflow's pause refuses starts until an admin resumes", async () => {
    const agent = await fabric.grant();
    await (await control()).signal('pause');
    await eventually(async () => expect((await admin(fabric, 'GET', '/phone/pool')).body.paused).toBe(true));
    expect(refusal(await start(fabric, agent))).toBe('503 fabric_paused');
    await admin(fabric, 'POST', '/phone/resume');
    expect((await start(fabric, agent)).status).toBe(201);
  });
});

it('can be found in Temporal by agent, owner or device, and read there', async () => {
  const agent = await fabric.grant();
  const phone = await open(fabric, agent, { launch: NOTES });
  const query = `PhoneAgent = '${agent.subject}' AND PhoneOwner = '${agent.owner.id}' AND PhoneDevice = '${phone.started.device_id}'`;
  await eventually(async () => expect((await fabric.temporal.workflow.count(query)).count).toBe(1));
  const state = await fabric.temporal.workflow.getHandle(phone.started.workflow_id).query('state');
  expect(state).toMatchObject({ status: 'active', calls: 1, last: { kind: 'start', outcome: 'ok', seq: 2 } });
});

it('cannot be driven through Temporal', async () => {
  const phone = await open(fabric, await fabric.grant());
  const other = await open(fabric, await fabric.grant(), { launch: NOTES });
  const [{ id }] = await fabric.db.query('SELECT id FROM commands WHERE session_id = $1', [other.id]);
  const workflow = fabric.temporal.workflow.getHandle(phone.started.workflow_id);
  expect(await workflow.executeUpdate('act', { args: [{ id, kind: 'launch' }] })).toEqual({
    outcome: 'withdrawn',
    seq: 0,
  });
  await expect(workflow.executeUpdate('act', { args: [{ type: 'launch', package: BANK }] })).rejects.toThrow();
  expect(await phone.trace()).toHaveLength(1);
});
