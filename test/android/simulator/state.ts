import { createHash, randomUUID } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { appFor } from '../../../activities/devices/mock/apps/index.js';
import {
  apply,
  type Dump,
  initialState,
  type MachineInput,
  type MockState,
  screenOf,
} from '../../../activities/devices/mock/machine.js';
import { SYSTEM_PACKAGES } from '../../../activities/devices/mock/system-ui.js';
import type { Intent } from '../../../activities/devices/phone.js';
import { containsPoint } from '../../../core/screen/geometry.js';
import type { Point, Rect, Screen, UiNode } from '../../../core/screen/model.js';
import { PROFILES, type Profile, type ProfileName } from './profiles.js';
import type { Quirks } from './quirks.js';
import type { Weight } from './times.js';

export const SERVER = 'io.appium.uiautomator2.server';
export const SNAPSHOT_HELPER = 'com.callstack.agentdevice.snapshothelper';
export const KEYBOARD_HELPER = 'com.callstack.agentdevice.imehelper';
export const HOME_ACTIVITY = `${SYSTEM_PACKAGES.launcher}/.Launcher`;
export const OWN_KEYBOARD = `${SYSTEM_PACKAGES.keyboard}/.LatinIME`;
export const MOCK_SETTINGS = 'com.example.settings';

export interface PhoneOptions {
  profile?: ProfileName;
  /** These two override the profile. */
  root?: Profile['root'];
  apiLevel?: number;
  dumps?: Dump[];
  /** How long its screens take to read. */
  screens?: Weight;
  /** The name under which the mock's Settings app appears, such as the real one's. */
  settingsPackage?: string;
}

/** A window as the window manager has it. */
export interface SimWindow {
  title: string;
  package: string;
  type: string;
  bounds: Rect;
  root?: UiNode | null;
  flags?: string;
  privateFlags?: string;
  attributes?: string[];
  alpha?: string;
  display?: number;
  touchable?: Rect;
  takesFocus?: boolean;
  hidden?: boolean;
  undrawn?: boolean;
}

export interface Package {
  path: string;
  sha256: string;
  system?: boolean;
  installer?: string;
}

export const idOf = (name: string) => crc32(name).toString(16);

/** A command as tests name it: without its time limit and its user. */
export const plainly = (command: string[]) => command.join(' ').replace(/^timeout \d+ | --user \d+/g, '');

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
  readonly profile: Profile;
  screens: Weight;
  readonly settingsPackage: string;
  readonly root: Profile['root'];
  readonly apiLevel: number;
  readonly dumps: Dump[];
  machine = initialState();
  packages = new Map<string, Package>();
  suspended = new Set<string>();
  properties = new Map<string, string>();
  files = new Map<string, string>();
  firewall = new Set<string>();
  log: { atMs: number; pid: number; tag: string; line: string; uid?: number; level?: string }[] = [];
  /** The parts written to each open install session. */
  installSessions = new Map<string, { package?: string; parts: Buffer[] }>();
  /** Apps that were signed to share a uid. */
  sharedUids = new Map<string, number>();
  accounts: { name: string; type: string }[] = [];
  recents = new Map<number, string>();
  /** Apps whose recent task has no activity left, and so up to Android 11 no stack. */
  closedTasks = new Set<string>();
  /** By `namespace/name`. */
  settings = new Map([
    ['secure/android_id', idOf(randomUUID())],
    ['secure/default_input_method', OWN_KEYBOARD],
    ['system/screen_off_timeout', '30000'],
    ['global/stay_on_while_plugged_in', '0'],
    ['global/wifi_on', '1'],
  ]);
  users: Map<number, string>;
  networks = new Map([[0, 'Rack 2']]);
  disabled = new Set<string>();
  /** How many rows each content store holds, by its authority. */
  storeRows = new Map<string, number>();
  shellMayWriteSms = false;
  enabledKeyboards = new Set([OWN_KEYBOARD]);
  keyboardStartsAtMs = 0;
  /** It has restarted, and has yet to get through the home screen that Settings holds. */
  isStarting = false;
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

  /** The texts that Android would still hold from broadcasts. */
  broadcastHistory: string[] = [];
  /** How often a tree was read, and how long all commands so far would have taken on a real phone. */
  reads = 0;
  clockMs = 0;
  /** An app that is starting has no window at first. It then has one with the focus, but with nothing drawn in it. */
  appStart = { addsWindowAtMs: 0, drawsAtMs: 0 };

  quirks: Quirks = {};

  private shown?: { machine: MockState; atMs: number; screen: Screen };
  private lastTask = 100;

  constructor(options: PhoneOptions) {
    const profile = PROFILES[options.profile ?? 'emulator'];
    const { root = profile.root, apiLevel = profile.apiLevel, dumps = [], screens = 'light' } = options;
    [this.profile, this.root, this.apiLevel, this.dumps, this.screens] = [profile, root, apiLevel, dumps, screens];
    this.settingsPackage = options.settingsPackage ?? MOCK_SETTINGS;
    this.users = new Map(Object.entries({ 0: 'Owner', ...profile.otherUsers }).map(([id, name]) => [Number(id), name]));
    for (const name of [...Object.values(SYSTEM_PACKAGES), profile.contactsStore, 'com.android.providers.telephony']) {
      this.packages.set(name, builtIn(name));
    }
    for (const { package: name } of this.machine.apps) {
      const sha256 = createHash('sha256').update(name).digest('hex');
      this.packages.set(name, appFor(name).system ? builtIn(name) : installedAt(name, sha256));
    }
    this.properties.set('sys.boot_completed', '1').set('ro.build.version.sdk', String(apiLevel));
    this.properties.set('ro.debuggable', root === 'none' ? '0' : '1');
  }

  /** One command asks for this many times over, so it is kept until the machine or the time changes. */
  get screen() {
    const [{ machine, shown }, atMs] = [this, Date.now()];
    if (shown?.machine === machine && atMs - shown.atMs < 50) return shown.screen;
    this.shown = { machine, atMs, screen: screenOf(machine, atMs, this.dumps) };
    return this.shown.screen;
  }

  /** Changes the mock's state in a way that no input could. */
  arrange(change: (machine: MockState) => void) {
    this.machine = structuredClone(this.machine);
    change(this.machine);
  }

  get usesHelperKeyboard() {
    return Boolean(this.settings.get('secure/default_input_method')?.startsWith(KEYBOARD_HELPER));
  }

  /** Text on its way out of the phone, with Settings under the name that this phone gives it. */
  renamed(text: string): string {
    return this.settingsPackage === MOCK_SETTINGS ? text : text.replaceAll(MOCK_SETTINGS, this.settingsPackage);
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
    // The helper keyboard draws nothing.
    const drawn = windows
      .filter(({ kind }) => kind !== 'keyboard' || !this.usesHelperKeyboard)
      .filter(({ kind }) => kind !== 'app' || this.clockMs >= this.appStart.addsWindowAtMs);
    const own = drawn.map((window, index): SimWindow => {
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
        ...(this.clockMs < this.appStart.drawsAtMs && { undrawn: true, root: null }),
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
      ...this.systemWindows,
    ];
  }

  private get systemWindows() {
    return this.quirks.fullScreen ? [] : this.profile.windows(this.size);
  }

  get focusedWindow(): SimWindow | undefined {
    return this.windows.findLast((window) => window.takesFocus && !window.display);
  }

  touch(at: Point, input: MachineInput) {
    const over =
      this.systemWindows.findLast((it) => containsPoint(it.takes ?? it.bounds, at)) ??
      this.extraWindows.findLast((it) => !it.display && containsPoint(it.touchable ?? it.bounds, at));
    const hit = over ?? this.screen.windows.findLast((it) => containsPoint(it.bounds, at));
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
    for (const app of this.machine.apps) {
      const [uid, lines] = [this.uidOf(app.package), app.log?.filter(({ level }) => level !== 'E') ?? []];
      for (const { atMs, level, tag, message } of lines)
        this.log.push({ atMs, pid: 4242, uid, level, tag, line: message });
      delete app.log;
    }
    for (const app of this.machine.apps.filter(({ crashLog }) => crashLog)) {
      this.write('AndroidRuntime', app.crashLog as string, 4242, this.uidOf(app.package));
      delete app.crashLog;
      if (this.quirks.silentCrashes) delete this.machine.crashDialog;
    }
  }

  uidOf(name: string): number {
    return this.sharedUids.get(name) ?? (name === MOCK_SETTINGS ? 1000 : 10_000 + (crc32(name) % 9973));
  }

  write(tag: string, message: string, pid = 4242, uid = 1000) {
    const atMs = Date.now();
    this.log.push(...message.split('\n').map((line) => ({ atMs, pid, tag, line, uid })));
  }

  /** The commands that start with these words. */
  ran(prefix: string): string[][] {
    return this.commands.filter((command) => `${plainly(command)} `.startsWith(`${prefix} `));
  }

  /** What the focused field holds, a password included. */
  get fieldText(): string | undefined {
    const page = this.machine.apps.find((app) => app.package === this.machine.front.at(-1))?.pages.at(-1);
    return page?.focus === undefined ? undefined : (page.values[page.focus] ?? '');
  }
}
