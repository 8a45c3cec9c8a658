import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Database, DatabaseUnavailable, type Statement } from '../../store/database.js';
import { packagePath } from '../../store/package-path.js';
import { purgeExpired } from '../../store/purge.js';
import { admin, BANK, keyed, NOTES, open, refusal, reset, sessionOf, tap } from '../support/agent.js';
import { buildApk } from '../support/apk.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric({
    env: { PHONE_MOCK_SCREENS: packagePath('test/fixtures/unfocusable'), PHONE_MOCK_JOURNAL: 'true' },
  });
});
afterEach(() => reset(fabric));
afterAll(() => fabric.close());

const typeIn = (field: string, text: string) => ({ type: 'type', target: { text: field }, text, replace: true });
const SEND = { ...tap('Send'), wait_for_owner: 0 };
const PASSWORD = 'vq7-Tz!pw';
const KEYBOARD = 'com.example.keyboard';
const INSTALLER = ['phone.use', 'phone.install'];

async function installOf({ jwt }: { jwt: string }) {
  const { id } = (await fabric.http('POST', '/phone/uploads', { jwt, body: buildApk(KEYBOARD) })).body;
  return { type: 'install', upload: id, wait_for_owner: 0 };
}

/** A session at the Bank's transfer form, filled in, under a rule that holds Send. */
async function lend(caveats: object = {}) {
  const agent = await fabric.grant({
    permissions: INSTALLER,
    caveats: { phone_confirm: [{ app: BANK, labels: ['send'] }], ...caveats },
  });
  const phone = await open(fabric, agent, { launch: BANK });
  const steps = [
    typeIn('Password', 'anything'),
    tap('Sign in'),
    tap('Transfer'),
    typeIn('Recipient', 'Plumber'),
    typeIn('Amount', '40'),
  ];
  expect((await phone.batch(steps)).status).toBe(200);
  const asOwner = (method: string, path: string, body?: object) =>
    fabric.http(method, path, { jwt: agent.owner.jwt, body });
  const pending = async () => (await asOwner('GET', '/phone/requests?status=pending')).body.requests;
  const nextRequest = async () => {
    await expect.poll(pending).toHaveLength(1);
    return (await pending())[0];
  };
  const decide = (id: string, verb: string, body?: object) => asOwner('POST', `/phone/requests/${id}/${verb}`, body);
  const status = async (id: string) => (await asOwner('GET', `/phone/requests/${id}`)).body.status;
  return { agent, phone, asOwner, pending, nextRequest, decide, status, path: `/phone/sessions/${phone.id}` };
}

describe('an approval', () => {
  it('holds the call, shows the owner the step, and lets it run once', async () => {
    const { agent, phone, asOwner, nextRequest, decide, status, path } = await lend();
    const budget = (await phone.read()).budget_remaining;
    const call = phone.act({ ...tap('Send'), observe: 'text' });
    const { id } = await nextRequest();
    const { body: shown } = await asOwner('GET', `/phone/requests/${id}`);
    expect(shown).toMatchObject({ kind: 'approval', agent: agent.subject, target: 'Send', action: { type: 'tap' } });
    expect(shown.typed.map(({ text }) => text)).toEqual([null, 'Plumber', '40']);
    expect(shown.screen).toMatchObject({
      text: expect.stringContaining('Plumber'),
      mark: { at: {} },
      screenshot: { mime_type: 'image/jpeg' },
    });
    expect((await phone.read()).budget_remaining).toBe(budget);
    const workflow = fabric.temporal.workflow.getHandle(phone.started.workflow_id);
    await expect.poll(() => workflow.query('state')).toMatchObject({ openRequest: id });

    expect((await decide(id, 'approve')).status).toBe(200);
    const { body } = await call;
    expect(body.observation.tree).toContain('$1210.00');
    expect([await status(id), (await decide(id, 'approve')).status, refusal(await decide(id, 'deny'))]).toEqual([
      'used',
      200,
      '409 request_closed',
    ]);
    expect((await asOwner('GET', `${path}/steps/${body.seq}/screen`)).body.screen.text).toContain('Plumber');
    expect((await phone.trace()).slice(-3, -1).map((row) => [row.outcome, row.detail])).toEqual([
      ['denied', 'approval_pending'],
      ['ok', 'approved'],
    ]);

    await phone.batch([tap('Transfer'), typeIn('Recipient', 'Plumber'), typeIn('Amount', '40')]);
    expect(refusal(await phone.act(SEND))).toBe('409 approval_pending');
  });

  it('is one request however often it is asked for, and stores nothing under a key', async () => {
    const { phone, decide } = await lend();
    const answers = [await phone.act(SEND, keyed('k')), await phone.act({ ...SEND, wait_for_owner: 200 })];
    expect(answers.map(refusal)).toEqual(['409 approval_pending', '409 approval_pending']);
    expect(answers[1].body.details.request_id).toBe(answers[0].body.details.request_id);
    await decide(answers[0].body.details.request_id, 'approve');
    expect(await phone.text()).toContain('New transfer');
    expect((await phone.act(SEND, keyed('k'))).status).toBe(200);
  });

  it("is the owner's alone to give", async () => {
    const { agent, phone, status } = await lend();
    const id = (await phone.act(SEND)).body.details.request_id;
    const others = [
      agent,
      { jwt: agent.jwt },
      { jwt: fabric.adminJwt },
      await fabric.owner(),
      { jwt: agent.owner.jwt, token: agent.token },
    ];
    for (const { jwt, token } of others as any[])
      expect((await fabric.http('POST', `/phone/requests/${id}/approve`, { jwt, token })).status).toBe(403);
    await fabric.temporal.workflow.getHandle(phone.started.workflow_id).signal('wake');
    expect([refusal(await phone.act(SEND)), await status(id)]).toEqual(['409 approval_pending', 'pending']);
  });

  it('is void after any other input, even one that leaves the screen as it was', async () => {
    const { phone, decide, status } = await lend();
    const id = (await phone.act(SEND)).body.details.request_id;
    await decide(id, 'approve');
    await phone.act(typeIn('Amount', '40'));
    const again = await phone.act(SEND);
    expect([refusal(again), await status(id)]).toEqual(['409 approval_pending', 'expired']);
    expect(again.body.details.request_id).not.toBe(id);
  });

  it('is needed by every input that is not known to be safe', async () => {
    const { agent, phone } = await lend();
    const unsafe = [
      await installOf(agent.owner),
      { ...typeIn('Amount', '40'), submit: true },
      typeIn('Amount', '40\n'),
      { type: 'key', key: 'enter' },
      { type: 'swipe', direction: 'right' },
      { type: 'long_press', target: { text: 'Recipient' } },
      { type: 'tap', target: { x: 540, y: 1300 } },
      { type: 'open_url', url: 'https://bank.example.com/pay' },
    ];
    for (const action of unsafe)
      expect([action, refusal(await phone.act({ ...action, wait_for_owner: 0 }))]).toEqual([
        action,
        '409 approval_pending',
      ]);
    const elsewhere = await phone.batch([
      { type: 'back' },
      { type: 'launch', package: NOTES },
      { type: 'key', key: 'enter' },
    ]);
    expect(elsewhere.status).toBe(200);
  });

  it("shows the owner the agent's text, even in a field that is hidden from the agent", async () => {
    const { phone, asOwner } = await lend({ phone_secrets: ['code'] });
    await asOwner('PUT', '/secrets/code', { totp: 'A'.repeat(32), apps: [BANK] });
    const amount = { type: 'type', target: { text: 'Amount' } };
    await phone.batch([{ ...amount, secret: 'code' }, typeIn('Amount', '1200'), { ...amount, text: '' }]);
    const { body } = await asOwner('GET', `/phone/requests/${(await phone.act(SEND)).body.details.request_id}`);
    expect([body.screen.text, body.typed.at(-1).text]).toEqual([expect.stringContaining('1200'), '1200']);
    expect(await phone.text()).not.toContain('1200');
  });

  it("keeps only so much of an owner's undecided requests, and all of the decided ones", async () => {
    const { phone, asOwner, decide } = await lend();
    const ask = async (action: object) => (await phone.act({ ...action, wait_for_owner: 0 })).body.details.request_id;
    const ids = [await ask(SEND)];
    await decide(ids[0], 'approve');
    ids.push(await ask({ type: 'key', key: 'enter' }), await ask(SEND));
    await purgeExpired(fabric.db, 1);
    const kept = await Promise.all(ids.map(async (id) => (await asOwner('GET', `/phone/requests/${id}`)).body.action));
    expect(kept.map(Boolean)).toEqual([true, false, true]);
  });

  it('stops a batch where it is needed, and passes a denial on', async () => {
    const { phone, decide } = await lend();
    const { body } = await phone.batch([typeIn('Amount', '900'), tap('Send')], { wait_for_owner: 0 });
    expect(body).toMatchObject({ error: 'partly_done', details: { cause: 'approval_pending', resume_at: 1 } });
    await fabric.http('POST', `/phone/requests/${body.details.request_id}/deny`, {
      jwt: fabric.adminJwt,
      body: { message: 'Too much' },
    });
    const denied = await phone.act(SEND);
    expect([refusal(denied), denied.body.details.message]).toEqual(['403 approval_denied', 'Too much']);
    expect(refusal(await decide(body.details.request_id, 'approve'))).toBe('409 request_closed');
  });

  it('ends with a brake, and its events say so without any screen text', async () => {
    const { agent, phone, nextRequest, status } = await lend();
    const call = phone.act(tap('Send'));
    const { id } = await nextRequest();
    await admin(fabric, 'POST', `/phone/sessions/${phone.id}/kill`);
    expect([refusal(await call), await status(id)]).toEqual(['410 session_ended', 'expired']);
    const { eventsAfter } = await import('../../store/events.js');
    const events = (await eventsAfter(fabric.db, agent.owner.id, '0', 10)).filter((it) => it.request_id);
    expect(events.map((it) => [it.type, it.request_id, it.request_status])).toEqual([
      ['PhoneRequestOpened', id, 'pending'],
      ['PhoneRequestClosed', id, 'expired'],
    ]);
    expect(JSON.stringify(events)).not.toMatch(/Plumber|Send/);
  });

  it('holds the TTL still while it waits, and expires', async () => {
    const { phone, status } = await lend({ phone_ttl_seconds: 600, phone_wait_seconds: 3600 });
    const deadline = async () => Date.parse((await phone.read()).expires_at);
    const before = await deadline();
    const id = (await phone.act(SEND)).body.details.request_id;
    expect((await deadline()) - before).toBe(3_600_000);
    await fabric.db.query(`UPDATE sessions SET paused_at = paused_at - interval '100 seconds' WHERE id = $1`, [
      phone.id,
    ]);
    await fabric.db.query('UPDATE owner_requests SET expires_at = now() WHERE id = $1', [id]);
    expect(await status(id)).toBe('expired');
    await expect.poll(async () => Math.floor(((await deadline()) - before) / 50_000)).toBe(2);
  });
});

it("gives an agent its owner's answer for one look, and keeps both out of the trail", async () => {
  const { phone, nextRequest, decide } = await lend();
  const budget = (await phone.read()).budget_remaining;
  const call = phone.act({ type: 'ask', message: 'Which plumber?' });
  const request = await nextRequest();
  expect(request).toMatchObject({ kind: 'question', message: 'Which plumber?' });
  expect(refusal(await decide(request.id, 'approve'))).toBe('400 invalid_request');
  await decide(request.id, 'answer', { text: 'The usual one' });
  expect((await call).body).toMatchObject({ answer: 'The usual one', budget_remaining: budget - 1 });
  expect(JSON.stringify(await phone.trace())).not.toMatch(/Which|usual/);
});

it('lets the owner take over, and keeps what they do from the agent and the trail', async () => {
  const { agent, phone, asOwner, nextRequest, path } = await lend({ phone_allowed_apps: [BANK], phone_record: 'text' });
  const ask = { type: 'ask', kind: 'takeover', message: 'Please enter the amount' };
  const call = phone.act(ask);
  await nextRequest();
  const { budget_remaining, steps } = await phone.read();
  expect(refusal(await asOwner('GET', `${path}/observe`))).toBe('403 permission_denied');
  expect(refusal(await fabric.http('POST', `${path}/takeover`, { jwt: fabric.adminJwt }))).toBe(
    '403 permission_denied',
  );
  expect((await asOwner('POST', `${path}/takeover`)).body.taken_over_at).not.toBeNull();
  expect([await call, await phone.observe(), await phone.act({ type: 'home' })].map(refusal)).toEqual(
    Array(3).fill('409 owner_in_control'),
  );
  expect((await fabric.http('GET', `${path}/observe`, { jwt: fabric.adminJwt })).status).toBe(401);

  const typed = await asOwner('POST', `${path}/act`, { ...typeIn('Amount', '77.31'), observe: 'text' });
  expect(typed.body.observation.tree).toContain('77.31');
  const visit = [
    { type: 'launch', package: NOTES },
    { type: 'launch', package: BANK },
  ];
  expect((await asOwner('POST', `${path}/batch`, { steps: visit })).status).toBe(200);
  expect((await asOwner('POST', `${path}/handback`, { message: 'Done' })).body).toMatchObject({
    taken_over_at: null,
    budget_remaining,
  });

  const rows = (await phone.trace()).slice(steps);
  expect(rows.map(({ type, actor, target, detail, cost }) => [type, actor, target, detail, cost])).toEqual(
    ['type', 'observe', 'launch', 'launch', 'handback'].map((type) => [type, agent.owner.id, null, null, 0]),
  );
  expect((await asOwner('GET', `${path}/steps/${rows[1].seq}/screen`)).body.screen).toBeNull();
  expect(JSON.stringify((await asOwner('GET', `${path}/screen`)).body)).not.toContain('77.31');
  expect((await phone.act(ask)).body.answer).toBe('Done');
  const screen = await phone.text();
  expect([screen.includes('Plumber'), screen.includes('77.31')]).toEqual([true, false]);
  expect(refusal(await phone.act({ type: 'wait', text: '77.31', timeout: 0 }))).toBe('408 WaitTimeout');
  expect((await admin(fabric, 'GET', '/audit/verify')).body.problems).toEqual([]);
});

it('gives an owner in a takeover no more than phone.use allows, and keeps no refs of their screen', async () => {
  const { agent, phone, asOwner, path } = await lend();
  await asOwner('POST', `${path}/takeover`);
  expect((await asOwner('GET', `${path}/observe`)).status).toBe(200);
  await admin(fabric, 'PUT', `/principals/${agent.owner.id}`, { permissions: [] });
  expect(refusal(await asOwner('GET', `${path}/observe`))).toBe('403 permission_denied');
  await asOwner('POST', `${path}/end`);
  expect(await fabric.db.query('SELECT refs FROM looks WHERE session_id = $1', [phone.id])).toEqual([{ refs: null }]);
});

it('never tells an owner that nothing ran, when the database drops out just after an approval or a tap', async () => {
  const { phone, asOwner, decide, status, path } = await lend();
  const id = (await phone.act(SEND)).body.details.request_id;
  const { query } = Database.prototype;
  let readsOfRequest = 0;
  const spy = vi.spyOn(Database.prototype, 'query').mockImplementation(function (this: Database, sql, values) {
    const readsBack = values?.includes(id) && /AS row_bytes/.test(String(sql)) && ++readsOfRequest === 2;
    const fails = readsBack || /SET outcomes = NULL WHERE id = /.test(String(sql));
    return fails ? Promise.reject(new DatabaseUnavailable('The link broke')) : query.call(this, sql, values);
  });
  onTestFinished(() => spy.mockRestore());
  expect([(await decide(id, 'approve')).body.status, readsOfRequest]).toEqual(['approved', 2]);
  expect(await status(id)).toBe('approved');
  await asOwner('POST', `${path}/takeover`);
  expect((await asOwner('POST', `${path}/act`, { type: 'home' })).status).toBe(200);
});

it('never says that nothing ran, when the database drops out late in a takeover, a handback or an end', async () => {
  const { phone, asOwner, path } = await lend();
  const stateOf = () =>
    fabric.db.one('SELECT taken_over_at IS NOT NULL AS taken_over, end_reason FROM sessions WHERE id = $1', [phone.id]);
  /** Makes the call, and fails the API's read of the session for its answer once `isDone` holds. */
  async function losingTheAnswer(call: () => Promise<unknown>, isDone: (state) => boolean) {
    const { one } = Database.prototype;
    const spy = vi.spyOn(Database.prototype, 'one').mockImplementation(async function (this: Database, sql, values) {
      const readsBack = (sql as Statement).name === 'read_session' && isDone(await stateOf());
      if (readsBack) throw new DatabaseUnavailable('The link broke');
      return one.call(this, sql, values);
    });
    expect(refusal(await call().finally(() => spy.mockRestore()))).toMatch(/outcome_unknown/);
  }
  await losingTheAnswer(
    () => asOwner('POST', `${path}/takeover`),
    (state) => state.taken_over,
  );
  await losingTheAnswer(
    () => asOwner('POST', `${path}/handback`),
    (state) => !state.taken_over,
  );
  await losingTheAnswer(
    () => phone.end(),
    (state) => state.end_reason !== null,
  );
});

describe('a secret', () => {
  async function withSecret(rules: object, caveats: object = { phone_secrets: ['pw'] }) {
    const agent = await fabric.grant({ permissions: INSTALLER, caveats });
    const stored = await fabric.http('PUT', '/secrets/pw', { jwt: agent.owner.jwt, body: { apps: [BANK], ...rules } });
    expect(stored.status).toBe(200);
    return { agent, phone: await open(fabric, agent, { launch: BANK }) };
  }
  const secretIn = (field: string) => ({ type: 'type', target: { text: field }, secret: 'pw' });

  it('is typed by name, only where its owner allows', async () => {
    const { agent, phone } = await withSecret({ value: PASSWORD });
    expect((await phone.apps()).body.secrets).toEqual([{ name: 'pw', apps: [BANK] }]);
    expect(refusal(await phone.act(secretIn('Username')))).toBe('403 secret_not_allowed');
    expect(
      (await phone.batch([secretIn('Password'), tap('Sign in')], { observe: 'text' })).body.observation.tree,
    ).toContain('Balance');
    const inNotes = await phone.batch([{ type: 'launch', package: NOTES }, tap('New note'), secretIn('Title')]);
    expect(refusal(inNotes)).toBe('403 secret_not_allowed');
    expect((await phone.trace())[4]).toMatchObject({ type: 'type', outcome: 'ok', detail: 'secret pw' });
    const listed = await fabric.http('GET', '/secrets', agent.owner);
    expect(listed.body.secrets).toEqual([
      { name: 'pw', kind: 'value', apps: [BANK], field: 'password', updated_at: expect.any(String) },
    ]);
  });

  it('never shares a phone with an app that an agent installed, unless the owner approves the app', async () => {
    const { agent, phone } = await withSecret({ value: PASSWORD });
    const install = await installOf(agent.owner);
    expect((await phone.act(install)).status).toBe(200);
    expect((await phone.act(secretIn('Password'))).body).toMatchObject({
      error: 'secret_not_allowed',
      message: expect.stringContaining(KEYBOARD),
    });
    expect((await phone.batch([{ type: 'uninstall', package: KEYBOARD }, secretIn('Password')])).status).toBe(200);
    expect(refusal(await phone.act(install))).toBe('409 approval_pending');
  });

  it('is not typed when the focus stays in another field', async () => {
    // The Gallery shows a captured screen, on which a tap moves nothing.
    const { phone } = await withSecret({ value: PASSWORD, apps: ['com.example.gallery'] });
    await phone.act({ type: 'launch', package: 'com.example.gallery' });
    expect((await phone.act(secretIn('Password'))).body.error).toBe('not_editable');
    const last = await fabric.db.one(`SELECT type FROM mock_journal WHERE seq > 0 ORDER BY id DESC LIMIT 1`);
    expect(last).toEqual({ type: 'tap' });
  });

  it('needs its name in the token', async () => {
    const { phone } = await withSecret({ value: PASSWORD }, {});
    expect(refusal(await phone.act(secretIn('Password')))).toBe('403 secret_not_allowed');
  });

  it('cannot be read back, edited or copied out of an ordinary field', async () => {
    const { phone } = await withSecret({ value: PASSWORD, field: 'any' });
    const { body } = await phone.act({ ...secretIn('Username'), observe: 'json' });
    expect([body.ok, JSON.stringify(body).includes('vq7')]).toEqual([true, false]);
    const attempts = [
      { type: 'key', key: 'backspace' },
      { type: 'key', key: 'copy' },
      { type: 'type', text: 'x' },
      { type: 'long_press', target: { text: 'Username' } },
    ];
    for (const action of attempts) expect(refusal(await phone.act(action))).toBe('403 secret_not_allowed');
    expect(refusal(await phone.act(tap(PASSWORD)))).toBe('404 SelectorNotFound');
    expect((await phone.act(typeIn('Username', 'kim'))).status).toBe(200);
  });
});

it("records each step's screen and text for its owner, less any password", async () => {
  const { agent, phone, asOwner, path } = await lend({ phone_record: 'screenshots' });
  const rows = await phone.trace();
  const steps = await Promise.all(
    rows.map(async ({ seq }) => (await asOwner('GET', `${path}/steps/${seq}/screen`)).body),
  );
  expect(steps.slice(2).map(({ action, screen }) => [action.text, screen.screenshot.mime_type])).toEqual(
    [undefined, undefined, undefined, 'Plumber', '40'].map((text) => [text, 'image/jpeg']),
  );
  expect(refusal(await fabric.http('GET', `${path}/steps/3/screen`, agent))).toBe('403 forbidden');
});

// This is last, because it replaces the fabric's worker.
it("keeps an approval through a rotation of the fabric's secret", async () => {
  const { agent, phone, decide } = await lend();
  await decide((await phone.act(SEND)).body.details.request_id, 'approve');
  await fabric.worker?.close();
  const rotated = {
    PHONE_FABRIC_SECRET: 'n'.repeat(40),
    PHONE_FABRIC_PREVIOUS_SECRETS: fabric.env.PHONE_FABRIC_SECRET,
  };
  await fabric.startWorker(rotated);
  const api = await fabric.startApi(rotated);
  const after = sessionOf(api, agent, phone.started);
  // Until the new worker has taken the session over, a call may be refused as `unavailable`, which runs nothing.
  await expect.poll(async () => (await after.act(SEND, keyed('send'))).status).toBe(200);
});
