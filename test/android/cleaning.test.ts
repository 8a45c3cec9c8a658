import { describe, expect, it } from 'vitest';
import { sh } from '../../activities/devices/android/script.js';
import { initialState } from '../../activities/devices/mock/machine.js';
import { buildApk } from '../support/apk.js';
import { PhoneUser } from '../support/phone-user.js';
import { BANK, COUNTER, describeAndroid, MESSAGES, NOTES, SETTINGS, SYSTEM_UI, untilOnline } from './rig.js';
import type { SimulatedPhone } from './simulator/index.js';
import { installedAt, SERVER, SNAPSHOT_HELPER } from './simulator/state.js';

const SAMPLE = 'org.sample.shop';
const INSTALLER = 'com.google.android.packageinstaller';
const WIPE = { wipe: true };

describeAndroid('an Android phone between leases', (rig) => {
  /** Enrolled, cleaned once, and then used. */
  async function used(apiLevel = 34) {
    const made = await rig.phone('shell', { apiLevel });
    const { sim, user } = made;
    await user.end(WIPE);
    await user.launch(COUNTER);
    await user.tap('Increment');
    await user.install(SAMPLE);
    sim.recents.set(1, INSTALLER).set(2, 'com.android.certinstaller');
    sim.packages.set(INSTALLER, { path: '/system/app/Installer.apk', sha256: '', system: true });
    sim.closedTasks.add(INSTALLER);
    sim.clipboard = 'a password';
    sim.accounts.push({ name: 'pat@example.org', type: SAMPLE });
    sim.files.set('/sdcard/DCIM/photo.jpg', '').set('/storage/1A2B-3C4D/statement.pdf', '');
    sim.storeRows.set('sms', 2).set('com.android.contacts', 1);
    sim.write('Shop', 'signed in as pat');
    return made;
  }

  it.each([28, 30, 34])("loses all that a lease left on API %i, and keeps the operator's apps", async (apiLevel) => {
    const { sim, user } = await used(apiLevel);
    expect(sim.recents.size).toBe(3);
    await user.end(WIPE);
    expect(sim.machine).toEqual(initialState());
    expect([sim.clipboard, sim.accounts, sim.log, sim.files.size, sim.recents.size]).toEqual(['', [], [], 0, 0]);
    expect([sim.storeRows.size, sim.shellMayWriteSms]).toEqual([0, false]);
    expect(sim.settings.get('secure/immersive_mode_confirmations')).toBe('confirmed');
  });

  it("is not held up by a closed dialog of the system's, and never clears the system's data", async () => {
    const { sim, user } = await rig.phone('shell', { apiLevel: 29 });
    sim.recents.set(1, 'android').set(2, SYSTEM_UI);
    sim.closedTasks.add('android').add(SYSTEM_UI);
    await user.end(WIPE);
    expect([...sim.ran('pm clear android'), ...sim.ran(`pm clear ${SYSTEM_UI}`)]).toEqual([]);
  });

  it('neither wipes nor leases another phone that answers at its serial', async () => {
    const { sim, phone, user, open } = await rig.phone('shell');
    await user.end(WIPE);
    const enrolled = new Map(sim.settings);
    sim.settings.set('secure/android_id', 'f00d');
    sim.commands = [];
    const why = expect.stringContaining('not the phone that was enrolled');
    for (const driver of [phone, open()]) {
      expect(await driver.probe()).toEqual({ online: true, transportReason: why });
      await expect(driver.endLease(WIPE, user.fence())).rejects.toMatchObject({ code: 'device_error', message: why });
      await expect(driver.read()).rejects.toMatchObject({ message: why });
      await expect(driver.beginLease([NOTES], user.fence())).rejects.toMatchObject({ message: why });
    }
    expect([...sim.ran('pm'), ...sim.ran('find'), ...sim.ran('settings put'), ...sim.ran('input')]).toEqual([]);
    sim.settings = enrolled;
    await untilOnline(phone);
  });

  it('fails cleaning, naming each thing that is still there, and passes once it has gone', async () => {
    const { sim, user } = await used();
    sim.quirks.ignored = [
      'pm uninstall',
      `pm clear ${COUNTER}`,
      'am stack',
      'content delete',
      'service call clipboard 3',
      'find /sdcard/ /storage/1A2B-3C4D/ -mindepth',
    ];
    const { code, message } = await user.end(WIPE).catch((error) => error);
    expect(code).toBe('device_error');
    for (const fault of [
      `${SAMPLE} could not be`,
      `${COUNTER} kept its data`,
      'recent tasks',
      'content://sms still has rows',
      'storage',
      'clipboard',
      'an account',
    ]) {
      expect(message).toContain(fault);
    }
    expect(message).not.toContain('pat@');
    sim.quirks = {};
    await user.end(WIPE);
  });

  it('fails cleaning when it cannot see whether it worked, or a lease has locked the phone', async () => {
    const { sim, user } = await rig.phone('shell');
    for (const silent of ['dumpsys account', 'service call', 'dumpsys activity recents', 'pm list', 'content query']) {
      sim.quirks.ignored = [silent];
      await expect(user.end(WIPE), silent).rejects.toMatchObject({ code: 'device_error' });
    }
    Object.assign(sim, { quirks: {}, lock: 'secure' });
    await expect(user.end(WIPE)).rejects.toMatchObject({ code: 'device_locked' });
  });

  it("does not pass on a phone whose operator's app was removed or replaced, until that is put right", async () => {
    const { sim, user, open } = await rig.phone('shell');
    await user.install(SAMPLE);
    await user.end(WIPE);
    await user.install(SAMPLE, buildApk(SAMPLE, { paddingBytes: 10 }));
    await user.install(SETTINGS);
    await user.perform({ type: 'uninstall', package: BANK });
    const other = new PhoneUser(open());
    await expect(other.end(WIPE)).rejects.toThrow(
      `${BANK} was uninstalled; ${SETTINGS} was replaced; ${SAMPLE} was replaced`,
    );

    await user.install(SAMPLE);
    const from = (installer: string, name: string) => ({ ...installedAt(name, '1'.repeat(64)), installer });
    sim.packages.set(BANK, from('com.android.vending', BANK));
    sim.packages.set(SETTINGS, from('com.sec.android.app.samsungapps', SETTINGS));
    await other.end(WIPE);
  });

  it('erases nothing on a phone that it could not finish cleaning, and says why', async () => {
    const { sim, user, open } = await rig.phone('shell', { profile: 'samsung' });
    sim.accounts = [{ name: 'pat@example.org', type: 'com.google' }];
    sim.files.set('/sdcard/DCIM/photo.jpg', '').set('/sdcard/Android/data/org.maker.service/log', '');
    sim.storeRows.set('com.android.contacts', 3);
    await user.launch(COUNTER);
    await user.tap('Increment');
    sim.quirks = { clearing: 'forbidden', closedStores: ['sms'] };
    await expect(user.end(WIPE)).rejects.toThrow(
      /nothing was erased: an account.*permission monitoring.*sms cannot be checked/,
    );
    sim.quirks = { outputs: { 'pm list packages -f -i --user 0': { status: 255, text: 'Error: Shell may not' } } };
    await expect(user.end(WIPE)).rejects.toThrow('Error: Shell may not');
    expect([sim.files.size, (await open.state.load()).baseline]).toEqual([2, undefined]);
    expect(await user.texts()).toContain('Count: 1');

    // The account in its Secure Folder is no obstacle, and neither is what the system's services write.
    Object.assign(sim, { accounts: [], quirks: {} });
    await user.end(WIPE);
    expect([sim.files.size, sim.storeRows.size]).toEqual([1, 0]);
  });

  it('fails cleaning, and does not put it off for ever, when a command hangs', async () => {
    const { sim, phone, user } = await rig.phone('shell');
    sim.quirks.clearing = 'hangs';
    await expect(user.end(WIPE)).rejects.toMatchObject({
      code: 'device_error',
      message: expect.stringContaining('hung'),
    });
    expect(sim.ran('pm clear').filter((command) => command.includes('60'))).toHaveLength(1);
    const neverEnds = (await phone.recognise()).adb.askSlow([sh`while :; do sleep 1; done`], 20, 'Erasing');
    await expect(neverEnds).rejects.toMatchObject({
      code: 'device_error',
      message: expect.stringContaining('Erasing'),
    });
  });

  describe('after a lease that could use Settings', () => {
    const systemOf = ({ settings, users, networks, disabled }: SimulatedPhone) =>
      structuredClone({ settings, users, networks, disabled });

    it('has its settings, users, networks and apps put back, from before the first lease of a kept phone', async () => {
      const { sim, phone, user } = await rig.phone('shell', { profile: 'vivo' });
      sim.settings.set('secure/greeting', 'two\nlines');
      await user.end(WIPE);
      const before = systemOf(sim);
      await phone.beginLease([SETTINGS], user.fence());
      sim.settings.set('global/private_dns_specifier', 'dns.example.org').set('secure/greeting', 'x');
      sim.settings.set('global/wifi_on', '0').set('system/screen_off_timeout', '15000');
      sim.users.set(10, 'Guest');
      sim.networks.set(4, 'A cafe');
      sim.disabled.add(BANK);
      await user.end({ wipe: false });
      await user.begin();
      await user.end(WIPE);
      expect(systemOf(sim)).toEqual(before);
      expect([sim.ran('svc wifi enable').length, sim.ran(`pm clear ${BANK}`).length]).toEqual([1, 2]);
    });

    it('is not passed on while something cannot be put back', async () => {
      const { sim, user } = await rig.phone('shell', { apiLevel: 29 });
      await user.begin();
      sim.networks = new Map([[1, 'A cafe']]);
      sim.users.set(10, 'Guest');
      sim.properties.set('persist.sys.locale', 'fi-FI');
      sim.settings.set('global/http_proxy', 'proxy.example.org:80').set('global/kept_by_android', '1');
      sim.quirks.ignored = ['pm remove-user', 'settings delete global'];
      const { message } = await user.end(WIPE).catch((error) => error);
      expect(message).toMatch(
        /user 10 must.*must be forgotten.*"Rack 2" must be added.*language.*http_proxy could not/,
      );
      expect(message).not.toMatch(/kept_by_android|cafe/);
      Object.assign(sim, { quirks: {}, networks: new Map([[2, 'Rack 2']]) });
      sim.properties.delete('persist.sys.locale');
      await user.end(WIPE);
    });
  });

  it('stays awake and without the stylus tutorial for a lease, and any worker puts that back', async () => {
    const { sim, user, open } = await rig.phone('shell', {}, { wipe: false });
    const before = new Map(sim.settings);
    for (const _lease of [1, 2]) await user.begin();
    expect(Object.fromEntries(sim.settings)).toMatchObject({
      'system/screen_off_timeout': '2147483647',
      'global/stay_on_while_plugged_in': '15',
      'secure/stylus_handwriting_enabled': '0',
    });
    sim.quirks.ignored = ['settings put system'];
    await expect(user.end({ wipe: false })).rejects.toThrow('screen_off_timeout');
    sim.quirks = {};
    await new PhoneUser(open()).end({ wipe: false });
    expect(sim.settings).toEqual(before);
  });

  it('honours the state that version 0.1.0 stored, and starts a phone on which that left Settings suspended', async () => {
    const sim = await rig.simulate({ root: 'none', settingsPackage: 'com.android.settings' });
    const baseline = Object.fromEntries(
      [...sim.packages].map(([name, { path, sha256, system }]) => [
        sim.renamed(name),
        system ? null : { path, sha256 },
      ]),
    );
    const open = rig.enrol(sim);
    const androidId = sim.settings.get('secure/android_id');
    await open.state.save({
      androidId,
      baseline,
      suspended: ['com.android.settings', BANK],
      leasedAt: 1,
      crashReportedAt: {},
    });
    sim.suspended = new Set([SETTINGS, BANK]);
    sim.packages.set(SAMPLE, installedAt(SAMPLE, ''));
    sim.apply({ type: 'install', apk: { package: SAMPLE } });
    sim.reboot();
    const phone = open();
    expect(await untilOnline(phone)).toMatchObject({ transport: 'helper' });
    await new PhoneUser(phone).end(WIPE);
    expect([sim.suspended.size, sim.packages.has(SAMPLE), sim.packages.has(SNAPSHOT_HELPER)]).toEqual([0, false, true]);
  });

  it('puts cleaning off, and does not fail it, when the link drops', async () => {
    const { sim, user } = await rig.phone('shell');
    sim.once(/^pm clear com/, () => sim.adbd.dropLink());
    await expect(user.end(WIPE)).rejects.toMatchObject({ code: 'device_offline' });
  });

  it("removes a built-in app's account with root, by one restart, and fails if it comes back", async () => {
    const { sim, user } = await rig.phone('uiautomator2');
    const account = { name: 'pat@example.org', type: 'com.google' };
    const restart = async () => {
      sim.accounts = [account];
      for (const _attempt of [1, 2]) await expect(user.end(WIPE)).rejects.toMatchObject({ code: 'device_offline' });
      sim.properties.set('sys.boot_completed', '1');
    };
    await restart();
    await user.end(WIPE);
    expect([sim.accounts, sim.ran('su 0 start').length]).toEqual([[], 1]);
    expect(await user.texts()).toContain('Notes');
    expect(sim.firewall.size).toBe(8);

    await restart();
    sim.accounts = [account];
    await expect(user.end(WIPE)).rejects.toThrow('an account (com.google) must be removed');
  });

  it('keeps the resident server through a cleaning', async () => {
    const { sim, user } = await rig.phone('uiautomator2');
    await user.end(WIPE);
    expect([sim.packages.has(SERVER), sim.resident.starts, sim.resident.status]).toEqual([true, 1, 'running']);
  });

  describe('suspension', () => {
    const suspended = (sim: SimulatedPhone) => [...sim.suspended].map((name) => name.split('.').at(-1)).sort();

    it('is noted before it is done, spares what the lease needs, and is undone by another worker', async () => {
      const { sim, phone, user, open } = await rig.phone('uiautomator2');
      let noted: Promise<any> | undefined;
      sim.once(/^pm suspend/, () => {
        noted = open.state.load();
      });
      sim.quirks.unsuspendable = [MESSAGES];
      await phone.beginLease([NOTES, COUNTER], user.fence());
      expect(suspended(sim)).toEqual(['bank', 'browser', 'gallery']);
      expect((await noted).suspended).toEqual(expect.arrayContaining([...sim.suspended]));

      await user.perform({ type: 'uninstall', package: BANK });
      await new PhoneUser(open()).end({ wipe: false });
      expect(suspended(sim)).toEqual([]);
      await user.begin();
      expect(suspended(sim)).toEqual([]);
    });

    it('fails the release if it cannot be undone', async () => {
      const { sim, phone, user } = await rig.phone('shell');
      await phone.beginLease([NOTES], user.fence());
      sim.quirks.ignored = [`pm unsuspend ${BANK}`];
      await expect(user.end({ wipe: false })).rejects.toThrow(`still suspended: ${BANK}.`);
    });

    it('never happens, nor does a wipe, on a phone that was not enrolled for wiping', async () => {
      const { sim, phone, user } = await rig.phone('shell', {}, { wipe: false });
      await phone.beginLease([NOTES], user.fence());
      await expect(user.end(WIPE)).rejects.toThrow('not enrolled for wiping');
      expect([...sim.ran('pm'), ...sim.ran('find')]).toEqual([]);
    });
  });
});
