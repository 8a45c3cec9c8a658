import type { LogLine } from '../../core/app-log.js';
import { type FabricError, unavailable } from '../../core/errors.js';
import type { KeyName } from '../../core/keys.js';
import type { Orientation } from '../../core/orientation.js';
import type { Foreground, Point, Screen } from '../../core/screen/model.js';

/**
 * What every driver provides. It only operates the phone: checks and records happen above it.
 *
 * They fail with a FabricError whose message holds no screen content and no typed text:
 * `device_offline` when nothing reached the phone, `deadlineMissed()` when the fence lapsed before anything was sent,
 * `outcome_unknown` when an input may have reached it, `device_locked`, `install_failed`, `no_launcher_activity`,
 * and otherwise `device_error`. They never repeat an input.
 */
export interface PhoneDriver {
  /** True when the phone itself refuses a stale fence, so that a paused worker cannot act on it late. */
  readonly enforcesFence: boolean;

  /** Connects if need be, and says whether the phone can be used. Changes nothing on it that a user would see. */
  probe(): Promise<Health>;

  /** Wakes the phone and goes home. A driver may also shut out the apps that the lease may not use. */
  beginLease(allowedApps: readonly string[] | 'any', fence: Fence): Promise<Foreground>;

  /** Undoes `beginLease`, even one made by a worker that has since died. With `wipe`, then cleans the phone. */
  endLease(options: { wipe: boolean }, fence: Fence): Promise<void>;

  /** A fresh read. With `settled`, waits briefly for the screen to stop changing first. */
  read(options?: { settled?: boolean }): Promise<Screen>;

  /** Cheaper than `read`. */
  foreground(): Promise<Foreground>;

  /** The display as a PNG, or anything else that sharp reads, at the size that `read` reports. */
  screenshot(): Promise<Buffer>;

  /** The apps that can be launched. */
  apps(): Promise<InstalledApp[]>;

  /** The one activity that would handle this, or null when there is none or the system would ask the user. */
  resolve(query: ActivityQuery): Promise<Activity | null>;

  canType(text: string): Promise<boolean>;

  /** Sends one input, unless the fence has lapsed, and says what is in front once the phone has reacted. */
  perform(input: Input, fence: Fence, options?: PerformOptions): Promise<Foreground>;

  /** The log of a crash or hang of this app that has not been reported yet, or null. Dismisses its dialog. */
  takeCrash(app: string, fence: Fence): Promise<string | null>;

  /** What this app alone has logged since the lease began or `clearTraces`, oldest first. Old lines may be gone. */
  logs(app: string): Promise<LogLine[]>;

  /** Clears the clipboard and starts the logs afresh, so that an agent cannot get at what the owner did. */
  clearTraces(fence: Fence): Promise<void>;

  /** Drops this process's connections to the phone. */
  close(): Promise<void>;
}

export interface PerformOptions {
  /** The caller's next use of the phone will be a `read`, so the driver may start it as soon as the input has gone in. */
  readFollows?: boolean;
}

/** The right to act. One step may send several inputs under the same epoch and seq. */
export interface Fence {
  /** Rises with each lease and each cleaning of the phone. */
  epoch: number;
  /** Rises with each step of a lease; 0 for cleaning. */
  seq: number;
  /** The last moment to start an input, on the database's clock. */
  deadline: Date;
  /** The same deadline on this process's clock. A driver that cannot enforce the fence asks just before it sends. */
  lapsed(): boolean;
}

/** What every driver throws for an input whose deadline passed before it was sent. */
export function deadlineMissed(): FabricError {
  return unavailable('The step missed its deadline before it reached the phone.');
}

export type Health = { online: true; transport?: string; transportReason?: string } | { online: false; reason: string };

export interface InstalledApp {
  package: string;
  name?: string;
}

export interface Activity {
  package: string;
  name: string;
}

export interface Intent {
  action: string;
  data?: string;
  extras?: Record<string, string | number | boolean>;
}

/** An app's main activity, or the handler of an intent. */
export type ActivityQuery = { package: string; intent?: undefined } | { package?: string; intent: Intent };

export interface Apk {
  package: string;
  sizeBytes: number;
  /** For a split APK: the size of each part. They lie one after another. */
  partSizes?: number[] | null;
  /** The whole, or one part of a split APK. */
  open(part?: number): AsyncIterable<Uint8Array>;
}

export type Input =
  | { type: 'tap' | 'double_tap' | 'long_press'; at: Point }
  /** `at` lies in the field, which is tapped first unless it is `focused`. The text goes after what it holds. */
  | { type: 'type'; at: Point; focused: boolean; text: string; replace: boolean; submit: boolean }
  | { type: 'swipe'; from: Point; to: Point; durationMs: number }
  | { type: 'key'; key: KeyName }
  /** Does nothing when no keyboard is open, and never navigates. */
  | { type: 'hide_keyboard' }
  | { type: 'start'; activity: Activity; intent?: Intent }
  | { type: 'stop' | 'uninstall' | 'clear_data'; package: string }
  /** Grants or revokes runtime permissions, by Android's names. `all` stands for those that are not named. */
  | { type: 'permissions'; package: string; permissions: Record<string, boolean> }
  /** Lasts until the lease ends. */
  | { type: 'rotate'; orientation: Orientation }
  | { type: 'install'; apk: Apk };

export type TransportName = 'helper' | 'shell' | 'uiautomator2';

/** What enrolment says of an Android phone. */
export interface AndroidEnrolment {
  serial: string;
  transport: 'auto' | TransportName;
  /** Only such a phone is ever wiped, or has apps suspended. */
  wipe: boolean;
  /** It has been removed from the pool, and its last `endLease` takes the fabric's own apps off it. */
  unenrolled?: boolean;
  /** Where the driver keeps what it knows of this phone, which outlives the worker. */
  state: { load(): Promise<unknown>; save(state: unknown): Promise<void> };
}
