import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { admin, delegate, NOTES, open, refusal, reset, sessionOf, start } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  // With 64 sessions on a few cores, the default would time out workflow tasks that are only slow.
  fabric = await startFabric({ devices: 64, env: { PHONE_WORKFLOW_TASK_TIMEOUT_SECONDS: '10' } });
});
afterEach(() => reset(fabric));
afterAll(() => fabric.close());

const HOME = { type: 'home' };
const tokenOf = async (holder, id = holder.tokenId) => (await fabric.http('GET', `/tokens/${id}`, holder)).body;
const setPrincipal = (id: string, body: object) => admin(fabric, 'PUT', `/principals/${id}`, body);
const sum = (numbers: number[]) => numbers.reduce((total, it) => total + it, 0);

describe('minting', () => {
  const request = { subject: 'bot', permissions: ['phone.use'], caveats: { phone_allowed_apps: [NOTES] }, budget: 5 };

  it('needs authz.delegate, and every permission that it hands on', async () => {
    const plain = await fabric.owner(undefined, ['phone.use']);
    const issuer = await fabric.owner(undefined, ['phone.use', 'authz.delegate']);
    const mint = ({ jwt }, body: object) => fabric.http('POST', '/tokens', { jwt, body });
    expect((await mint(plain, request)).body.details).toEqual({ permission: 'authz.delegate' });
    expect((await mint(issuer, { ...request, permissions: ['phone.install'] })).body.details).toEqual({
      permission: 'phone.install',
    });
    const { status, body } = await mint(issuer, request);
    expect([status, body.token]).toEqual([201, expect.stringMatching(/^att_[\w-]{43}$/)]);
    expect(Date.parse(body.expires_at) - Date.parse(body.created_at)).toBe(86_400_000);
    const { token: _, jwt: _jwt, ...shownLater } = body;
    expect(await tokenOf(issuer, body.id)).toEqual(shownLater);
  });

  it('allows chains 16 deep, each link drawing down all above it', async () => {
    const root = await fabric.grant({ budget: 100 });
    let leaf: any = root;
    for (let depth = 2; depth <= 16; depth++) leaf = await delegate(fabric, leaf, { subject: `link-${depth}` });
    const tooDeep = await fabric.http('POST', '/tokens/attenuate', { ...leaf, body: { subject: 'link-17' } });
    expect([refusal(tooDeep), tooDeep.body.details.axis]).toEqual(['422 looser_than_parent', 'depth']);
    await (await open(fabric, leaf)).act(HOME);
    const { tokens } = (await fabric.http('GET', '/tokens', root.owner)).body;
    expect(tokens.map((token) => token.budget_remaining)).toEqual(Array(16).fill(98));
  });
});

describe('a token', () => {
  it("is refused with anyone else's JWT, and on any session but its own", async () => {
    const parent = await fabric.grant();
    const [first, second] = [
      await delegate(fabric, parent, { subject: 'twin' }),
      await delegate(fabric, parent, { subject: 'twin' }),
    ];
    expect(refusal(await start(fabric, { jwt: parent.jwt, token: first.token }))).toBe('401 invalid_capability');
    expect(refusal(await start(fabric, { jwt: parent.jwt, token: 'att_unknown' }))).toBe('401 invalid_capability');
    const { started } = await open(fabric, first);
    const [bySibling, byParent] = [sessionOf(fabric, second, started), sessionOf(fabric, parent, started)];
    const missing = await sessionOf(fabric, second, { id: crypto.randomUUID() }).act(HOME);
    for (const answer of [
      await bySibling.act(HOME),
      await bySibling.observe(),
      await bySibling.end(),
      await byParent.act(HOME),
    ]) {
      expect([refusal(answer), answer.body.message]).toEqual(['403 forbidden', missing.body.message]);
    }
    expect(await byParent.trace()).toHaveLength(1);
    expect((await byParent.end()).body.status).toBe('ended');
  });

  it('is seen and revoked by its issuer, the holders above it and admins, and no one else', async () => {
    const parent = await fabric.grant();
    const child = await delegate(fabric, parent, { subject: 'child' });
    const stranger = await fabric.owner();
    for (const viewer of [parent.owner, parent, child, { jwt: fabric.adminJwt }]) {
      expect((await tokenOf(viewer, child.tokenId)).parent_id).toBe(parent.tokenId);
    }
    for (const [viewer, id] of [
      [stranger, child.tokenId],
      [child, parent.tokenId],
    ] as const) {
      expect((await tokenOf(viewer, id)).error).toBe('forbidden');
      expect(refusal(await fabric.http('POST', `/tokens/${id}/revoke`, viewer))).toBe('403 forbidden');
    }
    expect((await fabric.http('GET', '/tokens', stranger)).body).toEqual({ tokens: [], next_cursor: null });
    await fabric.http('POST', `/tokens/${child.tokenId}/revoke`, parent);
    expect([(await tokenOf(child)).status, (await tokenOf(parent)).status]).toEqual(['revoked', 'active']);
    expect(refusal(await fabric.http('POST', '/tokens/attenuate', { ...child, body: { subject: 'x' } }))).toBe(
      '403 token_revoked',
    );
  });

  it("shows its agent none of another owner's sessions, and has a bounded number of descendants", async () => {
    const [one, other] = [await fabric.grant({ subject: 'shared' }), await fabric.grant({ subject: 'shared' })];
    await open(fabric, other);
    expect((await fabric.http('GET', '/phone/sessions/mine', one)).body.sessions).toEqual([]);
    await fabric.db.query('UPDATE balances SET tree_bytes = 64 * 1024 * 1024 - 3000 WHERE token_id = $1', [
      one.tokenId,
    ]);
    const child = await delegate(fabric, one, { subject: 'last' });
    expect(refusal(await fabric.http('POST', '/tokens/attenuate', { ...child, body: { subject: 'x' } }))).toBe(
      '413 too_large',
    );
  });

  it('goes empty when its issuer is clamped, and comes back with the permission', async () => {
    const agent = await fabric.grant();
    const phone = await open(fabric, agent);
    await setPrincipal(agent.owner.id, { permissions: ['authz.delegate'] });
    expect(refusal(await phone.observe())).toBe('403 permission_denied');
    expect(refusal(await start(fabric, agent))).toBe('403 permission_denied');
    await setPrincipal(agent.owner.id, { permissions: ['phone.use'] });
    expect((await phone.act(HOME)).status).toBe(200);
    expect((await phone.trace())[1]).toMatchObject({
      outcome: 'denied',
      cost: 0,
      detail: 'permission_denied:phone.use',
    });
  });

  it('holds its whole subtree to phone_max_sessions and phone_devices', async () => {
    const parent = await fabric.grant({ caveats: { phone_max_sessions: 2, phone_devices: ['mock'] } });
    const child = await delegate(fabric, parent, { subject: 'child', caveats: { phone_devices: ['mock-7'] } });
    expect(refusal(await start(fabric, child, { device: 'mock-8' }))).toBe('403 forbidden');
    expect((await open(fabric, child)).started.device_id).toBe('mock-7');
    const racers = await Promise.all([1, 2, 3].map(() => start(fabric, parent)));
    expect(racers.map(({ status }) => status).sort()).toEqual([201, 429, 429]);
  });
});

describe('budgets', () => {
  it("64 sessions racing on sibling tokens spend exactly the parent's budget", async () => {
    const parent = await fabric.grant({ budget: 400 });
    const siblings = await Promise.all(
      Array.from({ length: 64 }, (_, n) => delegate(fabric, parent, { subject: `racer-${n}` })),
    );
    const phones = await Promise.all(siblings.map((sibling) => open(fabric, sibling)));
    let unsure = 0;
    const succeeded = await Promise.all(
      phones.map(async (phone, n) => {
        for (let steps = 0; ; steps++) {
          const answer = await (n % 2 ? phone.act(HOME) : phone.observe());
          if (answer.status === 200) continue;
          // A machine too slow for 64 sessions refuses some calls, which cost nothing, and cannot say how others ended.
          if (answer.body.error === 'outcome_unknown') unsure++;
          if (['unavailable', 'outcome_unknown'].includes(answer.body.error)) {
            steps--;
            continue;
          }
          expect(answer.body).toMatchObject({ error: 'session_ended', details: { end_reason: 'token_exhausted' } });
          return steps;
        }
      }),
    );
    expect(64 + sum(succeeded)).toBeLessThanOrEqual(400);
    expect(64 + sum(succeeded) + unsure).toBeGreaterThanOrEqual(400);
    expect(await tokenOf(parent)).toMatchObject({ status: 'exhausted', budget_remaining: 0 });
    const traces = await Promise.all(phones.map((phone) => phone.trace()));
    expect(sum(traces.flat().map((row) => row.cost))).toBe(400);
    for (const [n, trace] of traces.entries()) {
      expect(trace.map((row) => row.seq)).toEqual(trace.map((_, index) => index + 1));
      const { budget, budget_remaining } = await tokenOf(siblings[n]);
      expect(sum(trace.map((row) => row.cost))).toBe(budget - budget_remaining);
    }
  }, 120_000);

  it("follow the operator's costs, and a step that cannot be afforded exhausts the token", async () => {
    const api = await fabric.startApi({ PHONE_START_COST: '2', PHONE_ACTION_COST: '5', PHONE_OBSERVE_COST: '0' });
    const agent = await fabric.grant({ budget: 10, max_uses: 10 });
    const phone = await open(api, agent);
    expect((await phone.act({ ...HOME, observe: 'text' })).body.budget_remaining).toBe(3);
    expect((await phone.act(HOME)).body.details).toMatchObject({ end_reason: 'token_exhausted' });
    expect((await phone.trace()).map((row) => row.cost)).toEqual([2, 5, 0, 0]);
    expect(await tokenOf(agent)).toMatchObject({ status: 'exhausted', budget_remaining: 3, uses_remaining: 8 });
    expect(refusal(await start(api, await fabric.grant({ budget: 1 })))).toBe('403 token_exhausted');
    await api.close();
  });

  it('let an act stand when its attached look is refused', async () => {
    const phone = await open(fabric, await fabric.grant({ budget: 2 }));
    const { status, body } = await phone.act({ ...HOME, observe: 'text' });
    expect([status, body.observation, body.observation_error.error]).toEqual([200, undefined, 'session_ended']);
  });

  it("leave a parent alive when only its child's is spent", async () => {
    const parent = await fabric.grant({ budget: 10 });
    const own = await open(fabric, parent);
    const child = await open(fabric, await delegate(fabric, parent, { subject: 'child', budget: 2 }));
    await child.act(HOME);
    expect([(await child.read()).status, (await own.act(HOME)).body.budget_remaining]).toEqual(['revoked', 6]);
  });
});

describe('the switches', () => {
  it.each(['enforce', 'shadow', 'off'])('in %s mode', async (mode) => {
    const api = await fabric.startApi({ PHONE_USE_MODE: mode });
    const lacking = await fabric.grant({ permissions: [] });
    expect((await start(api, lacking, { launch: NOTES })).status).toBe(mode === 'enforce' ? 403 : 201);
    const { records } = (await fabric.http('GET', '/authority', lacking.owner)).body;
    expect(records.filter((record) => record.action === 'shadow_refusal')).toHaveLength(mode === 'shadow' ? 1 : 0);

    const root = await fabric.grant();
    const leaf = await delegate(fabric, root, { subject: `leaf-${mode}` });
    const phone = await open(api, leaf);
    for (const id of [root.owner.id, root.subject, `leaf-${mode}`]) {
      await setPrincipal(id, { permissions: ['phone.use'], suspended: true });
      expect([refusal(await phone.act(HOME)), refusal(await start(api, leaf))]).toEqual(
        Array(2).fill('403 permission_denied'),
      );
      await setPrincipal(id, { permissions: ['phone.use'], suspended: false });
    }
    expect((await phone.act(HOME)).status).toBe(200);
    await api.close();
  });

  it('when off, refuse agents and leave the brakes working', async () => {
    const dark = await fabric.startApi({ PHONE_FABRIC_ENABLED: '' });
    const agent = await fabric.grant();
    const [first, second] = [await open(fabric, agent), await open(fabric, agent)];
    const phone = sessionOf(dark, agent, first.started);
    for (const answer of [await start(dark, agent), await phone.act(HOME), await phone.observe()])
      expect(refusal(answer)).toBe('503 fabric_disabled');
    const jwt = fabric.adminJwt;
    expect((await dark.http('GET', '/admin/phone/sessions', { jwt })).body).toMatchObject({
      enabled: false,
      backend: 'mock',
      mode: 'enforce',
      paused: false,
    });
    expect((await dark.http('POST', `/admin/phone/sessions/${second.id}/kill`, { jwt })).body.sessions_ended).toBe(1);
    expect((await dark.http('POST', `/tokens/${agent.tokenId}/revoke`, agent.owner)).body.sessions_ended).toBe(1);
    expect((await dark.http('POST', '/admin/phone/global-halt', { jwt })).body.sessions_ended).toBe(0);
    await dark.close();
  });

  it('hold racing starts to the cap, at no cost to those refused', async () => {
    const capped = await fabric.startApi({ PHONE_MAX_SESSIONS: '3' });
    const agent = await fabric.grant({ budget: 100 });
    const answers = await Promise.all(Array.from({ length: 10 }, () => start(capped, agent)));
    const refused = answers.filter(({ status }) => status !== 201);
    expect(refused.map((answer) => `${refusal(answer)} ${answer.headers.get('retry-after')}`)).toEqual(
      Array(7).fill('429 pool_full 1'),
    );
    expect((await tokenOf(agent)).budget_remaining).toBe(97);
    await capped.close();
  });

  it('limit the rate of each principal, but never a brake', async () => {
    const api = await fabric.startApi({ PHONE_RATE_LIMIT_PER_SECOND: '2' });
    const agent = await fabric.grant();
    const burst = (method: string, path: string, caller) =>
      Promise.all(Array.from({ length: 30 }, () => api.http(method, path, caller)));
    const [reads, revokes, halts] = await Promise.all([
      burst('GET', '/tokens', agent.owner),
      burst('POST', `/tokens/${agent.tokenId}/revoke`, agent.owner),
      burst('POST', '/admin/phone/global-halt', { jwt: fabric.adminJwt }),
    ]);
    expect(reads.map(refusal)).toContain('429 rate_limited');
    expect(new Set([...revokes, ...halts].map(({ status }) => status))).toEqual(new Set([200]));
    expect((await api.http('GET', '/tokens', agent)).status).toBe(200);
    await api.close();
  });
});

it('a kill can take the token with it, and a halt can pause', async () => {
  const agent = await fabric.grant();
  const [phone] = [await open(fabric, agent), await open(fabric, agent)];
  const killed = await admin(fabric, 'POST', `/phone/sessions/${phone.id}/kill`, { revoke: true });
  expect(killed.body).toEqual({ sessions_ended: 2, tokens_revoked: 1 });
  expect((await phone.read()).end_reason).toBe('operator');
  await admin(fabric, 'POST', '/phone/global-halt', { pause: true });
  expect(refusal(await start(fabric, await fabric.grant()))).toBe('503 fabric_paused');
  expect(refusal(await fabric.http('POST', '/admin/phone/resume', agent.owner))).toBe('403 permission_denied');
});
