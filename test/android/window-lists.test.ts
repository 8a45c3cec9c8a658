import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import type { AndroidPhone } from '../../activities/devices/android/android-phone.js';
import { activitiesIn } from '../../activities/devices/android/packages.js';
import { parseWindowDump, WINDOW_DUMP } from '../../activities/devices/android/window-dump.js';
import { composeWindows } from '../../activities/devices/android/windows.js';
import type { Rect } from '../../core/screen/model.js';
import type { PhoneUser } from '../support/phone-user.js';
import { describeAndroid, NOTES, rect, SYSTEM_UI, windowSaying } from './rig.js';
import type { SimulatedPhone } from './simulator/index.js';

const FOLDER = process.env.PHONE_TEST_SHELL_OUTPUT as string;
const capture = (name: string) => readFileSync(join(FOLDER, name), 'utf8');
const edges = ({ left, top, right, bottom }: Rect) => `${left},${top} ${right},${bottom}`;

describeAndroid("makers' window lists", (rig) => {
  let sim: SimulatedPhone;
  let phone: AndroidPhone;
  beforeAll(async () => {
    ({ sim, phone } = await rig.phone('shell'));
  });
  beforeEach(() => sim.tidy());

  /** Sends the text through the filter that runs on the phone, and then through the parser. */
  async function parse(part: string, text: string) {
    sim.quirks.outputs = { [`dumpsys window ${part}`]: { status: 0, text } };
    const [printed] = await (await phone.recognise()).adb.ask([WINDOW_DUMP]);
    return parseWindowDump(printed.text);
  }

  const shown = async (text: string, width: number, height: number) =>
    composeWindows(await parse('windows', text), { width, height }, []).map(
      (window) => `${window.kind} ${window.package} ${edges(window.bounds)}`,
    );

  describe.runIf(FOLDER)('as captured', () => {
    it('all give each window its id, owner, type and flags', async () => {
      const names = readdirSync(FOLDER).filter((name) => name.includes('windows-'));
      expect(names.length).toBeGreaterThan(0);
      for (const name of names) {
        const { windows } = await parse('windows', capture(name));
        expect(windows, name).toHaveLength(capture(name).match(/^ {2}Window #/gm)?.length ?? -1);
        expect(new Set(windows.map(({ id }) => id)).size, name).toBe(windows.length);
        expect(
          windows.filter((it) => !it.id || !it.owner || !it.type || it.flags.length === 0),
          name,
        ).toEqual([]);
      }
    });

    it.each<[string, number, number, string[]]>([
      [
        'windows-android11-emulator.txt',
        1080,
        1920,
        [
          'app com.google.android.apps.nexuslauncher 0,0 1080,1920',
          'app android 28,671 1052,1185',
          `system_bar ${SYSTEM_UI} 0,0 1080,63`,
          `system_bar ${SYSTEM_UI} 0,1794 1080,1920`,
        ],
      ],
      [
        'windows-android12-emulator.txt',
        1080,
        2280,
        [
          'app com.android.launcher3 0,0 1080,2280',
          `system_bar ${SYSTEM_UI} 0,0 1080,83`,
          `system_bar ${SYSTEM_UI} 0,2148 1080,2280`,
        ],
      ],
      [
        'windows-android13-emulator.txt',
        1080,
        2280,
        [
          expect.stringMatching(/^app \S*launcher/),
          `system_bar ${SYSTEM_UI} 0,0 1080,66`,
          `system_bar ${SYSTEM_UI} 0,2214 1080,2280`,
        ],
      ],
      [
        'excerpt-windows-android14-pixel6-emulator.txt',
        1080,
        2400,
        [`system_bar ${SYSTEM_UI} 0,0 1080,128`, `system_bar ${SYSTEM_UI} 0,2337 1080,2400`],
      ],
      [
        'windows-vivo.txt',
        720,
        1612,
        [
          'app com.example.app 0,0 720,1612',
          `system_bar ${SYSTEM_UI} 0,0 720,54`,
          ...['0,54 45,1579', '675,54 720,1579', '0,1579 720,1612', '672,128 720,312'].map(
            (at) => `system_bar com.vivo.upslide ${at}`,
          ),
        ],
      ],
    ])('%s shows its apps and bars, and nothing else', async (name, width, height, expected) => {
      expect(await shown(capture(name), width, height)).toEqual(expected);
    });

    it("make Samsung's edge handle a strip, given the frame that the capture is cut before", async () => {
      const text = `${capture('excerpt-windows-samsung-edge-panel.txt')}\n    mFrame=[1013,398][1080,740]`;
      expect(await shown(text, 1080, 2400)).toEqual([
        'system_bar com.samsung.android.app.cocktailbarservice 1013,398 1080,740',
      ]);
    });

    it('give the size and the focus', async () => {
      expect(await parse('displays', capture('excerpt-displays-android16-emulator.txt'))).toMatchObject({
        size: { width: 1080, height: 2400 },
        focusedActivities: [{ package: 'com.android.settings' }],
      });
      const focus = await parse('displays', `  Display: mDisplayId=0\n${capture('dumpsys-window-focus-excerpt.txt')}`);
      expect([focus.focusedWindowIds.length, focus.focusedActivities[0].package]).toEqual([1, 'com.android.chrome']);
    });

    it('give the activities that were resolved', () => {
      const counts = ['query-activities-brief.txt', 'resolve-activity-brief.txt'].map(
        (name) => activitiesIn(capture(name)).length,
      );
      expect(counts).toEqual([2, 1]);
    });
  });

  const read = async (user: Pick<PhoneUser, 'phone'>) =>
    (await user.phone.read()).windows.map(({ kind, bounds }) => `${kind} ${edges(bounds)}`);

  it.each([
    ["Xiaomi's gesture strip", 'MAGNIFICATION_OVERLAY', 'NOT_FOCUSABLE', rect(0, 600, 54, 2200), 'system_bar'],
    ["a newer Samsung's edge handle", '2226', 'NOT_FOCUSABLE', rect(1000, 430, 1080, 770), 'system_bar'],
    ['an edge panel that is open', '2226', 'SPLIT_TOUCH', rect(700, 0, 1080, 2400), 'app'],
    ["an app's overlay of the same shape", 'APPLICATION_OVERLAY', 'NOT_FOCUSABLE', rect(0, 600, 54, 2200), 'app'],
  ])('take %s for what it is', async (_name, type, flags, bounds, kind) => {
    sim.extraWindows = [{ title: 'Strip', package: 'org.maker.home', type, flags, bounds }];
    expect(await read({ phone })).toContain(`${kind} ${edges(bounds)}`);
  });

  it("leave the emulator's bar only the height of its inset", async () => {
    expect((await read({ phone })).at(-1)).toBe('system_bar 0,2337 1080,2400');
  });

  it("leave out Samsung's corner overlays, whose flags are in hexadecimal", async () => {
    const bars = (await read(await rig.phone('shell', { profile: 'samsung' }))).slice(2);
    expect(bars).toEqual(['system_bar 0,2355 1080,2400', 'system_bar 1013,398 1080,740']);
  });

  it('know the app of a popup on a vivo, and tap it', async () => {
    const { sim, user } = await rig.phone('shell', { profile: 'vivo' });
    await user.launch(NOTES);
    const popup = { package: NOTES, type: 'APPLICATION_PANEL', bounds: rect(500, 300, 900, 600), takesFocus: true };
    sim.extraWindows = [windowSaying('Rename', popup)];
    expect((await user.tap('Rename')).package).toBe(NOTES);
    expect(sim.touches).toMatchObject([{ package: NOTES }]);
  });
});
