import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { hideText } from '../../activities/devices/android/device-report.js';
import { cleaningChecks } from '../../activities/devices/android/diagnosis.js';
import { runChecks } from '../../activities/devices/checks.js';
import { runConformance } from '../../activities/devices/conformance.js';
import { initialState } from '../../activities/devices/mock/machine.js';
import type { TransportName } from '../../activities/devices/phone.js';
import { confine } from '../../core/confine.js';
import { buildApk } from '../support/apk.js';
import { runCli } from '../support/cli.js';
import { emptyDatabase } from '../support/servers.js';
import { testDevice } from './device/suite.js';
import { BANK, describeAndroid, NOTES, rect, SETTINGS, SYSTEM_UI, untilOnline } from './rig.js';
import { freePort } from './simulator/adb.js';
import { SimulatedPhone } from './simulator/index.js';

async function doctor(env: Record<string, string>, ...args: string[]) {
  return runCli(['doctor', ...args], { env: { ANDROID_ADB_SERVER_PORT: String(await freePort()), ...env } });
}

describe('doctor', () => {
  it("keeps a screen's text out of its report, in either kind of quotes", () => {
    const xml = `<hierarchy><node text='Pay "Pat"\nclass="Sam"' content-desc="Pat's" window-title="Pat" checked="true"/></hierarchy>`;
    expect(hideText(xml)).toBe(
      '<hierarchy><node text="hidden" content-desc="hidden" window-title="hidden" checked="true"/></hierarchy>',
    );
  });

  it('passes with no fabric and no adb, unless a phone is named', async () => {
    const bare = { PATH: '', ANDROID_HOME: '', ANDROID_SDK_ROOT: '' };
    const [alone, named] = await Promise.all([doctor(bare), doctor(bare, '--device', 'emulator-5554')]);
    expect(alone).toMatchObject({ code: 0, stderr: '' });
    expect(alone.stdout).toMatch(/^Node +ok.*^settings +skipped.*no fabric found.*^adb +skipped/ms);
    expect(named).toMatchObject({ code: 1, stdout: expect.stringMatching(/^adb +FAILED.*adb was not found/m) });
  });

  it('names a wrong setting, a schema that is behind and a Temporal that is down', async () => {
    const env = { DATABASE_URL: await emptyDatabase(), TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
    const [unset, down] = await Promise.all([doctor(env), doctor({ ...env, PHONE_FABRIC_SECRET: 's'.repeat(32) })]);
    expect(unset).toMatchObject({ code: 1, stdout: expect.stringMatching(/^settings +FAILED.*PHONE_FABRIC_SECRET/m) });
    expect(down.stdout).toMatch(/^PostgreSQL +FAILED.*phone-fabric migrate.*^Temporal +FAILED.*^2 checks failed/ms);
    expect(down.code).toBe(1);
  });
});

describeAndroid('doctor --device', (rig) => {
  const examine = (serial: string, ...args: string[]) =>
    doctor({ ANDROID_ADB_SERVER_PORT: String(rig.port) }, '--device', serial, ...args);

  /** The windows of a phone that stands still as a report describes it, and what a cleaning makes of it. */
  async function replay(file: string) {
    const sim = await SimulatedPhone.replay(JSON.parse(readFileSync(file, 'utf8')));
    onTestFinished(() => sim.close());
    const phone = rig.enrol(sim, { transport: 'helper' })();
    await untilOnline(phone);
    return { screen: await phone.read(), checks: await runChecks(cleaningChecks(phone)) };
  }

  it('times each check, changes nothing even on a rooted phone, and saves a report that can be replayed', async () => {
    const sim = await rig.simulate({ profile: 'samsung', root: 'su', settingsPackage: 'com.android.settings' });
    sim.accounts = [{ name: 'pat@example.org', type: 'com.google' }];
    sim.clipboard = 'kept';
    const letter = { title: 'Dear Pat,\nthe results', package: NOTES, type: 'APPLICATION', hidden: true };
    sim.extraWindows = [{ ...letter, bounds: rect(0, 0, 9, 9) }];
    sim.quirks.clearing = 'forbidden';
    const stateOf = () => [[...sim.packages], [...sim.settings], sim.firewall.size, sim.files.size, sim.clipboard];
    const before = stateOf();
    const file = join(rig.home, 'report.json');
    const { code, stdout, stderr } = await examine(sim.serial, '--report', file);
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(
      /^probe +ok +\d+ ms +shell.*^read +ok +\d+ ms +1080×2400.*^confinement +ok.*^scroll +ok.*the list moved/ms,
    );
    expect(stdout).toMatch(/^cleaning: inventory +ok.*^cleaning: app data +warning.*^report +ok.*^No check failed/ms);
    expect(stateOf()).toEqual(before);
    expect(sim.machine.apps.map(({ data }) => data)).toEqual(initialState().apps.map(({ data }) => data));
    expect([...sim.ran('am force-stop'), ...sim.ran('input tap'), ...sim.ran('input text')]).toEqual([]);

    expect(readFileSync(file, 'utf8')).not.toMatch(/pat@|sam@|Secure Folder|Dear Pat|the results|Battery|Storage/);
    const { screen, checks } = await replay(file);
    expect(screen.windows.map(({ kind, package: app, root }) => [kind, app, root !== null])).toEqual([
      ['app', 'com.android.settings', true],
      ['system_bar', SYSTEM_UI, false],
      ['system_bar', SYSTEM_UI, false],
      ['system_bar', 'com.samsung.android.app.cocktailbarservice', false],
    ]);
    expect(checks.filter(({ outcome }) => outcome !== 'ok')).toMatchObject([
      { detail: expect.stringContaining('com.google') },
    ]);
  });

  it.runIf(process.env.PHONE_TEST_REPORT)('reads the phone in the report that PHONE_TEST_REPORT names', async () => {
    const { screen, checks } = await replay(process.env.PHONE_TEST_REPORT as string);
    const app = screen.foreground.package as string;
    const { layout, withheld } = confine(screen, { phone_allowed_apps: [app], phone_ttl_seconds: 0 });
    expect([withheld, layout.windows.some(({ root }) => root?.package === app)]).toEqual([false, true]);
    expect(checks[0]).toMatchObject({ name: 'cleaning: inventory', outcome: 'ok' });
  });

  it('names an overlay that would block screenshots under an allowlist', async () => {
    const { sim, phone, user } = await rig.phone('helper');
    sim.extraWindows = [
      { title: 'Bubble', package: NOTES, type: 'APPLICATION_OVERLAY', bounds: rect(0, 200, 150, 350) },
    ];
    const results = await runConformance(phone, { app: SETTINGS, fence: user.fence });
    expect(results.find(({ outcome }) => outcome === 'failed')).toMatchObject({
      name: 'confinement',
      detail: expect.stringContaining(NOTES),
    });
  });

  it('is part of the suite for a real phone, which passes here, and fails where a wipe does nothing', async () => {
    const sim = await rig.simulate({ profile: 'vivo' });
    const apk = join(rig.home, 'shop.apk');
    writeFileSync(apk, buildApk('org.sample.shop'));
    const unmet = async (transport: TransportName) => {
      const options = { adbServerPort: rig.port, serial: sim.serial, app: SETTINGS, typingApp: BANK, apk };
      return (await testDevice(options, transport)).filter(({ outcome }) => outcome !== 'ok').map(({ name }) => name);
    };
    expect(await unmet('helper')).toEqual(['stale fence']);
    sim.quirks.ignored = ['pm suspend', 'settings delete global'];
    expect(await unmet('shell')).toEqual(['stale fence', 'allowlist', 'wipe']);
  });

  it('fails on a phone whose screen cannot be read, and on one that is not there', async () => {
    const sim = await rig.simulate();
    sim.quirks.dumps = Array(9).fill('idle');
    const [busy, absent] = await Promise.all([examine(sim.serial, '--app', SETTINGS), examine('R58M0000')]);
    expect(busy).toMatchObject({ code: 1, stdout: expect.stringMatching(/^read +FAILED.*could not get idle state/m) });
    expect(absent).toMatchObject({ code: 1, stdout: expect.stringMatching(/^probe +FAILED.*does not list/m) });
  });
});
