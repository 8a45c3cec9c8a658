import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InMemoryTransport } from '@modelcontextprotocol/server';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { publicOrigin } from '../../api/public-url.js';
import { PhoneFabric } from '../../client/index.js';
import { Lease } from '../../mcp/lease.js';
import { SharedState } from '../../mcp/lease-state.js';
import { createServer } from '../../mcp/server.js';
import { TOOLS } from '../../mcp/tools.js';
import { endSessionsOfGoneClients, MAX_CONNECTIONS_AN_OWNER } from '../../store/mcp-connections.js';
import { buildApk } from '../support/apk.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import {
  type Credentials,
  connected,
  headersOf,
  overCurrentHttp,
  overCurrentStdio,
  overHttp,
  overStdio,
} from './support.js';

const NOTES = 'com.example.notes';
const COUNTER = 'com.example.counter';
const tap = (text: string) => ({ type: 'tap', target: { text } });

let fabric: Fabric;
let admin: PhoneFabric;

beforeAll(async () => {
  fabric = await startFabric({ devices: 32 });
  admin = new PhoneFabric({ url: fabric.url, jwt: fabric.adminJwt });
});
afterAll(() => fabric?.close());

const sessionsOf = async (grant: { tokenId: string }) => (await admin.listSessions({ token: grant.tokenId })).sessions;
const endReasonsOf = async (grant: { tokenId: string }) => (await sessionsOf(grant)).map((it) => it.end_reason);

async function agent(overrides?: object) {
  const grant = await fabric.grant(overrides);
  return { grant, ...(await connected(overHttp(fabric.url, grant))) };
}

function refOf(screen: { text: string }, label: string): number {
  const ref = new RegExp(`^(\\d+) .*${label}`, 'm').exec(screen.text)?.[1];
  expect(ref, `${label} in ${screen.text}`).toBeDefined();
  return Number(ref);
}

describe.each([
  ['stdio, pinned to 2026-07-28', overCurrentStdio],
  ['Streamable HTTP', overHttp],
])('over %s', (_, over) => {
  test('a client copies a code from Messages into a note, is refused the bank, and leaves no session behind', async () => {
    const grant = await fabric.grant({ caveats: { phone_allowed_apps: [NOTES, 'com.example.messages'] } });
    const { client, call, act } = await connected(over(fabric.url, grant));
    await client.listTools();
    expect(await sessionsOf(grant)).toEqual([]);

    const apps = (await call('phone_apps')).text;
    const packageOf = (name: string) => new RegExp(`^(\\S+) "${name}"`, 'm').exec(apps)?.[1];
    const code = /Your code is (\d+)/.exec((await act({ type: 'launch', package: packageOf('Messages') })).text)?.[1];
    expect(code).toBe('493817');
    const notes = await act({ type: 'launch', package: packageOf('Notes') });
    const editor = await act({ type: 'tap', target: refOf(notes, 'New note') });
    const steps = [{ type: 'type', target: refOf(editor, 'Title'), text: `Code ${code}` }, tap('Save')];
    expect((await call('phone_batch', { steps })).text).toMatch(
      /New note[\s\S]*Code 493817|Code 493817[\s\S]*New note/,
    );

    const { content } = await call('phone_look', { screenshot: true });
    expect(content.at(-1)).toMatchObject({
      type: 'image',
      mimeType: 'image/jpeg',
      data: expect.stringMatching(/^\/9j\//),
    });

    const bank = { type: 'launch', package: 'com.example.bank' };
    const [{ id }] = await sessionsOf(grant);
    const direct = await fabric.http('POST', `/phone/sessions/${id}/act`, { ...grant, body: bank });
    expect(direct.body.error).toBe('app_not_allowed');
    const details = { ...direct.body.details, seq: direct.body.details.seq + 1 };
    expect((await act(bank)).error).toEqual({ ...direct.body, details, requestId: expect.any(String) });

    await client.close();
    await expect.poll(() => endReasonsOf(grant)).toEqual(['agent']);
  });
});

describe('tools', () => {
  test('bad input names its field and leases nothing; nulls and JSON sent as text are understood', async () => {
    const { grant, act } = await agent();
    expect((await act({ type: 'tap', tagret: 1 })).error).toMatchObject({
      error: 'invalid_request',
      message: expect.stringContaining('tagret'),
      requestId: expect.any(String),
    });
    expect(await sessionsOf(grant)).toEqual([]);
    expect((await act({ type: 'tap', target: '{"text": "Counter"}', text: null })).text).toMatch(/Count: 0/);
  });

  test('a bare label is a selector, and a miss comes with the screen and its refs', async () => {
    const { call, act } = await agent();
    await act({ type: 'launch', target: 'com.example.settings' });
    expect((await act({ type: 'scroll', direction: 'down', until: 'About phone' })).text).toMatch(/\d+ About phone/);
    const steps = [{ type: 'launch', package: NOTES }, { type: 'tap', target: 'New note' }, tap('Sve'), tap('Save')];
    const missed = await call('phone_batch', { steps });
    expect([missed.error.error, missed.text]).toEqual(['SelectorNotFound', expect.stringContaining('Step 3 failed')]);
    expect((await act({ type: 'tap', target: refOf(missed, 'Discard') })).text).toMatch(/New note/);
    expect((await act({ type: 'tap', target: 'new_note' })).text).toMatch(/Edit note/);
  });

  test('what steps found out comes with the answer', async () => {
    const { call } = await agent({ permissions: ['phone.use', 'phone.device'] });
    expect((await call('phone_apps', { search: 'COUNT' })).text).toMatch(/Apps: 1 of \d+;.*\ncom.example.counter /);
    const steps = [
      { type: 'launch', package: 'com.example.settings' },
      { type: 'look' },
      { type: 'scroll', direction: 'up' },
      { type: 'scroll', direction: 'down', collect: 'true' },
      { type: 'logs', package: 'com.example.settings' },
    ];
    expect((await call('phone_batch', { steps })).text).toMatch(
      /Step 2: The screen:[\s\S]*Step 3: The list did not move[\s\S]*Step 4: Rows:[\s\S]*About phone[\s\S]*Step 5: The app's log/,
    );
    expect((await call('phone_look', { marks: 'true', max_side: '200' })).content.at(-1).type).toBe('image');
  });

  test('a blocked screenshot, and an action whose look could not be afforded, both say so', async () => {
    const { call, act } = await agent({ budget: 3, caveats: { phone_no_screenshot: true } });
    const look = await call('phone_look', { screenshot: true });
    expect(look.text).toMatch(/"screenshot_blocked":true/);
    expect(look.content.map((part: any) => part.type)).not.toContain('image');
    const last = await act({ type: 'launch', package: COUNTER });
    expect([last.error, last.text]).toEqual([undefined, expect.stringMatching(/^Done.*token_exhausted/)]);
  });
});

describe('the session', () => {
  test('parallel calls share one', async () => {
    const { grant, call } = await agent();
    const answers = await Promise.all(Array.from({ length: 5 }, () => call('phone_look')));
    expect(answers.filter((it) => it.error)).toEqual([]);
    expect(await endReasonsOf(grant)).toEqual([null]);
  });

  test('calls that wait behind a cancelled one never run', async () => {
    const grant = await fabric.grant();
    const { client, call, act } = await connected(overStdio(fabric.url, grant));
    await call('phone_look');
    const cancelling = new AbortController();
    const wait = { name: 'phone_act', arguments: { type: 'wait', text: 'never', timeout: 1000 } };
    client.callTool(wait, undefined, { signal: cancelling.signal }).catch(() => {});
    const behind = act(tap('Counter'));
    cancelling.abort();
    expect((await behind).error.error).toBe('unavailable');
    expect((await sessionsOf(grant))[0].actions_used).toBe(0);
  });

  describe.each([
    ['stdio', overStdio],
    ['HTTP', overHttp],
  ])('behind a running wait, over %s', (_, over) => {
    async function waiting() {
      const grant = await fabric.grant();
      const mcp = await connected(over(fabric.url, grant));
      await mcp.act({ type: 'launch', package: COUNTER });
      const [{ id }] = await sessionsOf(grant);
      const wait = (timeout: number) => mcp.act({ type: 'wait', text: 'never', timeout });
      const hasBegun = () => expect.poll(async () => (await admin.trace(id)).actions.at(-1)?.type).toBe('wait');
      return { ...mcp, grant, wait, hasBegun };
    }

    test('a cancelled call takes those behind it, and leaves those ahead of it', async () => {
      const { client, act, call, wait, hasBegun } = await waiting();
      const running = wait(2000);
      await hasBegun();
      const cancelling = new AbortController();
      const ahead = act(tap('Increment'));
      await client.ping();
      client.callTool({ name: 'phone_act', arguments: tap('Increment') }, undefined, cancelling).catch(() => {});
      await client.ping();
      const behind = act(tap('Increment'));
      await client.ping();
      cancelling.abort();
      expect((await running).error.error).toBe('WaitTimeout');
      expect((await ahead).text).toMatch(/Count: 1/);
      expect((await behind).error.error).toBe('unavailable');
      expect((await call('phone_look')).text).toMatch(/Count: 1/);
    });

    test('phone_end cuts it short, drops the waiting calls, and lets a later one open a new phone', async () => {
      const { grant, client, act, call, wait, hasBegun } = await waiting();
      const running = wait(120_000);
      await hasBegun();
      const behind = act({ type: 'home' });
      await client.ping();
      expect((await call('phone_end')).text).toBe('The phone was given back.');
      expect([(await running).error.error, (await behind).error.error]).toEqual(['session_ended', 'unavailable']);
      expect(await endReasonsOf(grant)).toEqual(['agent']);
      expect((await act(tap('Counter'))).text).toMatch(/^Leased[\s\S]*Count: 0/);
    });
  });

  test('one that its owner ended is reported before another opens', async () => {
    const { grant, call } = await agent();
    await call('phone_look');
    await new PhoneFabric({ url: fabric.url, jwt: grant.owner.jwt }).end((await sessionsOf(grant))[0].id);
    expect((await call('phone_look')).error).toMatchObject({
      error: 'session_ended',
      message: expect.stringMatching(/^Your owner ended/),
    });
    expect(await endReasonsOf(grant)).toEqual(['agent']);
    expect((await call('phone_look')).text).toMatch(/so a new one was opened/);
  });

  test('after its TTL a new one opens and says so, and actions meant for the old screen are not run', async () => {
    const { grant, call, act } = await agent({ caveats: { phone_ttl_seconds: 4 } });
    expect((await call('phone_look')).text).not.toMatch(/ends in/);
    await expect
      .poll(async () => (await call('phone_apps')).text, { interval: 300 })
      .toMatch(/^This session ends in [0-2] s/);
    await expect.poll(() => endReasonsOf(grant)).toEqual(['ttl']);
    const answers = await Promise.all([act(tap('Counter')), act(tap('Notes'))]);
    for (const { error, text } of answers) {
      expect(error).toMatchObject({ error: 'session_ended', details: { end_reason: 'ttl' } });
      expect(text).toMatch(/was not run[\s\S]*\d+ Counter/);
    }
    expect(answers.map((it) => it.text).join()).toMatch(/ended \(ttl\), so a new one was opened/);
    const [fresh, ...older] = await sessionsOf(grant);
    expect([fresh.actions_used, older.length]).toEqual([0, 1]);
  });

  test.each([
    ['operator', (id: string) => admin.kill(id)],
    ['global_halt', () => admin.halt({ pause: false })],
    ['token_revoked', (_: string, tokenId: string) => admin.revoke(tokenId)],
  ])('after %s no tool opens another', async (reason, stop) => {
    for (const first of ['phone_look', 'phone_end', 'phone_start']) {
      const { grant, call } = await agent();
      await call('phone_look');
      await stop((await sessionsOf(grant))[0].id, grant.tokenId);
      for (const tool of [first, 'phone_end', 'phone_start', 'phone_apps'])
        expect((await call(tool)).error?.details, tool).toMatchObject({ end_reason: reason });
      expect(await endReasonsOf(grant)).toEqual([reason]);
    }
  });

  test('a persistent phone keeps its data for the next client, and is not swapped by accident', async () => {
    const { grant, call, act } = await agent({ permissions: ['phone.use', 'phone.persist'] });
    expect((await call('phone_start', { state: 'persistent' })).text).toMatch(/Leased a persistent phone/);
    await act({ type: 'launch', package: COUNTER });
    await act(tap('Increment'));
    expect((await call('phone_start', { state: 'clean' })).error.message).toMatch(/phone_end first/);
    await call('phone_end');
    await expect
      .poll(async () => (await admin.pool()).devices.find((it) => it.kept_for === grant.owner.id)?.status)
      .toBe('free');
    const next = await connected(overHttp(fabric.url, grant, '?state=persistent'));
    expect((await next.act({ type: 'launch', package: COUNTER })).text).toMatch(/Count: 1/);
  });
});

describe('stdio', () => {
  test('it installs from its folder and from nowhere else, and a signal ends its session', async () => {
    const root = mkdtempSync(join(tmpdir(), 'apks-'));
    onTestFinished(() => rmSync(root, { recursive: true }));
    for (const folder of ['apks', 'apks-private']) {
      mkdirSync(join(root, folder));
      writeFileSync(join(root, folder, 'my app.apk'), buildApk('org.example.fresh'));
    }
    const outside = join(root, 'apks-private', 'my app.apk');
    symlinkSync(outside, join(root, 'apks', 'link.apk'));
    symlinkSync(join(root, 'apks-private'), join(root, 'apks', 'door'));
    const grant = await fabric.grant({ permissions: ['phone.use', 'phone.install'] });
    const transport = overStdio(fabric.url, grant, '--apk-dir', join(root, 'apks'));
    const { call, act } = await connected(transport);

    for (const file of ['../apks-private/my app.apk', outside, 'link.apk', 'door/my app.apk', 'missing.apk', '.'])
      expect((await call('phone_install', { file })).error?.details, file).toEqual({
        field: 'file',
        apks: ['my app.apk'],
      });
    expect((await call('phone_install', { file: 'my app.apk' })).text).toMatch(/Installed org.example.fresh/);
    expect((await call('phone_apps')).text).toMatch(/^org.example.fresh/m);

    const waiting = act({ type: 'wait', text: 'never', timeout: 100_000 }).catch(() => {});
    process.kill(transport.pid as number, 'SIGTERM');
    await expect.poll(() => endReasonsOf(grant)).toEqual(['agent']);
    await waiting;
  });
});

describe('HTTP', () => {
  const INITIALIZE = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } };

  function post(url: string, credentials: Credentials, session: string | null, method: string, params?: object) {
    const accept = { accept: 'application/json, text/event-stream', 'content-type': 'application/json' };
    const headers = { ...headersOf(credentials), ...accept, ...(session && { 'mcp-session-id': session }) };
    return fetch(`${url}/mcp`, {
      method: 'POST',
      headers,
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
    });
  }

  test('a session needs good credentials, serves only its own token, and ends with DELETE', async () => {
    const [grant, other] = await Promise.all([fabric.grant(), fabric.grant()]);
    for (const bad of [{ jwt: '' }, { jwt: 'x.y.z' }, { token: '' }, { token: other.token }])
      expect((await post(fabric.url, { ...grant, ...bad }, null, 'initialize', INITIALIZE)).status).toBe(401);

    const transport = overHttp(fabric.url, grant);
    await (await connected(transport)).call('phone_look');
    const session = transport.sessionId as string;
    const ping = async (credentials: Credentials) => (await post(fabric.url, credentials, session, 'ping')).status;
    expect([await ping(other), await ping({ ...grant, jwt: other.jwt })]).toEqual([404, 401]);
    expect(await ping({ ...grant, ...(await admin.issueJwt(grant.subject, { ttl_seconds: 999 })) })).toBe(200);

    await transport.terminateSession();
    expect([await endReasonsOf(grant), await ping(grant)]).toEqual([['agent'], 404]);
  });

  test("a refusal carries its request's id", async () => {
    const refusal = await post(fabric.url, await fabric.grant(), 'no-such-session', 'ping');
    expect(await refusal.json()).toMatchObject({ error: 'not_found', requestId: refusal.headers.get('x-request-id') });
  });

  test.concurrent.for(['tools/list', 'DELETE'])('past its JWT, %s is refused and the phone ends', async (request) => {
    const grant = await fabric.grant();
    const brief = { ...grant, ...(await admin.issueJwt(grant.subject, { ttl_seconds: 5 })) };
    const session = (await post(fabric.url, brief, null, 'initialize', INITIALIZE)).headers.get('mcp-session-id');
    await post(fabric.url, brief, session, 'tools/call', { name: 'phone_look' });
    await eventually(async () => expect((await fabric.http('GET', '/me', brief)).status).toBe(401));
    expect(await endReasonsOf(grant)).toEqual([null]);
    const { status } = await (request === 'DELETE'
      ? fabric.http('DELETE', '/mcp', { ...brief, headers: { 'mcp-session-id': String(session) } })
      : post(fabric.url, brief, session, request));
    expect(status).toBe(401);
    await eventually(async () => expect(await endReasonsOf(grant)).toEqual(['agent']));
  });

  test("a suspended agent's phone ends when its client goes away", async () => {
    const { grant, client, call } = await agent();
    await call('phone_look');
    await admin.putPrincipal(grant.subject, { permissions: [], suspended: true });
    expect(await endReasonsOf(grant)).toEqual([null]);
    await client.close();
    await expect.poll(() => endReasonsOf(grant)).toEqual(['agent']);
  });

  test('a foreign Origin is refused, whatever the Host', async () => {
    const grant = await fabric.grant();
    const from = async (origin: string) => {
      const headers = { origin, accept: 'application/json, text/event-stream' };
      const body = { jsonrpc: '2.0', id: 1, method: 'initialize', params: INITIALIZE };
      return (await fabric.http('POST', '/mcp', { ...grant, headers, body })).status;
    };
    const origins = ['https://pages.example', 'null', 'http://127.0.0.1:1', fabric.url];
    expect(await Promise.all(origins.map(from))).toEqual([403, 403, 403, 200]);
    const rebound: any = { get: () => 'pages.example:8080' };
    expect(publicOrigin({} as any, rebound)).toBeUndefined();
  });

  test('a silent client loses its phone and is told, but not for time that it could not or need not call', async () => {
    const grant = await fabric.grant();
    const owner = new PhoneFabric({ url: fabric.url, jwt: grant.owner.jwt });
    const { call } = await connected(overCurrentHttp(fabric.url, grant));
    await call('phone_look');
    const [{ id }] = await sessionsOf(grant);
    const fallSilent = () =>
      fabric.db.query("UPDATE mcp_connections SET seen_at = now() - interval '6 minutes' WHERE session_id = $1", [id]);
    const sweep = (servingMs = 3_600_000) =>
      endSessionsOfGoneClients(fabric.db, servingMs).then(() => endReasonsOf(grant));

    await fallSilent();
    expect(await sweep(60_000), 'the API has just started').toEqual([null]);
    await owner.takeover(id);
    expect(await sweep()).toEqual([null]);
    await owner.handback(id);
    expect(await sweep(), 'the clock stood still in the takeover').toEqual([null]);
    const ask = { type: 'ask', message: 'Go on?', wait_for_owner: 0 };
    const asked = await fabric.http('POST', `/phone/sessions/${id}/act`, { ...grant, body: ask });
    await fallSilent();
    expect(await sweep(), 'the owner has been asked').toEqual([null]);
    await owner.deny(asked.body.details.request_id);
    await fallSilent();
    expect(await sweep()).toEqual(['agent']);
    expect((await call('phone_look')).text).toMatch(/so a new one was opened/);
  });

  test("at an owner's bound, the longest silent client that has no phone is forgotten", async () => {
    const { grant, call } = await agent();
    await call('phone_look');
    await fabric.db.query(
      "INSERT INTO mcp_connections (token_id, id, owner, state) SELECT $1, n, $2, '{}' FROM generate_series(2, $3) n",
      [grant.tokenId, grant.owner.id, MAX_CONNECTIONS_AN_OWNER],
    );
    await connected(overHttp(fabric.url, grant));
    const held = await fabric.db.query('SELECT FROM mcp_connections WHERE owner = $1', [grant.owner.id]);
    expect(held).toHaveLength(MAX_CONNECTIONS_AN_OWNER);
    expect((await call('phone_look')).text).toMatch(/^App /);
  });

  test('with no sessions in the protocol, a name tells clients apart, and only a restart lifts a kill', async () => {
    const grant = await fabric.grant();
    const connect = (query?: string) => connected(overCurrentHttp(fabric.url, grant, query));
    const [first, other] = [await connect(), await connect('?name=other')];
    await first.act({ type: 'launch', package: COUNTER });
    await admin.kill((await sessionsOf(grant))[0].id);
    expect((await other.call('phone_look')).text).toMatch(/^Leased/);
    for (const tool of ['phone_look', 'phone_start', 'phone_end', 'phone_look'])
      expect((await first.call(tool)).error.details.end_reason).toBe('operator');
    expect((await (await connect()).call('phone_look')).text).toMatch(/^Leased/);
  });

  test('a restart lifts a kill that came while the client was idle', async () => {
    const grant = await fabric.grant();
    const look = async () => (await connected(overCurrentHttp(fabric.url, grant))).call('phone_look');
    await look();
    await admin.kill((await sessionsOf(grant))[0].id);
    expect((await look()).text).toMatch(/^Leased/);
  });
});

describe.each([
  ['2025-11-25', overHttp],
  ['2026-07-28', overCurrentHttp],
])('a client of revision %s, whose requests alternate between two APIs', (_, over) => {
  async function balanced() {
    const apis = [await fabric.startApi(), await fabric.startApi()];
    onTestFinished(() => Promise.all(apis.map((api) => api.close(0))).then(() => {}));
    const grant = await fabric.grant();
    const down = new Set<number>();
    let turn = 0;
    const alternate = (_url: unknown, request?: RequestInit) => {
      do turn = 1 - turn;
      while (down.has(turn));
      return fetch(`${apis[turn].url}/mcp`, request);
    };
    async function replace(which: number, meanwhile: () => Promise<unknown>) {
      down.add(which);
      await apis[which].close(1000);
      await meanwhile();
      apis[which] = await fabric.startApi();
      down.delete(which);
    }
    return { grant, replace, ...(await connected(over(fabric.url, grant, '', alternate))) };
  }

  test('keeps its phone and its note while each is restarted', async () => {
    const { grant, replace, call, act } = await balanced();
    const first = await Promise.all([call('phone_look'), call('phone_look'), call('phone_look')]);
    expect(first.filter((it) => it.error)).toEqual([]);
    await act({ type: 'launch', package: NOTES });
    await replace(0, () => act(tap('New note')));
    await act({ type: 'type', target: { text: 'Title' }, text: 'Two nodes' });
    await replace(1, () => act(tap('Save')));
    for (const _api of [0, 1]) expect((await call('phone_look')).text).toMatch(/^App [\s\S]*Two nodes/);
    expect(await endReasonsOf(grant)).toEqual([null]);
    const dropped = 'SELECT FROM mcp_connections WHERE token_id = $1 AND dropped';
    expect(await fabric.db.query(dropped, [grant.tokenId])).toEqual([]);
  });

  test('hears progress, and by cancelling stops a wait and the rest of its batch', async () => {
    const { grant, call, act } = await balanced();
    await act({ type: 'launch', package: COUNTER });
    const cancelling = new AbortController();
    const steps = [tap('Increment'), { type: 'wait', text: 'never', timeout: 100_000 }, tap('Increment')];
    const options = { signal: cancelling.signal, onprogress: () => cancelling.abort() };
    await expect(call('phone_batch', { steps }, options)).rejects.toThrow();
    const [{ id }] = await sessionsOf(grant);
    await expect
      .poll(async () => (await admin.trace(id)).actions.at(-1))
      .toMatchObject({ type: 'wait', outcome: 'error' });
    expect((await call('phone_look')).text).toMatch(/Count: 1/);
  });
});

test('a call that runs out of time is stopped, and says where to go on from', async () => {
  const { jwt, token } = await fabric.grant();
  const state = new SharedState({ state: { choice: {}, calls: [] }, version: 0 });
  const lease = new Lease(new PhoneFabric({ url: fabric.url, jwt, token }), state);
  const [ours, theirs] = InMemoryTransport.createLinkedPair();
  const options = { lease: async () => lease, tools: TOOLS, callTimeMs: 50_000 };
  await createServer(options).connect(theirs);
  const { call, act } = await connected(ours);
  await act({ type: 'launch', package: COUNTER });
  options.callTimeMs = 1500;
  const steps = [tap('Increment'), { type: 'wait', text: 'never', timeout: 100_000 }, tap('Increment')];
  const { error, text } = await call('phone_batch', { steps });
  expect(error).toMatchObject({ error: 'partly_done', details: { cause: 'cancelled', resume_at: 1 } });
  expect(text).toMatch(/A tool call may take/);
  expect((await call('phone_look')).text).toMatch(/Count: 1/);
  await lease.release();
});
