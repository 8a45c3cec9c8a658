import sharp from 'sharp';
import { FabricError, messageOf } from '../../../core/errors.js';
import type { Foreground, Screen, ScreenWindow } from '../../../core/screen/model.js';
import { parseDump } from '../../../core/screen/parse.js';
import type { Activity } from '../phone.js';
import { type AdbConnection, deviceError } from './adb-connection.js';
import { focusedWindow, foregroundOf } from './focus.js';
import { type Script, sh } from './script.js';
import { parseWindowDump, WINDOW_DUMP, type WindowDump } from './window-dump.js';
import { composeWindows } from './windows.js';

const READ_ATTEMPTS = 3;
const FALLBACK_ATTEMPTS = 2;
// Enough for the fabric to record one step and turn to the next, and less than the helper takes to start.
const FRESH_FOR_MS = 250;
// A dump that finds no quiet moment has already waited ten seconds.
const RETRY_WITHIN_MS = 12_000;
// No window has the focus while an app is starting, which can take seconds.
const FOCUS_POLLS = 25;
// About 15 s for a cold start on a slow phone, and a second for the app in front to give way.
const LAUNCH_POLLS = { toDraw: 75, toLeave: 5 };
const WAKE_POLLS = 5;
const PNG_START = Buffer.from('89504e470d0a1a0a', 'hex');
const PNG_END = Buffer.from('49454e44ae426082', 'hex');

/** Long enough for an app to react to an input. Pauses run on the phone, so they cost no round trip. */
export const PAUSE = sh`sleep 0.15`;

/** The accessibility tree, or why there is none, and the windows as they were once it had been read. */
export type Reading = { windows: string } & ({ xml: string } | { fault: string });

export interface TreeSource {
  readTree(settled: boolean): Promise<Reading>;
}

/** What the caller was last told is in front. An input is sent only while that still holds. */
interface LastSeen {
  foreground: Foreground;
  windowId?: string;
  screen?: Screen;
}

function treesIn(reading: Reading): ScreenWindow[] | string {
  if ('fault' in reading) return reading.fault;
  try {
    // Appium's server can add any app's toast to the source, labelled as Settings.
    return parseDump(reading.xml).windows.filter(({ root }) => root?.className !== 'android.widget.Toast');
  } catch (error) {
    if (error instanceof FabricError && error.code === 'too_large') throw deviceError(error.message);
    return messageOf(error).replace(/\.$/, '');
  }
}

function sizeOf(dump: WindowDump) {
  if (!dump.size) throw deviceError("The phone's window manager did not answer. Try again shortly.");
  return dump.size;
}

/** Everything that looks at the phone. */
export class ScreenReader {
  last?: LastSeen;
  /** Why the last read needed its fallback, if it did. */
  fallbackReason?: string;
  private ahead?: { reading: Reading; windowId?: string; madeAt: number };

  constructor(
    private readonly adb: AdbConnection,
    private readonly home: () => Activity,
  ) {}

  async foreground(): Promise<Foreground> {
    const dump = await this.windowsAfter();
    return this.settle((await this.wake(dump)) ?? dump);
  }

  /** What is in front by the given dump or, while no window has the focus, by a few more. */
  async settle(first: WindowDump): Promise<Foreground> {
    let foreground = this.noteForeground(first);
    for (let poll = 0; poll < FOCUS_POLLS && foreground.package === null; poll++) {
      foreground = this.noteForeground(await this.windowsAfter(PAUSE));
    }
    return foreground;
  }

  /** What is in front by a reading that was made along with an input. The next read is given it, if it comes at once. */
  async settleWith(reading: Reading): Promise<Foreground> {
    const dump = parseWindowDump(reading.windows);
    if (foregroundOf(dump, this.home()).package !== null) {
      this.ahead = { reading, windowId: focusedWindow(dump)?.id, madeAt: performance.now() };
    }
    return this.settle(dump);
  }

  /** The same, after a launch that did not wait for its app. The reading is kept only if that app had drawn by then. */
  async settleLaunchWith(reading: Reading): Promise<Foreground> {
    const leftId = this.last?.windowId;
    const first = parseWindowDump(reading.windows);
    let dump = first;
    for (let poll = 0; poll < LAUNCH_POLLS.toDraw; poll++) {
      const window = foregroundOf(dump, this.home()).package === null ? undefined : focusedWindow(dump);
      if (window?.hasDrawn && (window.id !== leftId || poll >= LAUNCH_POLLS.toLeave)) break;
      dump = await this.windowsAfter(PAUSE);
    }
    return dump === first ? this.settleWith(reading) : this.noteForeground(dump);
  }

  /** Call before anything that may change the screen. */
  forgetReading(): void {
    this.ahead = undefined;
  }

  /** Reads with `source`. If that keeps giving no tree of the app in front, reads with `fallback`. */
  async read(source: TreeSource, settled: boolean, fallback?: TreeSource): Promise<Screen> {
    const retryUntil = performance.now() + RETRY_WITHIN_MS;
    // A source that failed on the last read gets no second chance on this one.
    const ownAttempts = !fallback ? READ_ATTEMPTS : this.fallbackReason ? 1 : 2;
    const attempts = ownAttempts + (fallback ? FALLBACK_ATTEMPTS : 0);
    let ownFault: string | undefined;
    for (let attempt = 1; ; attempt++) {
      const isFallback = fallback !== undefined && attempt > ownAttempts;
      const reading = this.takeReading() ?? (await (isFallback ? fallback : source).readTree(settled || attempt > 1));
      const dump = parseWindowDump(reading.windows);
      const wasAsleep = await this.wake(dump);
      const trees = wasAsleep ? 'the screen kept turning off' : treesIn(reading);
      const isLate = !wasAsleep && performance.now() > retryUntil && (isFallback || !fallback);
      const isLast = attempt >= attempts || isLate;
      if (!isFallback) ownFault = typeof trees === 'string' ? trees : 'the helper gave no tree of the app in front';
      if (typeof trees === 'string') {
        if (isLast) throw deviceError(`The screen could not be read: ${trees}. Try again, or take another step first.`);
        continue;
      }
      const size = sizeOf(dump);
      const foreground = this.noteForeground(dump);
      const screen = { ...size, foreground, windows: composeWindows(dump, size, trees) };
      const hasTree = screen.windows.some((window) => window.root && window.package === foreground.package);
      if (hasTree) this.fallbackReason = isFallback ? ownFault : undefined;
      if (hasTree || isLast) {
        this.last = { foreground, windowId: this.last?.windowId, screen };
        return screen;
      }
      if (attempt === 1) await this.settle(dump);
    }
  }

  async screenshot(): Promise<Buffer> {
    let [picture, windows] = await this.adb.ask([sh`screencap -p`, WINDOW_DUMP]);
    const dump = parseWindowDump(windows.text);
    // With several displays screencap warns, and takes whichever comes first.
    if ((await this.wake(dump)) || picture.bytes.indexOf(PNG_START) > 0) {
      const [viewports] = await this.adb.ask([sh`dumpsys display | grep -F DisplayViewport`]);
      const id = viewports.text.match(/displayId=0, uniqueId='local:(\d+)'/)?.[1];
      [picture] = await this.adb.ask([id ? sh`screencap -p -d ${id}` : sh`screencap -p`]);
    }
    const png = picture.bytes;
    if (png.indexOf(PNG_START) !== 0 || !png.subarray(-PNG_END.length).equals(PNG_END)) {
      throw deviceError(
        'The phone gave no picture of its main display. The app may forbid screenshots: read the tree.',
      );
    }
    const { width, height } = sizeOf(dump);
    const taken = await sharp(png).metadata();
    if (taken.width === width && taken.height === height) return png;
    return sharp(png).resize(width, height, { fit: 'fill' }).toBuffer();
  }

  private takeReading(): Reading | undefined {
    const { ahead } = this;
    this.forgetReading();
    const isFresh = ahead && performance.now() - ahead.madeAt <= FRESH_FOR_MS;
    return isFresh && ahead.windowId === this.last?.windowId ? ahead.reading : undefined;
  }

  private noteForeground(dump: WindowDump): Foreground {
    this.last = { foreground: foregroundOf(dump, this.home()), windowId: focusedWindow(dump)?.id };
    return this.last.foreground;
  }

  private async windowsAfter(script: Script = sh`:`): Promise<WindowDump> {
    const [, windows] = await this.adb.ask([script, WINDOW_DUMP]);
    return parseWindowDump(windows.text);
  }

  /** Turns the screen on and swipes a plain lock away. Gives the new state, or null if there was nothing to do. */
  private async wake(first: WindowDump): Promise<WindowDump | null> {
    let dump = first;
    for (let poll = 0; dump.asleep || dump.keyguard !== 'none'; poll++) {
      if (poll === WAKE_POLLS || (dump.keyguard === 'secure' && !dump.asleep)) {
        throw new FabricError('device_locked', 'The phone is locked. Someone must unlock it by hand; then try again.');
      }
      const dismiss = dump.keyguard === 'swipe' ? sh`wm dismiss-keyguard` : sh`:`;
      dump = await this.windowsAfter(sh`input keyevent KEYCODE_WAKEUP; ${dismiss}; sleep 0.4`);
    }
    return dump === first ? null : dump;
  }
}
