import fc from 'fast-check';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import type { Input, PhoneDriver } from '../../activities/devices/phone.js';
import { centreOf } from '../../core/screen/geometry.js';
import { buildApk } from '../support/apk.js';
import type { PhoneUser } from '../support/phone-user.js';
import {
  BANK,
  COUNTER,
  describeAndroid,
  MESSAGES,
  NOTES,
  rect,
  SETTINGS,
  SYSTEM_UI,
  TRANSPORTS,
  untilOnline,
  windowSaying,
} from './rig.js';
import type { SimulatedPhone } from './simulator/index.js';
import { KEYBOARD_HELPER, SERVER, SNAPSHOT_HELPER } from './simulator/state.js';

const RUNS = { seed: 20_270_102, numRuns: 25 };
const VIEW = 'android.intent.action.VIEW';

// `id` is a stand-in that no input uses, so a shell that ran any of these would leave a trace.
const SHELL_BITS = [
  "'",
  '"',
  '\\',
  '`id`',
  '$(id)',
  ';id;',
  '|id',
  '&id',
  '\nid\n',
  "'; id; '",
  '$HOME',
  '*',
  '{a,b}',
  '~',
  '#',
];
const OTHER_BITS = ['%', 's', '%s', ' ', '\t', '\\n', '-', '--es', '\r'];
const hostile = (unit: fc.Arbitrary<string>) =>
  fc
    .array(fc.oneof(fc.constantFrom(...SHELL_BITS), fc.constantFrom(...OTHER_BITS), unit), { maxLength: 8 })
    .map((parts) => parts.join(''));
const anyText = hostile(fc.string({ unit: 'binary', maxLength: 4 }).map((text) => text.replaceAll('\0', '')));
const keyboardText = hostile(fc.string({ maxLength: 4 })).map((text) => text.replace(/[\t\r]/g, ''));

const popUp = () => ({
  title: 'Chat',
  package: MESSAGES,
  type: 'APPLICATION_OVERLAY',
  bounds: rect(0, 0, 1080, 2400),
  takesFocus: true,
});

describeAndroid('acting on an Android phone', (rig) => {
  describe.each(TRANSPORTS)('typing on %s', (transport) => {
    let sim: SimulatedPhone;
    let user: PhoneUser;
    beforeAll(async () => {
      ({ sim, user } = await rig.phone(transport));
    });
    beforeEach(async () => {
      sim.tidy();
      await user.launch(NOTES);
      await user.tap('New note');
    });

    it('delivers exactly the text, and no shell runs any of it', async () => {
      const property = fc.asyncProperty(transport === 'shell' ? keyboardText : anyText, async (text) => {
        expect(await user.phone.canType(text)).toBe(true);
        await user.type('#title', text, { replace: true });
        expect(sim.machine.apps[0].pages.at(-1)).toMatchObject({ focus: 'title', values: { title: text } });
        expect(sim.ran('id')).toEqual([]);
      });
      await fc.assert(property, {
        ...RUNS,
        numRuns: 15,
        examples: [['%s'], ['%%ss'], ['C:\\n'], ['two\nlines'], ['x'.repeat(10_000)]],
      });
    });

    it('types tabs and Unicode exactly, or refuses before anything is sent', async () => {
      for (const text of ['a\tb', 'Grüße', 'שלום', '你好', '🎉']) {
        const typing = user.type('#body', text, { replace: true });
        if (transport === 'shell') await expect(typing).rejects.toMatchObject({ code: 'unsupported_text' });
        else expect(await typing.then(() => sim.fieldText)).toBe(text);
      }
      expect(sim.touches).toHaveLength(transport === 'shell' ? 1 : 2);
    });

    it('adds to what a field with a hint holds, and never to the hint', async () => {
      expect((await user.find('#title')).hint).toBeTruthy();
      for (const part of ['C:', '\\', 'n']) await user.type('#title', part);
      expect(sim.machine.apps[0].pages.at(-1)).toMatchObject({ focus: 'title', values: { title: 'C:\\n' } });
    });

    it('adds to a password without turning it into bullets', async () => {
      await user.launch(BANK);
      await user.type('#password', 'hunter');
      await user.type('#password', '2');
      expect(sim.fieldText).toBe('hunter2');
      const accent = user.type('#password', 'é');
      if (transport === 'helper') expect(await accent.then(() => sim.fieldText)).toBe('hunter2é');
      else await expect(accent).rejects.toMatchObject({ code: 'unsupported_text' });
    });

    it("keeps the text out of the phone's log, adb's service names and errors", async () => {
      await user.type('#title', 'opensesame');
      sim.resident.refusesText = true;
      sim.quirks.failing = ['input text'];
      const error = await user.type('#title', 'opensesame').catch((failure) => failure);
      sim.resident.refusesText = false;
      expect(error.code).toBe('device_error');
      expect(JSON.stringify([error.message, error.details, sim.log, sim.services, sim.broadcastHistory])).not.toContain(
        'opensesame',
      );
    });

    it('types once when the tap on the field brings up another window of its app', async () => {
      const panel = { package: NOTES, type: 'APPLICATION_PANEL', bounds: rect(0, 1200, 1080, 1400), takesFocus: true };
      sim.once(/^input tap/, () => sim.extraWindows.push(windowSaying('Suggestions', panel)));
      await user.type('#title', 'Groceries');
      expect(sim.fieldText).toBe('Groceries');
    });

    it('types nothing when the tap on the field brings up another app', async () => {
      sim.once(/^input tap/, () => sim.apply({ type: 'start', activity: { package: MESSAGES, name: '' } }));
      await expect(user.type('#title', 'opensesame')).rejects.toThrow('nothing was typed');
      expect(JSON.stringify([sim.machine, sim.commands])).not.toContain('opensesame');
    });

    it('types nothing into a field of an app that came up after the read', async () => {
      await user.tap('#title');
      const at = centreOf((await user.find('#title')).bounds);
      sim.apply({ type: 'start', activity: { package: BANK, name: '' } });
      sim.apply({ type: 'type', at, focused: false, text: '', replace: false, submit: false });
      expect(sim.fieldText).toBe('');
      const typing = user.perform({
        type: 'type',
        at,
        focused: true,
        text: 'opensesame',
        replace: false,
        submit: false,
      });
      await expect(typing).rejects.toMatchObject({ code: 'device_error' });
      expect(JSON.stringify(sim.machine)).not.toContain('opensesame');
    });

    it('gives outcome_unknown when the link drops as the text lands, and types it once', async () => {
      await user.tap('#title');
      sim.once(/^input text|value$/, () => sim.adbd.dropLink());
      await expect(user.type('#title', 'once')).rejects.toMatchObject({ code: 'outcome_unknown' });
      await untilOnline(user.phone);
      await expect.poll(async () => (await user.find('#title')).text).toBe('once');
    });
  });

  describe('commands', () => {
    let sim: SimulatedPhone;
    let phone: PhoneDriver;
    let user: PhoneUser;
    beforeAll(async () => {
      ({ sim, phone, user } = await rig.phone('shell'));
    });
    beforeEach(() => sim.tidy());

    it('deliver URLs and extras exactly, and no shell runs any of them', async () => {
      const value = fc.oneof(anyText, fc.boolean(), fc.integer(), fc.maxSafeInteger(), fc.constantFrom(0.5, -2.25));
      const extras = fc.dictionary(
        anyText.map((key) => `k${key}`),
        value,
        { maxKeys: 3, noNullPrototype: true },
      );
      const property = fc.asyncProperty(anyText, extras, async (path, extras) => {
        const intent = { action: VIEW, data: `https://example.org/${path}`, extras };
        await user.send(intent);
        expect(sim.ran('cmd package resolve-activity').at(-1)).toContain(intent.data);
        expect(sim.intents.at(-1)).toEqual(intent);
        expect(sim.ran('id')).toEqual([]);
      });
      await fc.assert(property, RUNS);
    });

    it('deliver a package name exactly, or refuse it', async () => {
      const valid = fc.stringMatching(/^[A-Za-z]\w{0,6}(\.[A-Za-z]\w{0,6}){1,3}$/);
      const property = fc.asyncProperty(valid, anyText, async (name, junk) => {
        await user.perform({ type: 'stop', package: name });
        expect(sim.ran('am force-stop').at(-1)).toEqual(['am', 'force-stop', '--user', '0', name]);
        sim.commands = [];
        for (const bad of [`${name};${junk}`, `--user${junk}`]) {
          await expect(user.perform({ type: 'uninstall', package: bad })).rejects.toMatchObject({
            code: 'invalid_request',
          });
          await expect(phone.resolve({ package: bad })).rejects.toMatchObject({ code: 'invalid_request' });
        }
        expect(sim.commands).toEqual([]);
      });
      await fc.assert(property, RUNS);
    });

    it('stop typing when another window takes the focus part-way', async () => {
      await user.launch(NOTES);
      await user.tap('New note');
      sim.once(/^input text/, () => sim.extraWindows.push(popUp()));
      await expect(user.type('#body', 'x'.repeat(1000), { submit: true })).rejects.toThrow('the rest of the input');
      expect([sim.ran('input text').length, sim.ran('input keyevent 66').length]).toEqual([1, 0]);
    });

    it('send no tap once another window has come to the front', async () => {
      await user.launch(COUNTER);
      const at = centreOf((await user.find('Increment')).bounds);
      sim.extraWindows.push(popUp());
      await expect(user.perform({ type: 'tap', at })).rejects.toThrow('was not sent');
      expect(sim.touches).toEqual([]);
    });

    it('give the right error when `am start` fails and exits 0', async () => {
      const activity = { package: 'com.example.absent', name: 'com.example.absent.Main' };
      await expect(user.perform({ type: 'start', activity })).rejects.toMatchObject({ code: 'no_launcher_activity' });
      const intent = { action: VIEW, data: 'https://example.org/token' };
      await expect(user.perform({ type: 'start', activity, intent })).rejects.toMatchObject({ code: 'device_error' });
    });

    it("launch an app's main activity when it has two, and resolve nothing that would ask the user", async () => {
      sim.quirks = { secondLauncherActivity: true, ambiguousLinks: true };
      expect(await phone.resolve({ package: NOTES })).toEqual({ package: NOTES, name: `${NOTES}.MainActivity` });
      expect((await user.packages()).filter((app) => app === NOTES)).toHaveLength(1);
      const intent = { action: VIEW, data: 'https://bank.example.com' };
      expect(await phone.resolve({ intent })).toBeNull();
      expect(await phone.resolve({ intent, package: BANK })).toMatchObject({ package: BANK });
    });

    it.each([SERVER, `${SERVER}.test`, SNAPSHOT_HELPER, KEYBOARD_HELPER])('never touch %s', async (name) => {
      const inputs: Input[] = [
        { type: 'stop', package: name },
        { type: 'uninstall', package: name },
        { type: 'start', activity: { package: name, name: `${name}.Main` } },
      ];
      for (const input of inputs) await expect(user.perform(input)).rejects.toMatchObject({ code: 'app_not_allowed' });
      await expect(user.install(name)).rejects.toMatchObject({ code: 'app_not_allowed' });
      expect(await phone.resolve({ package: name })).toBeNull();
      expect(sim.commands).toEqual([]);
    });

    it('remove no built-in app, though naming a user would let the shell do so', async () => {
      await expect(user.perform({ type: 'uninstall', package: SETTINGS })).rejects.toThrow('was not removed');
      expect(sim.ran('pm uninstall')).toEqual([]);
    });

    it('install a large APK whole, and refuse one that is another package than it was said to be', async () => {
      await user.install('org.sample.big', buildApk('org.sample.big', { paddingBytes: 3_000_000 }));
      expect(await user.packages()).toContain('org.sample.big');
      await expect(user.install('org.sample.one', buildApk(BANK))).rejects.toMatchObject({ code: 'install_failed' });
    });

    it('give outcome_unknown when the link drops in an install', async () => {
      sim.once(/^cmd package install/, () => sim.adbd.dropLink());
      await expect(user.install('org.sample.shop')).rejects.toMatchObject({ code: 'outcome_unknown' });
      await untilOnline(phone);
      expect(sim.ran('cmd package install')).toHaveLength(1);
    });

    it('say device_offline, and send nothing later, while the phone is unplugged', async () => {
      await sim.adbd.unplug();
      // A probe can fail sooner, while a kept shell has yet to hear that the phone has gone.
      await expect.poll(() => phone.probe()).toMatchObject({ reason: expect.stringMatching(/^offline:/) });
      await expect(user.perform({ type: 'tap', at: { x: 5, y: 500 } })).rejects.toMatchObject({
        code: 'device_offline',
      });
      await sim.adbd.plugIn();
      await untilOnline(phone);
      expect(sim.touches).toEqual([]);
    });

    it('replace and append without key combinations before Android 13, where a newline has no key', async () => {
      const old = await rig.phone('shell', { apiLevel: 30 });
      await old.user.launch(NOTES);
      await old.user.tap('New note');
      await old.user.type('#body', 'first');
      await old.user.type('#body', 'second', { replace: true });
      await old.user.type('#body', ' 100%s');
      expect(old.sim.fieldText).toBe('second 100%s');
      expect(await old.phone.canType('a\nb')).toBe(false);
    });
  });

  describe('crash logs', () => {
    let sim: SimulatedPhone;
    let user: PhoneUser;
    let open: () => PhoneDriver;
    const take = (app: string, phone = user.phone) => phone.takeCrash(app, user.fence());
    beforeAll(async () => {
      ({ sim, user, open } = await rig.phone('shell'));
    });
    beforeEach(async () => {
      sim.tidy();
      await user.begin();
      await user.launch(COUNTER);
    });

    it("hold only that app's lines, and are given once across workers, dialog or none", async () => {
      sim.quirks.silentCrashes = true;
      expect((await user.tap('Crash')).role).toBe('launcher');
      sim.write(
        'AndroidRuntime',
        `FATAL EXCEPTION: main\nProcess: ${BANK}, PID: 7\nbalance 1250\nProcess: ${COUNTER}, PID: 7`,
        7,
      );
      sim.write('AndroidRuntime', '\tat last.line(Counter.java)');
      const log = await take(COUNTER);
      expect(log).toMatch(/divide by zero.*last\.line/s);
      expect(log).not.toContain('balance');
      expect(await take(COUNTER, open())).toBeNull();
    });

    it('leave out a crash from before the lease', async () => {
      await user.tap('Crash');
      await user.begin();
      expect(await take(COUNTER)).toBeNull();
    });

    it('cover native crashes', async () => {
      sim.write(
        'DEBUG',
        `*** *** *** ***\npid: 9, tid: 9, name: main  >>> ${COUNTER}:worker <<<\nsignal 11 (SIGSEGV)`,
        88,
      );
      expect(await take(NOTES)).toBeNull();
      expect(await take(COUNTER)).toContain('SIGSEGV');
    });

    it("are not needed to get past the system's own hang, which swallows Home", async () => {
      const hang = {
        ...popUp(),
        package: 'android',
        type: 'SYSTEM_ERROR',
        title: `Application Not Responding: ${SYSTEM_UI}`,
      };
      sim.extraWindows = [hang];
      expect((await user.phone.beginLease('any', user.fence())).role).toBe('launcher');
      sim.extraWindows = [hang];
      expect((await user.phone.foreground()).role).toBe('crash_dialog');
      expect((await user.perform({ type: 'key', key: 'home' })).role).toBe('launcher');
    });

    it('cover hangs, and close the dialog', async () => {
      sim.write('am_anr', `[0,9,${COUNTER},952745542,Input dispatching timed out]`, 500);
      sim.extraWindows = [{ ...popUp(), package: 'android', title: `Application Not Responding: ${COUNTER}` }];
      expect(await user.phone.foreground()).toMatchObject({ role: 'crash_dialog', about: COUNTER });
      expect(await take(COUNTER)).toBe(`ANR in ${COUNTER}: Input dispatching timed out`);
      expect((await user.phone.foreground()).role).toBe('launcher');
    });
  });
});
