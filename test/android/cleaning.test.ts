import { describe, expect, it } from 'vitest';
import { initialState } from '../../activities/devices/mock/machine.js';
import { buildApk } from '../support/apk.js';
import { PhoneUser } from '../support/phone-user.js';
import { BANK, COUNTER, describeAndroid, MESSAGES, NOTES, SETTINGS, SYSTEM_UI, untilOnline } from './rig.js';
import type { SimulatedPhone } from './simulator/index.js';
import { installedAt, SERVER } from './simulator/state.js';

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
    sim.write('Shop', 'signed in as pat');
    return made;
  }

  it.each([28, 30, 33, 34])(
    "loses all that a lease left on API %i, and keeps the operator's apps",
    async (apiLevel) => {
      const { sim, user } = await used(apiLevel);
      expect(sim.recents.size).toBe(3);
      await user.end(WIPE);
      expect(sim.machine).toEqual(initialState());
      expect([sim.clipboard, sim.accounts, sim.log, sim.files.size, sim.recents.size]).toEqual(['', [], [], 0, 0]);
      expect(sim.ran('pm clear com.android.providers.contacts')).toHaveLength(2);
      expect(sim.settings.get('secure/immersive_mode_confirmations')).toBe('confirmed');
    },
  );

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
      'service call clipboard 3',
      'find /sdcard/ /storage/1A2B-3C4D/ -mindepth',
    ];
    const { code, message } = await user.end(WIPE).catch((error) => error);
    expect(code).toBe('device_error');
    for (const fault of [
      `${SAMPLE} could not be`,
      `${COUNTER} kept its data`,
      'recent tasks',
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
    for (const silent of ['dumpsys account', 'service call', 'dumpsys activity recents', 'pm list']) {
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
    const fromStore = (name: string) => ({ ...installedAt(name, '1'.repeat(64)), installer: 'com.android.vending' });
    sim.packages.set(BANK, fromStore(BANK)).set(SETTINGS, fromStore(SETTINGS));
    await other.end(WIPE);
  });

  it('puts cleaning off, and does not fail it, when the link drops', async () => {
    const { sim, user } = await rig.phone('shell');
    sim.once(/^pm clear/, () => sim.adbd.dropLink());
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
