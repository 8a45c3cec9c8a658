import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { runConformance } from '../../activities/devices/conformance.js';
import { deadlineMissed, type PhoneDriver } from '../../activities/devices/phone.js';
import { centreOf } from '../../core/screen/geometry.js';
import { PhoneUser } from './phone-user.js';

const [NOTES, MESSAGES, BANK, COUNTER, SETTINGS, BROWSER] = [
  'com.example.notes',
  'com.example.messages',
  'com.example.bank',
  'com.example.counter',
  'com.example.settings',
  'com.example.browser',
];
const SAMPLE = 'org.sample.shop';
const VIEW = 'android.intent.action.VIEW';

const PLAIN_VALUES = ['tag+bills@example.net', 'fee $9 #2', `that's "in"`, '50%sale', '`id`; $(id) & a\\n', ' a  b '];
const HARDER_VALUES = ['one\ntwo', 'a\tb', 'long text '.repeat(200), 'Grüße', 'שלום', '你好', '👩‍🚀 🎉'];

/**
 * The suite that every driver passes. Each call of `open` connects to the same phone, which shows the mock's apps,
 * starts factory-fresh and may be wiped. Between tests it is wiped, unless there is a cheaper way to `reset` it.
 */
export function describePhone(name: string, open: () => Promise<PhoneDriver>, reset?: () => void): void {
  describe(name, () => {
    let user: PhoneUser;
    beforeAll(async () => {
      user = new PhoneUser(await open());
    });
    beforeEach(async () => void (await user.begin()));
    afterEach(() => (reset ? reset() : user.end({ wipe: true })));
    afterAll(() => user?.phone.close());

    it('passes the conformance checks', async () => {
      const results = await runConformance(user.phone, { app: SETTINGS, fence: user.fence });
      const unmet = results.filter(({ outcome }) => outcome !== 'ok');
      expect(unmet).toMatchObject(user.phone.enforcesFence ? [] : [{ name: 'stale fence', outcome: 'skipped' }]);
    });

    it('taps once, and shows the new screen at once', async () => {
      expect(await user.tap('Counter')).toMatchObject({ package: COUNTER, role: 'app' });
      await user.tap('Increment');
      expect(await user.texts()).toContain('Count: 1');
    });

    it('types exactly the text it is given, or says beforehand that it cannot', async () => {
      await user.launch(NOTES);
      await user.tap('New note');
      for (const value of [...PLAIN_VALUES, ...HARDER_VALUES]) {
        if (!(await user.phone.canType(value))) {
          expect(PLAIN_VALUES).not.toContain(value);
          continue;
        }
        await user.type('#body', value, { replace: true });
        expect((await user.find('#body')).text).toBe(value);
      }
    });

    it('appends unless told to replace, and types into the field it is aimed at', async () => {
      await user.launch(NOTES);
      await user.tap('New note');
      await user.type('#title', 'Shop');
      await user.type('#body', 'eggs');
      await user.type('#title', 'ping');
      expect(await user.texts()).toEqual(expect.arrayContaining(['Shopping', 'eggs']));
      await user.type('#title', '', { replace: true });
      expect(await user.texts()).not.toContain('Shopping');
    });

    it('never shows a password, and submits with Enter', async () => {
      await user.launch(BANK);
      await user.type('#password', 'hunter2');
      expect(await user.find('#password')).toMatchObject({ password: true, filled: true });
      expect(JSON.stringify(await user.phone.read())).not.toContain('hunter2');
      await user.type('#password', '!', { submit: true });
      expect(await user.texts()).toContain('Balance: $1250.00');
    });

    it('tells a long press from a tap', async () => {
      await user.launch(COUNTER);
      await user.tap('Increment');
      await user.tap('Hold to reset');
      expect(await user.texts()).toContain('Count: 1');
      await user.tap('Hold to reset', 'long_press');
      expect(await user.texts()).toContain('Count: 0');
    });

    it('taps twice for a double tap', async () => {
      await user.launch(COUNTER);
      await user.tap('Increment', 'double_tap');
      expect(await user.texts()).toContain('Count: 2');
    });

    it('hides the keyboard, and with none open does nothing', async () => {
      const hasKeyboard = async () => (await user.phone.read()).windows.some(({ kind }) => kind === 'keyboard');
      await user.launch(NOTES);
      await user.tap('New note');
      await user.tap('#title');
      expect(await hasKeyboard()).toBe(true);
      for (let times = 0; times < 2; times++) await user.perform({ type: 'hide_keyboard' });
      expect(await hasKeyboard()).toBe(false);
      expect(await user.texts()).toContain('Save');
    });

    it('says that nothing ran when the deadline passed before the input was sent', async () => {
      await user.launch(COUNTER);
      const tap = { type: 'tap', at: centreOf((await user.find('Increment')).bounds) } as const;
      const late = { ...user.fence(), deadline: new Date(0), lapsed: () => true };
      await expect(user.phone.perform(tap, late)).rejects.toEqual(deadlineMissed());
      expect(await user.texts()).toContain('Count: 0');
    });

    it('scrolls a list to its end and back', async () => {
      await user.launch(SETTINGS);
      const top = await user.texts();
      expect(top).not.toContain('About phone');
      for (let swipes = 0; swipes < 3; swipes++) await user.swipe(1900, 600);
      expect(await user.texts()).toContain('About phone');
      for (let swipes = 0; swipes < 3; swipes++) await user.swipe(600, 1900);
      expect(await user.texts()).toEqual(top);
    });

    it('opens each URL in the app that handles it', async () => {
      const handlers = { 'https://bank.example.com/pay': BANK, 'notes:all': NOTES, 'smsto:55512': MESSAGES };
      for (const [data, app] of Object.entries(handlers)) {
        expect((await user.send({ action: VIEW, data })).package).toBe(app);
      }
      const data = `https://example.org/?q=a&b='c';$(id)`;
      expect((await user.send({ action: VIEW, data })).package).toBe(BROWSER);
      expect((await user.find('#address')).text).toBe(data);
      expect(await user.phone.resolve({ intent: { action: VIEW, data: 'gopher://example.org' } })).toBeNull();
      expect(await user.phone.resolve({ package: NOTES, intent: { action: VIEW, data } })).toBeNull();
    });

    it('sends intents with their extras', async () => {
      const text = `it's $5; "ok"`;
      await user.send({ action: 'android.intent.action.SEND', extras: { 'android.intent.extra.TEXT': text } });
      expect(await user.find('#message')).toMatchObject({ package: MESSAGES, text });
      expect((await user.send({ action: 'android.settings.SETTINGS' })).package).toBe(SETTINGS);
    });

    it('reports where a tap led, and goes back to the opener', async () => {
      await user.launch(NOTES);
      expect((await user.tap('Share')).package).toBe(MESSAGES);
      expect(await user.texts()).toContain('Your code is 493817');
      expect((await user.key('back')).package).toBe(NOTES);
    });

    it('stops an app, which keeps its data', async () => {
      await user.writeNote('Kept');
      await user.tap('New note');
      expect((await user.perform({ type: 'stop', package: NOTES })).role).toBe('launcher');
      await user.launch(NOTES);
      expect(await user.texts()).toContain('Kept');
    });

    it('installs an app, answers its dialog, signs in, reports its crash once and uninstalls it', async () => {
      await user.install(SAMPLE);
      expect(await user.packages()).toContain(SAMPLE);
      expect(await user.launch(SAMPLE)).toMatchObject({ role: 'permission_dialog', about: SAMPLE });
      expect(await user.tap('Allow')).toMatchObject({ package: SAMPLE, role: 'app' });
      await user.type('#password', 'secret');
      await user.tap('Sign in');
      expect(await user.texts()).toEqual(expect.arrayContaining(['Welcome', 'Camera: allowed']));

      expect(await user.phone.takeCrash(SAMPLE, user.fence())).toBeNull();
      expect(await user.tap('Crash')).toMatchObject({ role: 'crash_dialog', about: SAMPLE });
      expect(await user.phone.takeCrash(NOTES, user.fence())).toBeNull();
      expect(await user.phone.takeCrash(SAMPLE, user.fence())).toContain('IllegalStateException');
      expect((await user.phone.foreground()).role).toBe('launcher');
      expect(await user.phone.takeCrash(SAMPLE, user.fence())).toBeNull();

      await user.perform({ type: 'uninstall', package: SAMPLE });
      expect(await user.packages()).not.toContain(SAMPLE);
    });

    it('gives no log of a crash from before its traces were cleared', async () => {
      await user.launch(COUNTER);
      await user.tap('Crash');
      await user.key('back');
      await user.phone.clearTraces(user.fence());
      expect(await user.phone.takeCrash(COUNTER, user.fence())).toBeNull();
    });

    it('refuses bytes that are not an APK', async () => {
      await expect(user.install(SAMPLE, Buffer.from('not an APK'))).rejects.toMatchObject({ code: 'install_failed' });
      expect(await user.packages()).not.toContain(SAMPLE);
    });

    it('keeps apps and data over a lease and a reconnection, until it is wiped', async () => {
      await user.writeNote('Private');
      await user.install(SAMPLE);
      await user.end({ wipe: false });
      await user.phone.close();
      user.phone = await open();
      expect((await user.begin()).role).toBe('launcher');
      await user.launch(NOTES);
      expect(await user.texts()).toContain('Private');
      expect(await user.packages()).toContain(SAMPLE);

      await user.end({ wipe: true });
      await user.begin();
      await user.launch(NOTES);
      expect(await user.texts()).not.toContain('Private');
      expect(await user.packages()).not.toContain(SAMPLE);
    });
  });
}
