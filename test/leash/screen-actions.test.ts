import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sharp from 'sharp';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { enrol } from '../android/pool.js';
import { describeAndroid } from '../android/rig.js';
import { hierarchy, node, page } from '../screen/dumps.js';
import { BANK, COUNTER, NOTES, open, refusal, SETTINGS, tap } from '../support/agent.js';
import { runCli } from '../support/cli.js';
import { type Fabric, startFabric } from '../support/fabric.js';

const GALLERY = 'com.example.gallery';
const dialog = (message: string) =>
  page(
    node('TextView', [100, 800, 900, 900], { text: message }),
    node('Button', [600, 1000, 900, 1100], { text: 'OK', clickable: true }),
  );

describeAndroid('actions on the screen', (rig) => {
  let fabric: Fabric;
  let android: Awaited<ReturnType<typeof enrol>>;
  const folder = mkdtempSync(join(tmpdir(), 'screens-'));
  beforeAll(async () => {
    const dumps = [dialog('Keep this photo?'), dialog('Erase every photo?'), hierarchy()];
    for (const [index, xml] of dumps.entries()) writeFileSync(join(folder, `${index}.xml`), xml);
    fabric = await startFabric({ env: { ANDROID_ADB_SERVER_PORT: String(rig.port), PHONE_MOCK_SCREENS: folder } });
    android = await enrol(fabric, await rig.simulateFor('helper'), { wipe_between_leases: true });
  });
  afterAll(async () => {
    await fabric?.close();
    rmSync(folder, { recursive: true });
  });

  async function lease(launch: string, apps = [launch], device = 'mock') {
    const holder = await fabric.grant({ caveats: { phone_allowed_apps: apps } });
    const phone = await open(fabric, holder, { launch, device });
    onTestFinished(async () => void (await phone.end()));
    const steps = async () => (await phone.trace()).slice(2).map((it) => `${it.type} ${it.outcome}`);
    return { ...phone, holder, steps };
  }

  it.each(['mock', 'android'])('sets, collects, taps twice and hides the keyboard on the %s', async (kind) => {
    if (kind === 'android') await android.becomes('free');
    const phone = await lease(SETTINGS, [SETTINGS, COUNTER, NOTES], kind);
    const set = (target: string, value: unknown) => ({ type: 'set', target, value });
    const { body } = await phone.batch([
      set('Dark theme', true),
      set('Dark theme', true),
      { type: 'look' },
      { type: 'scroll', direction: 'up' },
      tap('Sound & vibration'),
      set('Media volume', 0.25),
      { type: 'look' },
      { type: 'back' },
      { type: 'scroll', direction: 'down', target: 'Bluetooth', collect: true },
    ]);
    expect(body, JSON.stringify(body)).toMatchObject({ ok: true });
    const [, , switched, still, , , slid, , collected] = body.results;
    expect(switched.tree).toMatch(/Dark theme \[switch checked\]/);
    expect(still.moved).toBe(false);
    expect(slid.tree).toContain('Level: 25%');
    expect(collected).toMatchObject({ moved: true, complete: true });
    const { rows } = collected;
    expect([rows.length, new Set(rows).size, rows[0], rows.at(-1)]).toEqual([
      28,
      28,
      'Network & internet',
      'About phone',
    ]);
    const swipes = (await phone.steps()).filter((it) => it === 'scroll ok').length;
    // The launch, a set that tapped, a tap, a drag and back. The second set only looked.
    expect((await phone.read()).actions_used).toBe(5 + swipes);

    const rest = await phone.batch([
      { type: 'launch', package: COUNTER },
      { type: 'double_tap', target: 'increment' },
      { type: 'wait', timeout: 20 },
      { type: 'look' },
      { type: 'launch', package: NOTES },
      tap('New note'),
      { type: 'type', target: 'Title', text: 'a' },
      { type: 'hide_keyboard' },
      { type: 'hide_keyboard' },
      { type: 'look' },
    ]);
    expect(rest.body.results?.[3].tree, JSON.stringify(rest.body)).toContain('Count: 2');
    expect(rest.body.results[9].tree).toMatch(/"a"/);
    expect(rest.body.results[9].tree).not.toContain('keyboard open');
    expect(await phone.steps()).toEqual(
      expect.arrayContaining(['set ok', 'double_tap ok', 'hide_keyboard ok', 'look ok']),
    );
  });

  it('refuses a value that the control cannot take', async () => {
    const phone = await lease(SETTINGS);
    expect(refusal(await phone.act({ type: 'set', target: 'Bluetooth', value: 0.5 }))).toMatch(/not_editable/);
    expect(refusal(await phone.act({ type: 'set', target: 'Battery', value: true }))).toMatch(/not_editable/);
    expect(refusal(await phone.act({ type: 'set', target: 'Bluetooth', value: 2 }))).toBe('400 invalid_request');
  });

  it("keeps a batch's refs good across its looks and waits, and only until the next look", async () => {
    const phone = await lease(COUNTER);
    const increment = { type: 'tap', target: Number(/(\d+) Increment/.exec(await phone.text())?.[1]) };
    const steps = [increment, { type: 'look' }, { type: 'wait', timeout: 1 }, increment];
    expect((await phone.batch(steps, { observe: 'text' })).body.observation.tree).toContain('Count: 2');
    expect(refusal(await phone.act(increment))).toBe('404 ElementNotFound');
  });

  it('stops a batch at a ref whose question has changed, and takes a missing tree for no proof', async () => {
    const phone = await lease(GALLERY);
    const ok = { type: 'tap', target: Number(/(\d+) OK/.exec(await phone.text())?.[1]) };
    const next = { type: 'key', key: 'page_down' };
    const stopped = await phone.batch([ok, next, ok]);
    expect([refusal(stopped), stopped.body.details.results.length]).toEqual(['404 ElementNotFound', 2]);
    await phone.act(next);
    expect((await phone.observe()).body.error).toBe('device_error');
    expect((await phone.act({ type: 'wait', text: 'OK', gone: true, timeout: 60 })).body.error).toBe('device_error');
  });

  it('launches an app by its name, and tells nothing of apps outside the lease', async () => {
    const phone = await lease(COUNTER, [COUNTER, NOTES]);
    expect((await phone.act({ type: 'launch', package: 'notes' })).body).toMatchObject({ package: NOTES });
    expect((await phone.trace()).at(-1)).toMatchObject({ type: 'launch', target: NOTES });
    for (const name of ['Bank', 'Nothing', BANK])
      expect(refusal(await phone.act({ type: 'launch', package: name }))).toBe('403 app_not_allowed');
  });

  it('takes a swipe from the status bar only where the system is allowed', async () => {
    const pull = { type: 'swipe', from: [540, 5], to: [540, 1200] };
    expect((await (await lease(COUNTER, ['*'])).act(pull)).status).toBe(200);
    expect((await (await lease(COUNTER)).act(pull)).body.error).toBe('element_covered');
  });

  it('draws the refs on a screenshot', async () => {
    const phone = await lease(COUNTER);
    const markedPixels = async (query: string) => {
      const { data } = (await phone.observe(query)).body.screenshot;
      const pixels = await sharp(Buffer.from(data, 'base64')).raw().toBuffer();
      return pixels.filter((red, at) => at % 3 === 0 && red > 170 && pixels[at + 1] < 50).length;
    };
    expect(await markedPixels('screenshot=true')).toBe(0);
    expect(await markedPixels('marks=true')).toBeGreaterThan(500);
  });

  it('sets and collects from the command line', async () => {
    const { id, holder } = await lease(SETTINGS);
    const env = { PHONE_FABRIC_URL: fabric.url, PHONE_FABRIC_JWT: holder.jwt, PHONE_FABRIC_TOKEN: holder.token };
    const act = async (...args: string[]) => (await runCli(['sessions', 'act', id, ...args], { env })).stdout;
    expect(await act('set', 'Bluetooth', '--value', 'false')).toContain('Bluetooth [switch unchecked]');
    expect(await act('scroll', 'up', '--collect', '--no-look')).toContain('Nothing moved.\nNetwork & internet\n');
  });
});
