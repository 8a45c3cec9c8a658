import { beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import type { PhoneDriver } from '../../activities/devices/phone.js';
import { centreOf } from '../../core/screen/geometry.js';
import { nodesOf, PhoneUser } from '../support/phone-user.js';
import { BANK, COUNTER, describeAndroid, NOTES, SETTINGS, shippedHash, untilOnline } from './rig.js';
import type { SimulatedPhone } from './simulator/index.js';
import { installedAt, KEYBOARD_HELPER, OWN_KEYBOARD, SNAPSHOT_HELPER } from './simulator/state.js';

const HELPERS = [SNAPSHOT_HELPER, KEYBOARD_HELPER];
const reasonWith = (words: string) => expect.stringContaining(words);
const hashesOn = (sim: SimulatedPhone) => HELPERS.map((name) => sim.packages.get(name)?.sha256);
const keyboardsOf = (sim: SimulatedPhone) => [sim.settings.get('secure/default_input_method'), ...sim.enabledKeyboards];
const OWN_ALONE = [OWN_KEYBOARD, OWN_KEYBOARD];

describeAndroid('the helper transport', (rig) => {
  it('is the default without root, replaces a helper that is not the shipped file, and leaves at unenrolment', async () => {
    const sim = await rig.simulate({ profile: 'samsung' });
    sim.packages.set(SNAPSHOT_HELPER, installedAt(SNAPSHOT_HELPER, 'f'.repeat(64)));
    const open = rig.enrol(sim);
    // A step that comes before any probe installs nothing, and runs no unknown helper.
    const phone = open();
    await rig.connect(sim);
    expect(await new PhoneUser(phone).texts()).toContain('Notes');
    expect([...sim.ran('am instrument'), ...sim.ran('cmd package install')]).toEqual([]);
    expect(await phone.probe()).toEqual({
      online: true,
      transport: 'helper',
      transportReason: reasonWith('installed'),
    });
    expect([hashesOn(sim), sim.ran('su')]).toEqual([HELPERS.map(shippedHash), []]);

    const leaving = rig.enrol(sim, { unenrolled: true, state: open.state })();
    await new PhoneUser(leaving).end({ wipe: false });
    await leaving.close();
    await untilOnline(leaving);
    expect(hashesOn(sim)).toEqual([undefined, undefined]);
  });

  it('gives way to shell where the install is refused, says why, and asks again only once it is plugged in again', async () => {
    const sim = await rig.simulate({ profile: 'vivo' });
    sim.quirks.refusesInstalls = true;
    const phone = rig.enrol(sim)();
    const refused = { transport: 'shell', transportReason: reasonWith('INSTALL_FAILED_USER_RESTRICTED') };
    expect(await untilOnline(phone)).toMatchObject(refused);
    sim.quirks.dumps = Array(3).fill('killed');
    await expect(phone.read()).rejects.toMatchObject({ code: 'device_error' });
    expect(await phone.probe()).toMatchObject(refused);
    expect(sim.ran('cmd package install')).toHaveLength(1);
    sim.quirks = {};
    await phone.close();
    expect(await untilOnline(phone)).toMatchObject({ transport: 'helper' });
  });

  describe('at work', () => {
    let sim: SimulatedPhone;
    let phone: PhoneDriver;
    let user: PhoneUser;
    let open: () => PhoneDriver;
    beforeAll(async () => {
      ({ sim, phone, user, open } = await rig.phone('helper'));
    });
    beforeEach(() => sim.tidy());

    async function openNote() {
      await user.launch(NOTES);
      await user.tap('New note');
    }

    it('reads a screen that never stops moving, and what can be checked', async () => {
      sim.quirks.dumps = Array(9).fill('idle');
      await user.launch(SETTINGS);
      const switches = nodesOf(await phone.read()).filter(({ checkable }) => checkable);
      expect(switches.slice(0, 2).map(({ checked = false }) => checked)).toEqual([false, true]);
    });

    it('takes no words in a field for attributes', async () => {
      await openNote();
      for (const text of ['x checked=', ' hint-showing=', 'Title']) {
        await user.type('#title', text, { replace: true });
        const { text: shown, checkable } = await user.find('#title');
        expect([shown, checkable]).toEqual([text, undefined]);
      }
    });

    it.each([
      ['bars only', 'no tree of the app'],
      ['crash', 'did not finish'],
      ['lost chunk', 'was lost'],
    ] as const)('reads again after "%s", then lets shell read, and says why', async (fault, why) => {
      await user.launch(COUNTER);
      sim.quirks.snapshots = [fault];
      expect([await user.texts(), sim.ran('uiautomator')]).toEqual([expect.arrayContaining(['Increment']), []]);
      sim.quirks.snapshots = [fault, fault];
      expect(await user.texts()).toContain('Increment');
      expect(await phone.probe()).toMatchObject({ transport: 'shell', transportReason: reasonWith(why) });
      await phone.read();
      expect(await phone.probe()).toMatchObject({ transport: 'helper' });
    });

    it('never runs a helper that was replaced in a lease, and installs the right one again', async () => {
      sim.packages.set(SNAPSHOT_HELPER, installedAt(SNAPSHOT_HELPER, 'f'.repeat(64)));
      expect(await user.texts()).toContain('Notes');
      expect(sim.ran('am instrument')).toEqual([]);
      await phone.probe();
      await phone.read();
      expect([hashesOn(sim), sim.ran('am instrument').length]).toEqual([HELPERS.map(shippedHash), 1]);
    });

    it('reads along with an input, and gives that reading once, and only at once', async () => {
      await user.launch(COUNTER);
      const at = centreOf((await user.find('Increment')).bounds);
      const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
      onTestFinished(() => clock.mockRestore());
      const tap = (readFollows: boolean) => phone.perform({ type: 'tap', at }, user.fence(), { readFollows });
      const read = async () => {
        const before = sim.reads;
        return [(await user.texts()).find((text) => text.startsWith('Count:')), sim.reads - before];
      };
      await tap(true);
      expect([await read(), await read()]).toEqual([
        ['Count: 1', 0],
        ['Count: 1', 1],
      ]);
      await tap(true);
      await tap(false);
      expect(await read()).toEqual(['Count: 3', 1]);
      await tap(true);
      clock.mockReturnValue(251);
      expect(await read()).toEqual(['Count: 4', 1]);
    });

    it.each([
      { appStartMs: 500, reads: 1 },
      { appStartMs: 9000, reads: 2 },
    ])('starts up beside an app that draws after $appStartMs ms', async ({ appStartMs, reads }) => {
      await user.launch(NOTES);
      const activity = await phone.resolve({ package: COUNTER });
      const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
      onTestFinished(() => clock.mockRestore());
      sim.quirks.appStartMs = appStartMs;
      const before = sim.reads;
      const landed = await phone.perform({ type: 'start', activity }, user.fence(), { readFollows: true });
      expect([landed.package, await user.texts(), sim.reads - before]).toEqual([
        COUNTER,
        expect.arrayContaining(['Increment']),
        reads,
      ]);
    });

    it('waits for the app in front to give way to one that is launched', async () => {
      await user.launch(NOTES);
      const activity = await phone.resolve({ package: COUNTER });
      sim.quirks.ignored = ['am start'];
      sim.once(/^sleep/, () => sim.apply({ type: 'start', activity }));
      const landed = await phone.perform({ type: 'start', activity }, user.fence(), { readFollows: true });
      expect(landed.package).toBe(COUNTER);
    });

    it('reports a launch that Android refused, though it did not wait for the app', async () => {
      const activity = { package: 'com.example.gone', name: '.Main' };
      const launch = phone.perform({ type: 'start', activity }, user.fence(), { readFollows: true });
      await expect(launch).rejects.toMatchObject({ code: 'no_launcher_activity' });
    });

    it('does not use a reading that was made as the phone locked', async () => {
      await user.launch(COUNTER);
      const at = centreOf((await user.find('Increment')).bounds);
      const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
      onTestFinished(() => clock.mockRestore());
      sim.once(/^input tap/, () => Object.assign(sim, { lock: 'secure' }));
      await phone.perform({ type: 'tap', at }, user.fence(), { readFollows: true });
      await expect(phone.read()).rejects.toMatchObject({ code: 'device_locked' });
    });

    it("types past the phone's autocorrect, and puts its keyboard back", async () => {
      await openNote();
      sim.quirks.autocorrects = true;
      await user.type('#body', 'teh');
      await user.type('#body', '\tteh\n🎉');
      expect([sim.fieldText, keyboardsOf(sim)]).toEqual(['teh\tteh\n🎉', OWN_ALONE]);
    });

    it("leaves in Android's history of broadcasts only the characters of a password that have no key", async () => {
      await user.launch(BANK);
      await user.type('#password', 'sésame 42', { replace: true });
      expect([sim.fieldText, sim.broadcastHistory.join('')]).toEqual(['sésame 42', 'é']);
    });

    it('uses keys if its keyboard does not start, or says that nothing was typed', async () => {
      await openNote();
      sim.quirks.keyboardNeverStarts = true;
      await user.type('#body', 'plain');
      await expect(user.type('#body', 'é')).rejects.toThrow('nothing was typed');
      expect([sim.fieldText, keyboardsOf(sim)]).toEqual(['plain', OWN_ALONE]);
    });

    it('has the phone put its own keyboard back when the connection drops', async () => {
      await openNote();
      sim.once(/^ime set/, () => sim.adbd.dropLink());
      await expect(user.type('#body', 'é')).rejects.toMatchObject({ code: 'outcome_unknown' });
      await expect.poll(() => keyboardsOf(sim)).toEqual(OWN_ALONE);
      await untilOnline(phone);
    });

    it.each(['a probe', 'the end of the lease'])('has %s put it back after the phone restarts', async (who) => {
      await openNote();
      sim.once(/^ime set/, () => sim.reboot());
      await expect(user.type('#body', 'é')).rejects.toMatchObject({ code: 'outcome_unknown' });
      // Another worker cannot know that the typing is over until its time is up.
      const other = open();
      await untilOnline(other);
      expect(sim.usesHelperKeyboard).toBe(true);
      if (who === 'a probe') {
        const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
        await other.probe().finally(() => clock.mockRestore());
      } else await new PhoneUser(other).end({ wipe: false });
      expect(keyboardsOf(sim)).toEqual(OWN_ALONE);
    });
  });
});
