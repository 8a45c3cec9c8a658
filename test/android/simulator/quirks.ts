import type { Size } from './profiles.js';

/** Faults that a test can give the simulated phone. */
export interface Quirks {
  /** One is used up by each dump. */
  dumps?: ('idle' | 'null root' | 'killed' | 'noise')[];
  /** One is used up by each run of the snapshot helper. */
  snapshots?: ('bars only' | 'crash' | 'lost chunk')[];
  /** Served in place of the screen's tree. */
  rawXml?: string;
  /** What these commands print, by their words joined with spaces, in place of what the simulator would. */
  outputs?: Record<string, { status: number; text: string }>;
  size?: Size;
  physicalSize?: Size;
  /** The maker's bars and strips are hidden. */
  fullScreen?: boolean;
  secondDisplay?: boolean;
  /** The bottom window is a hidden app's, and the one in front is printed again for hiding overlays. */
  noWallpaper?: boolean;
  focusLines?: (lines: string[]) => string[];
  silentCrashes?: boolean;
  noOwnerMatch?: boolean;
  leakyFirewall?: boolean;
  brokenServer?: boolean;
  /** As Xiaomi does until "Install via USB" is on. */
  refusesInstalls?: boolean;
  keyboardNeverStarts?: boolean;
  /** How long an app takes to draw, after a start that does not wait for it. */
  appStartMs?: number;
  /** The phone's own keyboard turns "teh" into "the". */
  autocorrects?: boolean;
  /** `pm clear` is refused, as on OPPO, or never answers. */
  clearing?: 'forbidden' | 'hangs';
  /** Content stores that the shell may not open. */
  closedStores?: string[];
  secondLauncherActivity?: boolean;
  ambiguousLinks?: boolean;
  unsuspendable?: string[];
  /** Commands that start with one of these exit 0 and do nothing. */
  ignored?: string[];
  /** Commands that start with one of these fail, and repeat their arguments as they do. */
  failing?: string[];
}
