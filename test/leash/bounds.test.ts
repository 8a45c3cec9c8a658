import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { type ClientRequest, request } from 'node:http';
import { tmpdir } from 'node:os';
import { gzipSync } from 'node:zlib';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { RateLimits } from '../../api/rate-limits.js';
import { SessionWorkflows } from '../../api/temporal.js';
import { purgeExpired } from '../../store/purge.js';
import { COUNTER, delegate, keyed, open, refusal, reset, start, tap } from '../support/agent.js';
import { buildApk } from '../support/apk.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, startFabric } from '../support/fabric.js';

const MB = 1024 * 1024;
const STATED = { 'content-length': MB };
let fabric: Fabric;
const unfinished: ClientRequest[] = [];

beforeAll(async () => {
  const env = { PHONE_MAX_UPLOAD_MB: '1', PHONE_UPLOAD_QUOTA_MB_PER_OWNER: '4', PHONE_UPLOAD_QUOTA_MB: '6' };
  fabric = await startFabric({ devices: 2, env });
});
afterEach(async () => {
  for (const sent of unfinished.splice(0)) sent.destroy();
  await reset(fabric);
});
afterAll(() => fabric.close());

const times = <Item>(count: number, make: () => Item) => Promise.all(Array.from({ length: count }, make));

/** Sends the headers and the start of a body, and never the rest. Resolves with the status, if an answer comes. */
function begin(method: string, path: string, { jwt, token }: Record<string, any>, extra = {}, body = Buffer.from(' ')) {
  const headers = {
    authorization: `Bearer ${jwt}`,
    ...(token && { 'x-capability-token': token }),
    ...extra,
  };
  const sent = request(fabric.url + path, { method, headers, agent: false }).on('error', () => {});
  unfinished.push(sent);
  if (method === 'GET') sent.end();
  else sent.write(body);
  return new Promise<number>((resolve) => sent.once('response', (answer) => resolve(answer.statusCode as number)));
}

describe('tokens', () => {
  const apps = (count: number, letters: number) => ({
    phone_allowed_apps: Array.from({ length: count }, (_, n) => `org.${'w'.repeat(letters)}${n}`),
  });

  it('refuse caveats of over 32 KB', async () => {
    const body = { subject: 'wide', caveats: apps(500, 200) };
    const answer = await fabric.http('POST', '/tokens/attenuate', { ...(await fabric.grant()), body });
    expect([refusal(answer), answer.body.details]).toEqual(['413 too_large', { field: 'caveats', limit_kb: 32 }]);
  });

  it('come in pages of about 1 MB that leave none out, and so do their records', async () => {
    const root = await fabric.grant({ caveats: apps(500, 50) });
    await times(44, () => fabric.http('POST', '/tokens/attenuate', { ...root, body: { subject: 'child' } }));
    for (const [path, field] of [
      ['/tokens', 'tokens'],
      ['/authority', 'records'],
    ]) {
      const first = (await fabric.http('GET', `${path}?limit=1000`, root.owner)).body;
      const second = (await fabric.http('GET', `${path}?limit=1000&cursor=${first.next_cursor}`, root.owner)).body;
      expect(JSON.stringify(first).length).toBeLessThan(1.1 * MB);
      expect(second.next_cursor).toBeNull();
      const rows = [...first[field], ...second[field]].filter((row) => (row.detail ?? row).caveats);
      expect([rows.length, new Set(rows.map(({ id }) => id)).size]).toEqual([45, 45]);
    }
  });

  it('are counted at no less than the database grows by', async () => {
    const root = await fabric.grant();
    const sql = `SELECT sum(pg_total_relation_size(name))::bigint AS bytes FROM unnest('{tokens,balances,authority}'::text[]) name`;
    const before = await fabric.db.one<{ bytes: number }>(sql);
    await times(150, () => fabric.http('POST', '/tokens/attenuate', { ...root, body: { subject: 'child' } }));
    const grown = (await fabric.db.one<{ bytes: number }>(sql)).bytes - before.bytes;
    const [counted] = await fabric.db.query('SELECT tree_bytes FROM balances WHERE token_id = $1', [root.tokenId]);
    expect(counted.tree_bytes).toBeGreaterThanOrEqual(grown);
  });

  it("have a day's allowance for an owner's agents, which the owner does not share", async () => {
    const root = await fabric.grant();
    await delegate(fabric, root, { subject: 'first' });
    const set = (change: string) =>
      fabric.db.query(`UPDATE token_storage SET ${change} WHERE owner = $1 AND by_agents`, [root.owner.id]);
    await set(`bytes = ${256 * MB}`);
    const sibling = await fabric.grant({ owner: root.owner });
    const refused = await fabric.http('POST', '/tokens/attenuate', { ...sibling, body: { subject: 'second' } });
    expect([refusal(refused), refused.body.details]).toEqual(['413 too_large', { limit_mb: 256 }]);
    await set('day = day - 1');
    await delegate(fabric, sibling, { subject: 'second' });
  });

  it("share their owner's allowance with its secrets, whose records are kept for good too", async () => {
    const { id, jwt } = await fabric.owner();
    const put = () => fabric.http('PUT', '/secrets/pin', { jwt, body: { value: '4471', apps: [COUNTER] } });
    expect((await put()).status).toBe(200);
    await fabric.db.query(`UPDATE token_storage SET bytes = ${256 * MB} WHERE owner = $1`, [id]);
    expect(refusal(await put())).toBe('413 too_large');
  });
});

describe('uploads', () => {
  const APP = 'org.sample.shop';
  const installer = (owner?: object) =>
    fabric.grant({
      owner,
      budget: 1,
      permissions: ['phone.use', 'phone.install'],
      caveats: { phone_allowed_apps: [APP] },
    });
  const upload = (sender, body = buildApk(APP, { paddingBytes: 0.9 * MB })) =>
    fabric.http('POST', '/phone/uploads', { ...sender, body });
  const held = async () => (await fabric.db.query('SELECT id FROM uploads ORDER BY purge_at')).map(({ id }) => id);
  afterEach(() => fabric.db.query('DELETE FROM uploads'));

  it("displace their sender's oldest, unless they are refused", async () => {
    const agent = await installer();
    const ids = [];
    for (let n = 0; n < 3; n++) ids.push((await upload(agent)).body.id);
    expect(await held()).toEqual(ids.slice(1));
    const outside = await upload(agent, buildApk('org.sample.other', { paddingBytes: 0.9 * MB }));
    expect([refusal(outside), outside.body.details]).toEqual(['403 app_not_allowed', { package: 'org.sample.other' }]);
    expect(refusal(await upload(agent, Buffer.alloc(0.5 * MB)))).toBe('400 invalid_request');
    expect(await held()).toEqual(ids.slice(1));
  });

  it("stay within an owner's quota and everyone's, and a revoke makes room", async () => {
    const first = await installer();
    const [second, third] = await times(2, () => installer(first.owner));
    for (const sender of [first, first, second, second]) expect((await upload(sender)).status).toBe(201);
    expect((await upload(third)).body).toMatchObject({ error: 'too_large', details: { limit_mb: 4 } });
    const stranger = await installer();
    for (const sender of [stranger, stranger]) expect((await upload(sender)).status).toBe(201);
    expect((await upload(await installer())).body).toMatchObject({ error: 'too_large', details: { limit_mb: 6 } });
    await fabric.http('POST', `/tokens/${first.tokenId}/revoke`, first.owner);
    expect((await upload(third)).status).toBe(201);
  });

  it('count while they arrive, in files that have no name, and not after their sender has gone', async () => {
    const agent = await installer();
    for (let n = 0; n < 2; n++) void begin('POST', '/api/v1/phone/uploads', agent, STATED);
    await eventually(async () =>
      expect(await fabric.db.query('SELECT FROM uploads WHERE size_bytes > 0')).toHaveLength(2),
    );
    expect(refusal(await upload(agent, buildApk(APP)))).toBe('413 too_large');
    // Another test's upload may have its name for an instant.
    await eventually(() => expect(readdirSync(tmpdir()).join()).not.toMatch(/phone-fabric-upload-[\da-f-]{36}/));
    for (const sent of unfinished) sent.destroy();
    await eventually(async () => expect(await held()).toEqual([]));
  });
});

describe('the pool', () => {
  it('is open to a lone owner, whose freed phone then goes to a refused owner who holds fewer', async () => {
    const [greedy, other] = await times(2, () => fabric.grant());
    const [phone] = await times(2, () => open(fabric, greedy));
    expect(refusal(await start(fabric, other))).toBe('429 pool_full');
    await phone.end();
    expect((await times(20, () => start(fabric, greedy))).map(refusal)).toEqual(Array(20).fill('429 pool_full'));
    await (await open(fabric, other)).end();
    await open(fabric, greedy);
  });

  it('keeps a place under the cap too, and only while the refused owner goes on asking', async () => {
    const capped = await fabric.startApi({ PHONE_MAX_SESSIONS: '1' });
    const [greedy, other] = await times(2, () => fabric.grant());
    const phone = await open(capped, greedy);
    expect(refusal(await start(capped, other))).toBe('429 pool_full');
    await phone.end();
    expect(refusal(await start(capped, greedy))).toBe('429 pool_full');
    await fabric.db.query('UPDATE waiting_owners SET waiting_until = now() WHERE owner = $1', [other.owner.id]);
    await open(capped, greedy);
    await capped.close();
  });
});

it('refuses the starts of a tree that keeps ending its sessions before they are charged', async () => {
  const agent = await fabric.grant();
  const phone = await open(fabric, agent);
  await phone.end();
  // The race with the worker cannot be won at will, so these are copies of that session as it was before its start ran.
  await fabric.db.query(
    `INSERT INTO sessions (id, number, token_id, root_id, owner, agent, device_id, host, epoch, state, started_at,
       expires_at, lapse_reason, audit_head, end_reason, ended_at, workflow_told, end_audited)
     SELECT gen_random_uuid(), -n, token_id, root_id, owner, agent, device_id, host, epoch, state, started_at,
       expires_at, lapse_reason, audit_head,
       (ARRAY['agent', 'token_revoked', 'token_expired', 'token_exhausted'])[n % 4 + 1], ended_at, true, true
     FROM sessions, generate_series(1, 20) n WHERE id = $1`,
    [phone.id],
  );
  expect(refusal(await start(fabric, agent))).toBe('429 rate_limited');
  await open(fabric, await fabric.grant({ owner: agent.owner }));
  await fabric.db.query(`UPDATE sessions SET ended_at = ended_at - interval '1 minute' WHERE number < 0`);
  await open(fabric, agent);
});

describe('the API', () => {
  it('opens 100 of the streams that an owner asks for at once', async () => {
    const owner = await fabric.owner();
    const statuses = await times(130, () => begin('GET', '/api/v1/phone/events', owner));
    expect(statuses.sort()).toEqual([...Array(100).fill(200), ...Array(30).fill(429)]);
    expect(await begin('GET', '/api/v1/phone/events', await fabric.owner())).toBe(200);
  });

  it.each(['/api/v1/tokens', '/mcp'])('refuses a stranger at %s without waiting for the body', async (path) => {
    expect(await begin('POST', path, { jwt: 'forged', token: 'att_forged' }, STATED)).toBe(401);
  });

  it.each([
    ['stated', STATED, undefined],
    ['chunked', {}, Buffer.alloc(MB, ' ')],
    ['compressed', { 'content-encoding': 'gzip' }, gzipSync('{}').subarray(0, 10)],
  ])("holds 8 MB of %s bodies for an owner's agents, and still serves the owner", async (_how, extra, body) => {
    const agent = await fabric.grant();
    const answers = Array.from({ length: 9 }, () => begin('POST', '/api/v1/tokens/attenuate', agent, extra, body));
    expect(await Promise.race(answers)).toBe(429);
    await fabric.grant({ owner: agent.owner });
    await Promise.all(
      unfinished.map((sent) => (sent.destroyed ? undefined : once(sent.destroy(), 'close').catch(() => {}))),
    );
    await eventually(() => delegate(fabric, agent, { subject: 'later' }));
  });

  it('refuses a long JSON-RPC batch', async () => {
    const agent = await fabric.grant();
    const params = { protocolVersion: '2025-03-26', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
    const headers = { accept: 'application/json, text/event-stream' };
    const body = { jsonrpc: '2.0', id: 0, method: 'initialize', params };
    const session = (await fabric.http('POST', '/mcp', { ...agent, headers, body })).headers.get('mcp-session-id');
    const batch = Array.from({ length: 17 }, (_, id) => ({ jsonrpc: '2.0', id, method: 'tools/list' }));
    const resumed = { ...headers, 'mcp-session-id': session as string };
    expect(refusal(await fabric.http('POST', '/mcp', { ...agent, headers: resumed, body: batch }))).toBe(
      '413 too_large',
    );
  });
});

it('lets the retries of a running call share its wait, and read its answer in their turn', async () => {
  const phone = await open(fabric, await fabric.grant());
  const [sends, turns] = [vi.spyOn(SessionWorkflows.prototype, 'send'), vi.spyOn(RateLimits.prototype, 'inTurn')];
  onTestFinished(() => void vi.restoreAllMocks());
  const answers = await times(20, () => phone.act({ type: 'wait', timeout: 500 }, keyed('pause')));
  expect(answers.map(({ body }) => body.seq)).toEqual(Array(20).fill(2));
  // A retry that arrives just as the call finishes may send it again.
  expect(sends.mock.calls.length).toBeLessThan(5);
  expect(turns.mock.calls.length).toBeGreaterThan(15);
});

it("drops an owner's oldest stored answers and screens past its bound, and still never acts twice", async () => {
  const [heavy, light] = await times(2, async () => open(fabric, await fabric.grant(), { launch: COUNTER }));
  const act = (phone, key: string) => phone.act({ ...tap('Increment'), observe: 'text' }, keyed(key));
  const [kept] = await Promise.all([act(light, 'only'), act(heavy, 'old')]);
  const latest = await act(heavy, 'new');
  await fabric.db.query(`UPDATE commands SET wanted_until = wanted_until - interval '2 minutes'`);
  const { bytes } = await fabric.db.one<{ bytes: number }>(
    `SELECT max(octet_length(outcomes)) + 50 AS bytes FROM commands WHERE idempotency_key IS NOT NULL`,
  );
  await purgeExpired(fabric.db, bytes);
  expect(refusal(await act(heavy, 'old'))).toBe('502 outcome_unknown');
  expect([(await act(heavy, 'new')).body, (await act(light, 'only')).body]).toEqual([latest.body, kept.body]);
  expect(await heavy.text()).toContain('Count: 2');

  await heavy.end();
  await purgeExpired(fabric.db, 1);
  expect(await fabric.db.query('SELECT session_id FROM looks')).toEqual([{ session_id: light.id }]);
});
