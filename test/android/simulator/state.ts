import { createHash, randomUUID } from 'node:crypto';
import { appFor } from '../../../activities/devices/mock/apps/index.js';
import {
  apply,
  type Dump,
  initialState,
  type MachineInput,
  screenOf,
} from '../../../activities/devices/mock/machine.js';
import { SYSTEM_PACKAGES } from '../../../activities/devices/mock/system-ui.js';
import type { Intent } from '../../../activities/devices/phone.js';
import { holds } from '../../../core/screen/geometry.js';
import type { Point, Rect, UiNode } from '../../../core/screen/model.js';

export const SERVER = 'io.appium.uiautomator2.server';
export const HOME_ACTIVITY = `${SYSTEM_PACKAGES.launcher}/.Launcher`;

export interface PhoneOptions {
  /** `su` is an emulator's: a debuggable build whose adbd runs as shell. */
  root?: 'none' | 'su' | 'adbd';
  apiLevel?: number;
  dumps?: Dump[];
}

/** A window as the window manager has it. */
export interface SimWindow {
  title: string;
  package: string;
  type: string;
  bounds: Rect;
  root?: UiNode | null;
  flags?: string;
  alpha?: string;
  display?: number;
  touchable?: Rect;
  takesFocus?: boolean;
  hidden?: boolean;
}

export interface Package {
  path: string;
  sha256: string;
  system?: boolean;
  installer?: string;
}

export const idOf = (name: string) => createHash('sha1').update(name).digest('hex').slice(0, 7);

export const installedAt = (name: string, sha256: string): Package => ({
  path: `/data/app/~~${idOf(randomUUID())}==/${name}-${idOf(randomUUID())}==/base.apk`,
  sha256,
});

const builtIn = (name: string): Package => ({ path: `/system/app/${name}/${name}.apk`, sha256: '', system: true });

/** Google's launcher keeps this over itself. */
const NEWS_FEED = {
  title: 'Feed',
  package: SYSTEM_PACKAGES.launcher,
  type: 'DRAWN_APPLICATION',
  flags: 'NOT_FOCUSABLE NOT_TOUCHABLE',
  alpha: '0.0',
};

/** What the simulated phone holds. The mock's machine runs its apps; the rest is Android around them. */
export class PhoneState {
  readonly root: NonNullable<PhoneOptions['root']>;
  readonly apiLevel: number;
  readonly dumps: Dump[];
  machine = initialState();
  packages = new Map<string, Package>();
  suspended = new Set<string>();
  properties = new Map<string, string>();
  files = new Map<string, string>();
  firewall = new Set<string>();
  log: { atMs: number; pid: number; tag: string; line: string }[] = [];
  accounts: { name: string; type: string }[] = [];
  recents = new Map<number, string>();
  /** Apps whose recent task has no activity left, and so up to Android 11 no stack. */
  closedTasks = new Set<string>();
  settings = new Map([['android_id', idOf(randomUUID())]]);
  clipboard = '';
  isAwake = true;
  /** Between `stop` and `start`. */
  isStopped = false;
  lock: 'none' | 'swipe' | 'secure' = 'none';
  isAllSelected = false;
  /** Above the mock's own, from bottom to top. */
  extraWindows: SimWindow[] = [];
  toast?: string;

  /** What reached the phone, for tests to look at. */
  commands: string[][] = [];
  touches: { at: Point; package?: string }[] = [];
  intents: Intent[] = [];

  /** Faults, and the ways in which phones differ. */
  quirks: {
    /** One is used up by each dump. */
    dumps?: ('idle' | 'null root' | 'killed' | 'noise')[];
    /** Served in place of the screen's tree. */
    rawXml?: string;
    size?: { width: number; height: number };
    physicalSize?: { width: number; height: number };
    secondDisplay?: boolean;
    /** The bottom window is a hidden app's, and the one in front is printed again for hiding overlays. */
    noWallpaper?: boolean;
    focusLines?: (lines: string[]) => string[];
    silentCrashes?: boolean;
    noOwnerMatch?: boolean;
    leakyFirewall?: boolean;
    brokenServer?: boolean;
    secondLauncherActivity?: boolean;
    ambiguousLinks?: boolean;
    unsuspendable?: string[];
    /** Commands that start with one of these exit 0 and do nothing. */
    ignored?: string[];
    /** Commands that start with one of these fail, and repeat their arguments as they do. */
    failing?: string[];
  } = {};

  private lastTask = 100;

  constructor({ root = 'none', apiLevel = 34, dumps = [] }: PhoneOptions) {
    [this.root, this.apiLevel, this.dumps] = [root, apiLevel, dumps];
    for (const name of [...Object.values(SYSTEM_PACKAGES), 'com.android.providers.contacts']) {
      this.packages.set(name, builtIn(name));
    }
    for (const { package: name } of this.machine.apps) {
      const sha256 = createHash('sha256').update(name).digest('hex');
      this.packages.set(name, appFor(name).system ? builtIn(name) : installedAt(name, sha256));
    }
    this.properties.set('sys.boot_completed', '1').set('ro.build.version.sdk', String(apiLevel));
    this.properties.set('ro.debuggable', root === 'none' ? '0' : '1');
  }

  get screen() {
    return screenOf(this.machine, Date.now(), this.dumps);
  }

  get size() {
    const { width, height } = this.quirks.size ?? this.screen;
    return { width, height };
  }

  /** The resumed activity, as `package/class`. */
  get activity(): string {
    const { package: app, screen, role } = this.screen.foreground;
    if (role === 'launcher' || role === 'crash_dialog') return HOME_ACTIVITY;
    return `${app}/.${role === 'app' ? '' : 'permission.ui.'}${screen.replace(/\W/g, '_')}`;
  }

  /** From bottom to top. */
  get windows(): SimWindow[] {
    const { windows, foreground } = this.screen;
    const display = { left: 0, top: 0, right: this.size.width, bottom: this.size.height };
    const system = { package: SYSTEM_PACKAGES.statusBar, bounds: display };
    const front = windows.findLast(({ kind }) => kind === 'app');
    const own = windows.map((window, index): SimWindow => {
      const base = { package: window.package as string, bounds: window.bounds, root: window.root };
      if (window.kind === 'system_bar') return { ...base, title: `StatusBar${index}`, type: 'STATUS_BAR' };
      if (window.kind === 'keyboard') {
        return { ...base, title: 'InputMethod', type: 'INPUT_METHOD', bounds: display, touchable: window.bounds };
      }
      if (foreground.role === 'crash_dialog') {
        return { ...base, title: `Application Error: ${foreground.about}`, type: 'SYSTEM_ALERT', takesFocus: true };
      }
      const title = window === front ? this.activity : `PopupWindow:${index}`;
      return {
        ...base,
        title,
        type: 'BASE_APPLICATION',
        takesFocus: window === front,
        bounds: this.quirks.size ? display : base.bounds,
      };
    });
    return [
      ...(this.quirks.noWallpaper ? [] : [{ ...system, title: 'ImageWallpaper', type: 'WALLPAPER' }]),
      {
        ...system,
        title: 'com.example.bank/.Hidden',
        package: 'com.example.bank',
        type: 'BASE_APPLICATION',
        hidden: true,
      },
      ...own,
      ...(foreground.role === 'launcher' ? [{ ...NEWS_FEED, bounds: display }] : []),
      ...this.extraWindows,
      { ...system, title: 'ScreenDecorOverlay', type: 'NAVIGATION_BAR_PANEL', flags: 'NOT_FOCUSABLE NOT_TOUCHABLE' },
    ];
  }

  get focusedWindow(): SimWindow | undefined {
    return this.windows.findLast((window) => window.takesFocus && !window.display);
  }

  touch(at: Point, input: MachineInput) {
    const over = this.extraWindows.findLast((it) => !it.display && holds(it.touchable ?? it.bounds, at));
    const hit = over ?? this.screen.windows.findLast((it) => holds(it.bounds, at));
    this.touches.push({ at, package: hit?.package ?? undefined });
    this.isAllSelected = false;
    if (!over) this.apply(input);
  }

  apply(input: MachineInput) {
    const before = this.machine;
    this.machine = apply(before, input, Date.now(), this.dumps).state;
    const front = this.machine.front.at(-1);
    if (front && this.suspended.has(front)) {
      // Android shows a dialog of its own instead.
      this.machine = before;
      const bounds = { left: 90, top: 900, right: 990, bottom: 1400 };
      this.extraWindows.push({
        title: 'SuspendedApp',
        package: 'android',
        type: 'SYSTEM_DIALOG',
        bounds,
        takesFocus: true,
      });
    } else if (front && ![...this.recents.values()].includes(front)) this.recents.set(++this.lastTask, front);
    for (const app of this.machine.apps.filter(({ crashLog }) => crashLog)) {
      this.write('AndroidRuntime', app.crashLog as string);
      delete app.crashLog;
      if (this.quirks.silentCrashes) delete this.machine.crashDialog;
    }
  }

  write(tag: string, message: string, pid = 4242) {
    const atMs = Date.now();
    this.log.push(...message.split('\n').map((line) => ({ atMs, pid, tag, line })));
  }

  /** The commands that start with these words. */
  ran(prefix: string): string[][] {
    return this.commands.filter((command) => `${command.join(' ')} `.startsWith(`${prefix} `));
  }

  /** What the focused field holds, a password included. */
  get fieldText(): string | undefined {
    const page = this.machine.apps.find((app) => app.package === this.machine.front.at(-1))?.pages.at(-1);
    return page?.focus === undefined ? undefined : (page.values[page.focus] ?? '');
  }
}
