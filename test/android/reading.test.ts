import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import type { PhoneDriver } from '../../activities/devices/phone.js';
import { decodeDump } from '../../core/screen/decode.js';
import { DUMP_LIMITS, parseDump } from '../../core/screen/parse.js';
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
  windowSaying,
} from './rig.js';
import type { SimulatedPhone } from './simulator/index.js';

const SCREENS = process.env.PHONE_TEST_SCREENS;

describeAndroid('reading an Android phone', (rig) => {
  describe.each(TRANSPORTS)('on %s', (transport) => {
    let sim: SimulatedPhone;
    let phone: PhoneDriver;
    let user: PhoneUser;
    beforeAll(async () => {
      ({ sim, phone, user } = await rig.phone(transport));
    });
    beforeEach(async () => {
      sim.tidy();
      await user.launch(COUNTER);
    });

    // What does not depend on how the tree is read is tried on one transport.
    const once = transport === 'helper' ? it : () => {};

    const summary = async () =>
      (await phone.read()).windows.map(({ kind, package: app, root }) => `${kind} ${app} ${root ? 'read' : 'unread'}`);

    it('lists every visible window with its owner, and no wallpaper, decor or hidden window', async () => {
      sim.extraWindows = [
        windowSaying('video', { package: MESSAGES, type: 'BASE_APPLICATION', bounds: rect(600, 1800, 1000, 2100) }),
        windowSaying('cast', { package: BANK, type: 'PRESENTATION', bounds: rect(0, 0, 720, 480), display: 2 }),
      ];
      expect(await summary()).toEqual([
        `app ${COUNTER} read`,
        `system_bar ${SYSTEM_UI} unread`,
        `app ${MESSAGES} ${transport === 'shell' ? 'unread' : 'read'}`,
        `app ${BANK} unread`,
        `system_bar ${SYSTEM_UI} unread`,
      ]);
      expect((await phone.read()).windows[3].bounds).toEqual(rect(0, 0, 0, 0));
    });

    once("leaves out the launcher's unseen feed, and a hidden window at the bottom of the list", async () => {
      sim.quirks.noWallpaper = true;
      const { package: launcher } = await user.perform({ type: 'key', key: 'home' });
      expect(await summary()).toEqual([`app ${launcher} read`, ...Array(2).fill(`system_bar ${SYSTEM_UI} unread`)]);
    });

    it('gives the keys of a keyboard whose frame fills the display', async () => {
      await user.launch(NOTES);
      await user.tap('New note');
      await user.tap('#title');
      const { windows, foreground } = await phone.read();
      expect(windows.find(({ kind }) => kind === 'keyboard')?.bounds).toEqual(rect(0, 1640, 1080, 2400));
      expect(foreground.package).toBe(NOTES);
    });

    once('counts a status bar that has grown into the shade as an app', async () => {
      sim.extraWindows = [
        { title: 'StatusBar', package: SYSTEM_UI, type: 'STATUS_BAR', bounds: rect(0, 0, 1080, 2400) },
      ];
      expect((await summary()).at(-2)).toBe(`app ${SYSTEM_UI} unread`);
    });

    it("drops a tree whose app is no longer on the screen, and keeps out other apps' toasts", async () => {
      sim.quirks.rawXml = `<hierarchy><node package="${BANK}" text="Balance" bounds="[0,0][1080,2400]"/></hierarchy>`;
      expect(JSON.stringify(await phone.read())).not.toContain('Balance');
      sim.quirks = {};
      sim.toast = 'Your code is 493817';
      await user.launch(SETTINGS);
      expect(JSON.stringify(await phone.read())).not.toContain('493817');
    });

    once('reports the size of a rotated or overridden display, and a picture of that size', async () => {
      sim.quirks = { size: { width: 1600, height: 720 }, physicalSize: { width: 2400, height: 1080 } };
      expect(await phone.read()).toMatchObject({ width: 1600, height: 720 });
      expect(await sharp(await phone.screenshot()).metadata()).toMatchObject({ width: 1600, height: 720 });
    });

    once('photographs the main display when screencap warns of several', async () => {
      const alone = await phone.screenshot();
      sim.quirks.secondDisplay = true;
      expect((await phone.screenshot()).equals(alone)).toBe(true);
      sim.quirks.ignored = ['screencap'];
      await expect(phone.screenshot()).rejects.toMatchObject({ code: 'device_error' });
    });

    it('wakes the screen and swipes a plain lock away, but stops at a secure one', async () => {
      Object.assign(sim, { isAwake: false, lock: 'swipe' });
      expect(await user.texts()).toContain('Increment');
      Object.assign(sim, { isAwake: false, lock: 'secure' });
      for (const look of [() => phone.read(), () => phone.foreground(), () => phone.screenshot()]) {
        await expect(look()).rejects.toMatchObject({ code: 'device_locked' });
      }
    });

    it('waits for a screen that is still changing when asked to', async () => {
      sim.once(/source$|^uiautomator|^am instrument/, () => sim.apply({ type: 'key', key: 'home' }));
      const { foreground, windows } = await phone.read({ settled: true });
      expect([foreground.role, windows[0].root?.package]).toEqual(['launcher', foreground.package]);
    });

    if (transport !== 'shell') return;

    it.runIf(SCREENS)('gives the whole tree of each real dump', async () => {
      const names = readdirSync(SCREENS as string).filter((name) => name.endsWith('.xml'));
      expect(names.length).toBeGreaterThan(0);
      for (const name of names) {
        sim.quirks.rawXml = decodeDump(readFileSync(join(SCREENS as string, name)));
        const { windows, width, height } = parseDump(sim.quirks.rawXml);
        const apps = windows.filter(({ kind }) => kind === 'app');
        sim.quirks.size = { width, height };
        sim.extraWindows = apps.map(({ package: app, bounds }, index) => ({
          title: `Real${index}`,
          package: app as string,
          type: 'SYSTEM_DIALOG',
          bounds,
          takesFocus: true,
        }));
        const read = (await phone.read()).windows.flatMap(({ root }) => root ?? []);
        expect(read, name).toEqual(apps.map(({ root }) => root));
      }
    });
  });

  describe('dumps that fail', () => {
    let sim: SimulatedPhone;
    let user: PhoneUser;
    beforeAll(async () => {
      ({ sim, user } = await rig.phone('shell'));
      await user.launch(COUNTER);
    });

    it.each([
      ['idle', 'could not get idle state'],
      ['null root', 'null root node'],
      ['killed', 'was killed'],
    ] as const)(
      'tries again after "%s", then names the cause, and never gives an older screen',
      async (fault, cause) => {
        sim.quirks.dumps = [fault, fault];
        expect(await user.texts()).toContain('Increment');
        sim.quirks = { dumps: Array(10).fill(fault) };
        const [, , path] = sim.ran('uiautomator dump').at(-1) as string[];
        sim.files.set(path, `<hierarchy><node package="${COUNTER}" text="old" bounds="[0,0][9,9]"/></hierarchy>`);
        await expect(user.texts()).rejects.toMatchObject({
          code: 'device_error',
          message: expect.stringContaining(cause),
        });
        expect(sim.quirks.dumps).toHaveLength(7);
      },
    );

    it('refuses a dump that is over the limit without reading it again', async () => {
      const depth = DUMP_LIMITS.depth + 1;
      sim.quirks = {
        rawXml: `<hierarchy>${'<node bounds="[0,0][9,9]">'.repeat(depth)}${'</node>'.repeat(depth)}</hierarchy>`,
      };
      sim.commands = [];
      await expect(user.texts()).rejects.toMatchObject({
        code: 'device_error',
        message: expect.stringContaining('limit'),
      });
      expect(sim.ran('uiautomator')).toHaveLength(1);
    });

    it('reads the same tree past a stack trace and a status line, and leaves no file behind', async () => {
      sim.quirks = {};
      const clean = await user.phone.read();
      sim.quirks.dumps = ['noise'];
      expect(await user.phone.read()).toEqual(clean);
      expect(sim.files.size).toBe(0);
    });
  });

  describe.each([28, 34])('the app in front, on API %i', (apiLevel) => {
    let sim: SimulatedPhone;
    let user: PhoneUser;
    beforeAll(async () => {
      ({ sim, user } = await rig.phone('shell', { apiLevel }));
    });
    beforeEach(async () => {
      sim.tidy();
      await user.launch(NOTES);
    });

    const otherApp = `  mFocusedApp=ActivityRecord{1 u0 ${BANK}/.Main t3}`;
    it.each<[string, (lines: string[]) => string[], string | null]>([
      ['repeated', (lines) => [...lines, ...lines], NOTES],
      ['without the activity', ([window]) => [window, '  mFocusedApp=null'], NOTES],
      ['missing', () => [], null],
      ['null', ([, app]) => ['  mCurrentFocus=null', app], null],
      ['in disagreement', ([window]) => [window, otherApp], null],
      ['naming two windows', (lines) => [...lines, '  mCurrentFocus=Window{abc u0 Other}'], null],
    ])('with focus lines %s', async (_name, focusLines, expected) => {
      sim.quirks.focusLines = focusLines;
      expect((await user.phone.foreground()).package).toBe(expected);
    });

    it("is the main display's, whatever another display shows", async () => {
      sim.quirks.secondDisplay = true;
      expect(await user.phone.foreground()).toEqual({ package: NOTES, screen: 'MainActivity', role: 'app' });
    });

    it('is waited for while no window has the focus', async () => {
      let dumps = 0;
      sim.quirks.focusLines = (lines) => (++dumps < 3 ? ['  mCurrentFocus=null'] : lines);
      expect((await user.launch(COUNTER)).package).toBe(COUNTER);
      dumps = -10;
      expect((await user.phone.read()).foreground.package).toBe(COUNTER);
    });

    it.each([`${NOTES}/.MainActivity`, `Application Error: ${NOTES}`])(
      'is not fooled by the title %s',
      async (title) => {
        sim.extraWindows = [
          { title, package: BANK, type: 'APPLICATION_OVERLAY', bounds: rect(0, 0, 99, 99), takesFocus: true },
        ];
        expect(await user.phone.foreground()).toEqual({ package: BANK, screen: 'window', role: 'app' });
      },
    );

    it('cannot be told when a title poses as another window, and hides no window beneath such a title', async () => {
      const overlay = { package: COUNTER, type: 'APPLICATION_OVERLAY', bounds: rect(0, 0, 99, 99) };
      sim.extraWindows = [{ ...overlay, title: 'x}:\nWINDOW MANAGER POLICY STATE\n  showing=true\n  secure=true\n' }];
      expect((await user.phone.read()).windows.map((window) => window.package)).toEqual([
        NOTES,
        SYSTEM_UI,
        COUNTER,
        SYSTEM_UI,
      ]);
      sim.extraWindows = [{ ...overlay, title: 'x}:\n  Window #2 Window{abc u0 y' }];
      expect((await user.phone.foreground()).package).toBeNull();
    });

    it('is the system UI under the shade, and says who asked for a permission', async () => {
      const bounds = rect(0, 0, 1080, 2400);
      sim.extraWindows = [{ title: 'NotificationShade', package: SYSTEM_UI, type: '2040', bounds, takesFocus: true }];
      expect((await user.phone.foreground()).package).toBe(SYSTEM_UI);
      sim.extraWindows = [];
      await user.launch(COUNTER);
      expect(await user.tap('Request permission')).toMatchObject({ role: 'permission_dialog', about: COUNTER });
    });
  });
});
