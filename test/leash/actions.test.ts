import sharp from 'sharp';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { dumpNames, SCREENS } from '../screen/dumps.js';
import {
  admin,
  BANK,
  COUNTER,
  keyed,
  MESSAGES,
  NOTES,
  nodesOf,
  open,
  refusal,
  reset,
  SETTINGS,
  start,
  tap,
} from '../support/agent.js';
import { buildApk } from '../support/apk.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric({ env: { PHONE_MOCK_SCREENS: SCREENS, PHONE_MAX_UPLOAD_MB: '4' } });
});
afterEach(() => reset(fabric));
afterAll(() => fabric.close());

const GALLERY = 'com.example.gallery';
const APP = 'org.example.shop';
const TESTER = ['phone.use', 'phone.install', 'phone.grant', 'phone.intent'];
const lease = async (launch: string, grant = {}) => open(fabric, await fabric.grant(grant), { launch });
const allowing = (...apps: string[]) => ({ caveats: { phone_allowed_apps: apps } });
const rows = async (phone, from = 2) =>
  (await phone.trace()).slice(from).map(({ type, outcome, cost }) => `${type} ${outcome} ${cost}`);
const upload = (holder, body: Uint8Array) => fabric.http('POST', '/phone/uploads', { ...holder, body });
const waitBegun = (phone) =>
  eventually(async () => expect((await phone.trace()).at(-1)).toMatchObject({ type: 'wait', outcome: 'pending' }));

it('observes every captured screen through the Gallery, and taps a node on each that has one', async () => {
  const phone = await lease(GALLERY, allowing(GALLERY));
  let tapped = 0;
  for (const name of dumpNames(SCREENS)) {
    const { status, body } = await phone.observe();
    expect([status, body.screen]).toEqual([200, name]);
    const node = nodesOf(body.tree).find((it) => it.tappable && !it.covered);
    if (node) expect((await phone.act({ type: 'tap', target: node.id })).body, name).toMatchObject({ ok: true });
    if (node) tapped++;
    await phone.act({ type: 'key', key: 'page_down' });
  }
  expect(tapped).toBeGreaterThan(dumpNames(SCREENS).length / 2);
});

describe('targets', () => {
  it('take refs from the latest look only, and never reuse a number', async () => {
    const phone = await lease(COUNTER);
    const refOf = async () => Number(/^\s*(\d+) .*Increment/m.exec(await phone.text())?.[1]);
    const [old, latest] = [await refOf(), await refOf()];
    expect(latest).toBeGreaterThan(old);
    expect(refusal(await phone.act({ type: 'tap', target: old }))).toBe('404 ElementNotFound');
    const forms = [latest, `${latest}`, `node-${latest}`, `${COUNTER}:id/increment`, { text: ' INCREMENT\u200b' }];
    const { body } = await phone.batch(
      forms.map((target) => ({ type: 'tap', target })),
      { observe: 'text' },
    );
    expect(body.observation.tree).toContain('Count: 5');
    expect((await rows(phone, 4))[0]).toBe('tap error 1');
    expect((await phone.read()).actions_used).toBe(6);
  });

  it('scale a point from its frame, and audit the node under it', async () => {
    const phone = await lease(COUNTER);
    const { body } = await phone.observe('screenshot=true');
    const { width, height, data, mime_type } = body.screenshot;
    expect(await sharp(Buffer.from(data, 'base64')).metadata()).toMatchObject({ format: 'jpeg', width, height: 1024 });
    expect(mime_type).toBe('image/jpeg');
    const [left, top] = nodesOf(body.tree).find((node) => node.text === 'Increment').bounds;
    await phone.act({
      type: 'tap',
      target: { x: ((left + 20) * width) / 1080, y: ((top + 20) * height) / 2400, of: [width, height] },
    });
    expect((await phone.trace()).at(-1)).toMatchObject({ type: 'tap', target: 'Increment', outcome: 'ok' });
  });

  it('are never points, and screens never pictures, on a tree-only lease', async () => {
    const phone = await lease(COUNTER, { caveats: { phone_no_screenshot: true } });
    const { body } = await phone.observe('screenshot=true');
    expect([body.screenshot, body.screenshot_blocked, body.tree.role]).toEqual([undefined, true, 'screen']);
    for (const action of [
      { type: 'tap', target: { x: 500, y: 500 } },
      { type: 'swipe', from: [500, 900], to: [500, 300] },
    ]) {
      expect(refusal(await phone.act(action))).toBe('403 coordinates_not_allowed');
    }
  });

  it('that cannot be acted on cost one look, and no action', async () => {
    const phone = await lease(NOTES);
    expect(refusal(await phone.act({ type: 'type', text: 'x', target: { text: 'New note' } }))).toBe(
      '422 not_editable',
    );
    expect((await phone.act(tap('New nope'))).body.details.nearest).toContain('New note');
    expect(refusal(await phone.act({ type: 'launch', package: 'org.example.absent' }))).toBe(
      '422 no_launcher_activity',
    );
    expect(refusal(await phone.batch([tap('New note'), tap('Title'), tap('Discard')]))).toBe('422 element_covered');
    expect(await rows(phone)).toEqual([
      'type error 1',
      'tap error 1',
      'launch error 1',
      'tap ok 1',
      'tap ok 1',
      'tap error 1',
    ]);
    expect((await phone.read()).actions_used).toBe(3);
  });
});

describe('actions', () => {
  it('type exactly, replace, long-press, swipe, press keys, go back and stop', async () => {
    const phone = await lease(NOTES);
    const title = 'Grüße "$5" 🎉';
    const written = await phone.batch(
      [
        tap('New note'),
        { type: 'type', target: { text: 'Title' }, text: 'draft' },
        { type: 'type', text: `${title}!`, replace: true },
        { type: 'key', key: 'KEYCODE_DEL' },
        tap('Save'),
      ],
      { observe: 'json' },
    );
    expect(nodesOf(written.body.observation.tree).map((node) => node.text)).toContain(title);
    await phone.batch([
      { type: 'long_press', target: { text: title } },
      { type: 'back' },
      { type: 'launch', target: SETTINGS },
    ]);
    const before = (await phone.text()).replace(/\d/g, '');
    await phone.act({ type: 'swipe', direction: 'up' });
    expect((await phone.text()).replace(/\d/g, '')).not.toBe(before);
    expect((await phone.act({ type: 'stop', package: SETTINGS })).body.package).not.toBe(SETTINGS);
  });

  it('scroll until something appears, one step a swipe, and stop at the end of the list', async () => {
    const phone = await lease(SETTINGS);
    const found = await phone.act({
      type: 'scroll',
      direction: 'down',
      until: { text: 'About phone' },
      observe: 'text',
    });
    expect(found.body.observation.tree).toContain('About phone');
    const swipes = (await rows(phone)).filter((row) => row === 'scroll ok 1').length;
    expect([swipes > 1, found.body.seq]).toEqual([true, 2 + swipes]);
    expect((await phone.act({ type: 'scroll', direction: 'up', until: { text: 'Nowhere' } })).body.message).toContain(
      'end of the list',
    );
  });

  it('wait for text to come and go, and time out', async () => {
    const phone = await lease(COUNTER);
    const steps = [
      { type: 'wait', text: 'Loaded', gone: true },
      tap('Load'),
      { type: 'wait', text: 'Loaded' },
      { type: 'wait', text: 'Never', timeout: 50 },
      tap('Increment'),
    ];
    const answer = await phone.batch(steps);
    expect([refusal(answer), answer.body.details.results.length]).toEqual(['408 WaitTimeout', 3]);
    expect(await rows(phone)).toEqual(['wait ok 1', 'tap ok 1', 'wait ok 1', 'wait error 1']);
  });

  it('let a wait that spends the last unit complete', async () => {
    const phone = await lease(COUNTER, { budget: 4 });
    expect((await phone.batch([tap('Load'), { type: 'wait', text: 'Loaded' }])).body.results[1]).toMatchObject({
      ok: true,
      budget_remaining: 0,
    });
  });

  it('cut even that wait short on a halt, and any wait on a clamp', async () => {
    const agent = await fabric.grant();
    const phones = [await lease(COUNTER, { budget: 3 }), await open(fabric, agent)];
    const [spent, clamped] = phones.map((phone) => phone.act({ type: 'wait', text: 'Never', timeout: 120_000 }));
    for (const phone of phones) await waitBegun(phone);
    await admin(fabric, 'PUT', `/principals/${agent.owner.id}`, { permissions: [] });
    expect(refusal(await clamped)).toBe('403 permission_denied');
    await admin(fabric, 'POST', '/phone/global-halt');
    expect(refusal(await spent)).toBe('410 session_ended');
  });

  it('keep typed text out of the trail when a selector repeats it, and hash it anew in each session', async () => {
    const steps = [
      tap('New note'),
      { type: 'type', target: { text: 'Title' }, text: 'Zanzibar' },
      { type: 'wait', text: 'Zanzibar' },
    ];
    const traces: any[][] = [];
    for (const phone of [await lease(NOTES), await lease(NOTES)]) {
      expect((await phone.batch(steps)).status).toBe(200);
      traces.push(await phone.trace());
    }
    expect(JSON.stringify(traces)).not.toContain('Zanzibar');
    expect(traces[0][3].detail).not.toBe(traces[1][3].detail);
  });

  it('charge nothing for a point off the screen, and never take a digit for a key code', async () => {
    const phone = await lease(COUNTER);
    expect(refusal(await phone.act({ type: 'tap', target: { x: 5400, y: 20 } }))).toBe('400 invalid_request');
    expect(refusal(await phone.act({ type: 'key', key: '3' }))).toBe('403 key_not_allowed');
    expect((await phone.act({ type: 'swipe', from: [540, 900], to: [540, 2400] })).body.budget_remaining).toBe(997);
  });

  it('stop at the ceiling, which is checked before the allowlist and spares looks', async () => {
    const phone = await lease(COUNTER, { caveats: { phone_allowed_apps: [COUNTER], phone_max_actions: 2 } });
    expect(refusal(await phone.batch([tap('Increment'), tap('Increment')]))).toBe('403 max_actions');
    expect(refusal(await phone.act({ type: 'launch', package: BANK }))).toBe('403 max_actions');
    expect(await phone.text()).toContain('Count: 1');
    expect((await phone.trace()).slice(3, 5)).toMatchObject([
      { target: expect.stringContaining('Increment') },
      { target: BANK, detail: 'max_actions' },
    ]);
  });

  it('keep URLs, intents, keys, edge swipes, stop and the app list inside the allowlist', async () => {
    const phone = await lease(NOTES, { ...allowing(NOTES, MESSAGES), permissions: TESTER });
    const send = {
      type: 'intent',
      action: 'android.intent.action.SEND',
      extras: { 'android.intent.extra.TEXT': 'Hello' },
    };
    expect((await phone.act({ ...send, observe: 'text' })).body.observation.tree).toContain('Hello');
    expect((await phone.act({ type: 'open_url', url: 'https://notes.example.com/?key=private' })).body.package).toBe(
      NOTES,
    );
    expect((await phone.trace()).at(-1).target).toBe('https://notes.example.com');
    for (const action of [
      { type: 'open_url', url: 'https://bank.example.com/' },
      { type: 'open_url', url: 'content://sms/inbox', package: NOTES },
      { type: 'intent', action: 'android.settings.SETTINGS' },
      { type: 'stop', package: BANK },
      { type: 'uninstall', package: BANK },
      { type: 'swipe', from: [500, 2399], to: [500, 1000] },
    ]) {
      expect(refusal(await phone.act(action)), action.type).toBe('403 app_not_allowed');
    }
    for (const key of ['app_switch', 'KEYCODE_NOTIFICATION', 64, 'paste', 'power', 999]) {
      expect(refusal(await phone.act({ type: 'key', key }))).toBe('403 key_not_allowed');
    }
    expect(new Set((await rows(phone, 5)).map((row) => row.split(' ').slice(1).join(' ')))).toEqual(
      new Set(['denied 0']),
    );
    expect((await phone.apps()).body.apps.map((app) => app.package).sort()).toEqual([MESSAGES, NOTES]);
  });

  it('need their own permissions to install, send intents and answer dialogs', async () => {
    const agent = await fabric.grant();
    const phone = await open(fabric, agent, { launch: COUNTER });
    const lacked = async (answer) => `${refusal(await answer)} ${(await answer).body.details.permission}`;
    expect(await lacked(upload(agent, buildApk(APP)))).toBe('403 permission_denied phone.install');
    const { id } = (await upload(agent.owner, buildApk(APP))).body;
    expect(await lacked(phone.act({ type: 'install', upload: id }))).toBe('403 permission_denied phone.install');
    expect(await lacked(phone.act({ type: 'intent', action: 'android.settings.SETTINGS' }))).toBe(
      '403 permission_denied phone.intent',
    );
    for (const call of [
      () => phone.act(tap('Request permission')),
      () => phone.observe(),
      () => phone.act(tap('Allow')),
      () => phone.act({ type: 'key', key: 'enter' }),
    ]) {
      expect(await lacked(call())).toBe('403 permission_denied phone.grant');
    }
    await phone.act(tap('to'));
    expect(JSON.stringify(await phone.trace())).not.toContain('take pictures');
    expect((await phone.act({ type: 'back' })).body.package).toBe(COUNTER);
  });
});

describe("a tester's job", () => {
  it('installs an APK, answers its dialog, signs in, hits a crash and gets its log', async () => {
    const agent = await fabric.grant({ ...allowing(APP), permissions: TESTER });
    const uploaded = await upload(agent, buildApk(APP, { paddingBytes: 2_500_000 }));
    expect([uploaded.status, uploaded.body.package]).toEqual([201, APP]);
    const phone = await open(fabric, agent);
    const dialog = await phone.batch(
      [
        { type: 'install', upload: uploaded.body.id },
        { type: 'launch', package: APP },
      ],
      { observe: 'text' },
    );
    expect(dialog.body.observation.tree).toContain('Allow');
    const signedIn = await phone.batch(
      [tap('Allow'), { type: 'type', target: { text: 'Password' }, text: 'hunter2', submit: true }],
      { observe: 'text' },
    );
    expect(signedIn.body.observation.tree).toContain('Welcome');
    const crash = await phone.act(tap('Crash'));
    expect([refusal(crash), crash.body.details.log]).toEqual([
      '422 app_crashed',
      expect.stringContaining('IllegalStateException'),
    ]);
    expect(
      (
        await phone.batch([
          { type: 'launch', package: APP },
          { type: 'uninstall', package: APP },
        ])
      ).status,
    ).toBe(200);
    expect((await phone.apps()).body.apps).toEqual([]);
  });

  it("installs only the owner's own uploads of allowed packages, within the size limit", async () => {
    const agent = await fabric.grant({ ...allowing(APP), permissions: TESTER });
    const phone = await open(fabric, agent);
    const install = async (holder, app: string) =>
      phone.act({ type: 'install', upload: (await upload(holder, buildApk(app))).body.id });
    expect(refusal(await install(agent.owner, BANK))).toBe('403 app_not_allowed');
    expect(refusal(await install(await fabric.owner(), APP))).toBe('403 forbidden');
    expect(refusal(await upload(agent, Buffer.from('not a zip')))).toBe('400 invalid_request');
    expect(refusal(await upload(agent, Buffer.alloc(5 << 20)))).toBe('413 too_large');
    async function* endless() {
      for (let megabytes = 0; megabytes < 6; megabytes++) yield Buffer.alloc(1 << 20);
    }
    const headers = { authorization: `Bearer ${agent.owner.jwt}` };
    const chunked = await fetch(`${fabric.url}/api/v1/phone/uploads`, {
      method: 'POST',
      headers,
      body: endless(),
      duplex: 'half',
    } as any);
    expect(chunked.status).toBe(413);
  });
});

describe('a phone takes one call at a time', () => {
  it('queues eight behind a wait, refuses the ninth, holds up no other phone, and a kill cuts the wait short', async () => {
    const [phone, other] = [await lease(COUNTER), await lease(COUNTER)];
    const waiting = phone.act({ type: 'wait', text: 'Never', timeout: 120_000 });
    await waitBegun(phone);
    const queued = Array.from({ length: 9 }, () => phone.act(tap('Increment')));
    const busy = await Promise.race(queued);
    expect([refusal(busy), busy.headers.get('retry-after')]).toEqual(['429 device_busy', '1']);
    expect((await other.act(tap('Increment'))).status).toBe(200);
    await admin(fabric, 'POST', `/phone/sessions/${phone.id}/kill`);
    expect((await waiting).body.details).toMatchObject({ end_reason: 'operator' });
    expect((await Promise.all(queued)).map(({ status }) => status).sort()).toEqual([...Array(8).fill(410), 429]);
    expect(await rows(phone)).toEqual(['wait error 1']);
  });

  it('runs a keyed call once, and refuses the key for another', async () => {
    const agent = await fabric.grant();
    const starts = await Promise.all([1, 2, 3].map(() => start(fabric, agent, { launch: COUNTER }, keyed('start'))));
    expect(new Set(starts.map(({ status, body }) => `${status} ${body.id}`)).size).toBe(1);
    const phone = await open(fabric, agent, { launch: COUNTER });
    const taps = await Promise.all([1, 2, 3].map(() => phone.act(tap('Increment'), keyed('one'))));
    expect(taps.map(({ body }) => body.seq)).toEqual([3, 3, 3]);
    expect(refusal(await phone.act(tap('Load'), keyed('one')))).toBe('409 idempotency_conflict');
    expect(await phone.text()).toContain('Count: 1');
    await phone.end();
    expect((await phone.act(tap('Increment'), keyed('one'))).body).toEqual(taps[0].body);
  });
});
