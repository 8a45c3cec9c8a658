import { once } from 'node:events';
import sharp from 'sharp';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { loadDumps } from '../../activities/devices/mock/dumps.js';
import { admin, open, refusal, start, tap } from '../support/agent.js';
import { buildApk } from '../support/apk.js';
import { runCli, spawnCli } from '../support/cli.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { type Enrolled, enrol, watch } from './pool.js';
import { BANK, COUNTER, choiceFor, describeAndroid, GALLERY, NOTES, PAIRS, SETTINGS } from './rig.js';
import { SERVER } from './simulator/state.js';

const SAMPLE = 'org.sample.shop';
const SCREENS = process.env.PHONE_TEST_SCREENS;
const PAGES_COMPARED = 4;
const type = (id: string, text: string) => ({ type: 'type', target: { text: id }, text });

describeAndroid('sessions on Android phones', (rig) => {
  let fabric: Fabric;
  const phones: Record<string, Enrolled> = {};
  beforeAll(async () => {
    fabric = await startFabric({
      devices: 1,
      env: { ANDROID_ADB_SERVER_PORT: String(rig.port), PHONE_MOCK_SCREENS: SCREENS ?? '' },
    });
    const dumps = SCREENS ? await loadDumps(SCREENS) : [];
    for (const { name, transport, profile } of PAIRS) {
      const sim = await rig.simulateFor(transport, { dumps, profile });
      phones[name] = await enrol(fabric, sim, { wipe_between_leases: true, transport: choiceFor(transport) });
      phones[transport] = phones[name];
    }
  });
  afterAll(() => fabric?.close());

  const mockIsFree = () => watch(fabric, 'mock-1').becomes('free');

  async function lease(phone: Enrolled, apps: string[], launch?: string, permissions = ['phone.use']) {
    await phone.becomes('free');
    const holder = await fabric.grant({ permissions, caveats: { phone_allowed_apps: apps } });
    const session = await open(fabric, holder, { device: phone.id, launch });
    onTestFinished(async () => void (await session.end()));
    return { ...session, holder };
  }

  describe.each(PAIRS)('on $name', ({ name, transport }) => {
    it('says in the pool which transport is in use, and why', async () => {
      expect(await phones[name].becomes('free')).toMatchObject({
        kind: 'android',
        transport,
        transport_reason: expect.stringMatching(
          { helper: /no root/, shell: /chosen/, uiautomator2: /ports are closed/ }[transport],
        ),
      });
    });

    it('writes a note, is refused the bank, and leaves nothing for the next owner', async () => {
      const session = await lease(phones[name], [NOTES], NOTES);
      const title = `it's "$5"; 50%sale`;
      const written = await session.batch([tap('New note'), type('Title', title), tap('Save')], { observe: 'json' });
      expect(written.status, JSON.stringify(written.body)).toBe(200);
      expect(JSON.stringify(written.body.observation)).toContain(JSON.stringify(title));
      const { screenshot } = (await session.observe('screenshot=true')).body;
      expect(await sharp(Buffer.from(screenshot.data, 'base64')).metadata()).toMatchObject({
        format: 'jpeg',
        height: 1024,
      });
      expect(refusal(await session.act({ type: 'launch', package: BANK }))).toBe('403 app_not_allowed');
      expect((await session.trace()).map((row) => row.outcome)).toEqual([...Array(7).fill('ok'), 'denied']);
      await session.end();

      const next = await lease(phones[name], ['*'], NOTES);
      expect(await next.text()).toContain('Nothing here yet');
    });

    it('scrolls and takes a picture under an allowlist, whatever strips the maker keeps on the screen', async () => {
      const session = await lease(phones[name], [SETTINGS], SETTINGS);
      const scrolled = await session.act({ type: 'scroll', direction: 'down', observe: 'text' });
      expect(scrolled.body.observation?.tree, JSON.stringify(scrolled.body)).not.toContain('Airplane mode');
      expect((await session.observe('screenshot=true')).body.screenshot).toBeDefined();
    });
  });

  it("does a tester's job: installs, answers the dialog, signs in, crashes and gets the log", async () => {
    const session = await lease(phones.helper, [SAMPLE], undefined, ['phone.use', 'phone.install', 'phone.grant']);
    const upload = await fabric.http('POST', '/phone/uploads', { ...session.holder, body: buildApk(SAMPLE) });
    const steps = [{ type: 'install', upload: upload.body.id }, { type: 'launch', package: SAMPLE }, tap('Allow')];
    const signedIn = await session.batch([...steps, type('Password', 'hunter2'), tap('Sign in')], {
      observe: 'text',
    });
    expect(signedIn.body.observation?.tree, JSON.stringify(signedIn.body)).toContain('Welcome');
    const crash = await session.act(tap('Crash'));
    expect(refusal(crash)).toBe('422 app_crashed');
    expect(crash.body.details.log).toContain('IllegalStateException');
    expect((await session.act({ type: 'launch', package: SAMPLE })).status).toBe(200);
  });

  it('gives outcome_unknown when the link drops in a tap, taps once, and goes on', async () => {
    const { sim } = phones.helper;
    const session = await lease(phones.helper, [COUNTER], COUNTER);
    sim.touches = [];
    sim.once(/^input tap/, () => sim.adbd.dropLink());
    const retry = { 'idempotency-key': 'one-tap' };
    expect(refusal(await session.act(tap('Increment'), retry))).toBe('502 outcome_unknown');
    await expect.poll(session.text).toContain('Count: 1');
    await phones.helper.becomes('leased');
    expect(refusal(await session.act(tap('Increment'), retry))).toBe('502 outcome_unknown');
    expect(sim.touches).toHaveLength(1);
    expect((await session.act({ ...tap('Increment'), observe: 'text' })).body.observation.tree).toContain('Count: 2');
  });

  it('never taps a key that covers the target, and charges nothing for a locked phone', async () => {
    const { sim } = phones.shell;
    const session = await lease(phones.shell, [NOTES], NOTES);
    await session.batch([tap('New note'), tap('Title')]);
    sim.touches = [];
    expect(refusal(await session.act(tap('Discard')))).toBe('422 element_covered');
    sim.lock = 'secure';
    expect(refusal(await session.act(tap('Save')))).toBe('503 device_locked');
    sim.lock = 'none';
    expect((await session.trace()).at(-1)).toMatchObject({ cost: 0 });
    expect(sim.touches).toEqual([]);
  });

  it('scales points to a display that has been rotated', async () => {
    const { sim } = phones.shell;
    const session = await lease(phones.shell, [COUNTER], COUNTER);
    sim.quirks.size = { width: 2400, height: 1080 };
    const answer = await session.act({ type: 'tap', target: { x: 100, y: 100, of: [1200, 540] } });
    sim.quirks = {};
    expect([answer.status, sim.touches.at(-1)?.at]).toEqual([200, { x: 200, y: 200 }]);
  });

  it.runIf(SCREENS)('shows real dumps as the mock phone shows them', async () => {
    const android = await lease(phones.shell, [GALLERY], GALLERY);
    phones.shell.sim.quirks.fullScreen = true;
    await mockIsFree();
    const mock = await open(fabric, android.holder, { device: 'mock', launch: GALLERY });
    onTestFinished(async () => void (await mock.end()));
    const turnPage = async (session: typeof mock) =>
      (await session.act({ type: 'key', key: 'page_down', observe: 'text' })).body.observation.tree;
    for (let page = 0; page < PAGES_COMPARED; page++) expect(await turnPage(android)).toBe(await turnPage(mock));
  });

  it('shares one fabric between mock and Android phones', async () => {
    await Promise.all([phones.shell.becomes('free'), mockIsFree()]);
    const holder = await fabric.grant();
    const sessions = [
      await open(fabric, holder, { device: 'mock', launch: COUNTER }),
      await open(fabric, holder, { device: phones.shell.id, launch: COUNTER }),
    ];
    await sessions[1].act(tap('Increment'));
    expect((await Promise.all(sessions.map((it) => it.text()))).map((text) => text.match(/Count: \d/)?.[0])).toEqual([
      'Count: 0',
      'Count: 1',
    ]);
    expect((await admin(fabric, 'GET', '/phone/pool')).body.backend).toBe('mixed');
    for (const session of sessions) await session.end();
  });

  it('leases no phone that is offline, and has it back by itself', async () => {
    const phone = phones.shell;
    await phone.becomes('free');
    await phone.sim.adbd.unplug();
    expect((await phone.becomes('offline')).reason).toContain('offline');
    expect(refusal(await start(fabric, await fabric.grant(), { device: phone.id }))).toBe('503 device_offline');
    await phone.sim.adbd.plugIn();
    expect(await (await lease(phone, [NOTES], NOTES)).text()).toContain('New note');
  });

  it('quarantines a phone that cannot be cleaned, until it is cleaned again', async () => {
    const phone = phones.shell;
    const session = await lease(phone, ['*']);
    phone.sim.accounts.push({ name: 'pat@example.org', type: 'com.google' });
    await session.end();
    expect((await phone.becomes('quarantined')).reason).toContain('an account (com.google)');
    expect(refusal(await start(fabric, await fabric.grant(), { device: phone.id }))).toBe('429 pool_full');
    phone.sim.accounts = [];
    expect((await admin(fabric, 'POST', `/phone/devices/${phone.id}/reclean`)).status).toBe(200);
    await phone.becomes('free');
  });

  it('quarantines another phone at an enrolled serial, and takes it once it is removed and added', async () => {
    const sim = await rig.simulate({ root: 'none' });
    const phone = await enrol(fabric, sim);
    await phone.becomes('free');
    sim.settings.set('secure/android_id', 'f00d');
    sim.files.set('/sdcard/photo.jpg', '');
    const refused = await start(fabric, await fabric.grant(), { device: phone.id });
    expect(JSON.stringify(refused.body)).toContain('not the phone that was enrolled');
    expect((await phone.becomes('quarantined')).reason).toContain('not the phone that was enrolled');
    await admin(fabric, 'DELETE', `/phone/devices/${phone.id}`);
    await expect.poll(() => fabric.db.query('SELECT FROM devices WHERE id = $1', [phone.id])).toHaveLength(0);
    expect(sim.files.size).toBe(1);
    await (await enrol(fabric, sim)).becomes('free');
    expect(sim.files.size).toBe(0);
  });

  it('keeps a dedicated phone for its owner, gives it back as it was, and never touches one that is only attached', async () => {
    const [sim, attached, owner] = [
      await rig.simulate({ root: 'none' }),
      await rig.simulate({ root: 'none' }),
      await fabric.owner(),
    ];
    await rig.connect(attached);
    sim.files.set('/sdcard/photo.jpg', '');
    const asItWas = [[...sim.packages], new Map(sim.settings)];
    const phone = await enrol(fabric, sim, { dedicated_to: owner.id });
    const persistent = { state: 'persistent', device: phone.id, launch: COUNTER };
    const grant = { permissions: ['phone.use', 'phone.persist'], caveats: { phone_allowed_apps: [COUNTER] } };
    for (const count of [1, 2]) {
      await phone.becomes('free');
      expect(refusal(await start(fabric, await fabric.grant(grant), persistent))).toBe('403 forbidden');
      const session = await open(fabric, await fabric.grant({ ...grant, owner }), persistent);
      await session.act(tap('Increment'));
      expect(await session.text()).toContain(`Count: ${count}`);
      await session.end();
    }
    await phone.becomes('free');
    await admin(fabric, 'DELETE', `/phone/devices/${phone.id}`);
    await expect.poll(() => fabric.db.query('SELECT FROM devices WHERE id = $1', [phone.id])).toHaveLength(0);
    expect(sim.ran('cmd package install')).toHaveLength(2);
    expect([[...sim.packages], sim.settings]).toEqual(asItWas);
    expect([sim.ran('pm clear'), [...sim.files.keys()], attached.services]).toEqual([[], ['/sdcard/photo.jpg'], []]);
  });

  it('takes its apps off a phone that is removed in the middle of a lease, and then forgets it', async () => {
    const phone = await enrol(fabric, await rig.simulateFor('uiautomator2'));
    await lease(phone, [NOTES], NOTES);
    await admin(fabric, 'DELETE', `/phone/devices/${phone.id}`);
    await expect.poll(() => fabric.db.query('SELECT FROM devices WHERE id = $1', [phone.id])).toHaveLength(0);
    const { packages, suspended, resident } = phone.sim;
    expect([packages.has(SERVER), suspended.size, resident.status]).toEqual([false, 0, 'stopped']);
  });

  it('tries the driver with `doctor`, but not on a phone that a session holds', async () => {
    const phone = phones.uiautomator2;
    const doctor = async () => {
      const { code, stdout } = await runCli(['doctor', '--device', phone.sim.serial, '--app', COUNTER, '--json'], {
        env: fabric.env,
      });
      return { code, checks: Object.fromEntries(JSON.parse(stdout).checks.map((it) => [it.name, it])) };
    };
    await phone.becomes('free');
    const starts = phone.sim.resident.starts;
    const passed = { outcome: 'ok' };
    expect(await doctor()).toMatchObject({
      code: 0,
      checks: { PostgreSQL: passed, Temporal: passed, probe: { detail: 'uiautomator2' }, read: passed },
    });
    expect([phone.sim.resident.starts, phone.sim.resident.status]).toEqual([starts, 'running']);

    const session = await lease(phone, [NOTES], NOTES);
    expect(await doctor()).toMatchObject({ code: 1, checks: { 'phone is idle': { outcome: 'failed' } } });
    expect(await session.text()).toContain('New note');
  });

  it('goes on with a session, and undoes its suspensions, after its worker is killed', async () => {
    const onHost = { PHONE_HOST: 'rack-2', PHONE_MOCK_DEVICES: '0' };
    const worker = spawnCli(['worker'], { ...fabric.env, ...onHost });
    onTestFinished(() => void worker.kill('SIGKILL'));
    const sim = await rig.simulateFor('uiautomator2');
    const phone = await enrol(fabric, sim, { wipe_between_leases: true, host: onHost.PHONE_HOST });
    const session = await lease(phone, [COUNTER], COUNTER);
    await session.act(tap('Increment'));
    expect(sim.suspended).toContain(BANK);

    worker.kill('SIGKILL');
    await once(worker, 'exit');
    await expect.poll(() => sim.resident.status).toBe('orphaned');
    await fabric.startWorker(onHost);
    await expect.poll(session.text, { timeout: 40_000 }).toContain('Count: 1');
    expect(sim.suspended).toContain(BANK);
    await session.end();
    await phone.becomes('free');
    expect(sim.suspended.size).toBe(0);
  });
});
