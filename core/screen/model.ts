/** The screen as every driver reports it, before any pruning or confinement. Units are device pixels. */

/** The package of the bars, the shade and heads-up notifications. */
export const SYSTEM_UI = 'com.android.systemui';

export interface Point {
  x: number;
  y: number;
}

/** `right` and `bottom` are exclusive. */
export interface Rect {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

/** One accessibility node. An absent flag is false, and absent text is empty. */
export interface UiNode {
  className: string;
  package: string;
  bounds: Rect;
  children: UiNode[];
  /** For a password field this is never its contents: see `filled`. */
  text?: string;
  contentDesc?: string;
  hint?: string;
  resourceId?: string;
  /** What a field says is wrong with its contents. */
  error?: string;
  clickable?: boolean;
  longClickable?: boolean;
  scrollable?: boolean;
  editable?: boolean;
  checkable?: boolean;
  checked?: boolean;
  disabled?: boolean;
  selected?: boolean;
  focused?: boolean;
  password?: boolean;
  /** A password field that holds something. */
  filled?: boolean;
  /** Among siblings, a higher number is drawn on top. Flutter, web pages and older dumps give none. */
  drawingOrder?: number;
  /** The package that a launcher icon opens, where the driver knows it. */
  opens?: string;
}

export interface ScreenWindow {
  /** Keyboards and system bars are left out of trees and masked in pictures. */
  kind: 'app' | 'keyboard' | 'system_bar';
  /** Null when the owner cannot be told, which counts as not allowed. */
  package: string | null;
  bounds: Rect;
  /** Null when the driver knows that the window is there but cannot read it. */
  root: UiNode | null;
}

/** What holds the input focus. */
export interface Foreground {
  /** Null when it cannot be told, which counts as not allowed. */
  package: string | null;
  /** The activity's short name, or `home` on the launcher. Never text from the screen. */
  screen: string;
  role: 'app' | 'launcher' | 'permission_dialog' | 'crash_dialog';
  /** For the two dialogs: the app that asked, or that crashed or hangs. */
  about?: string;
}

/** The content of a dump. Windows run from bottom to top. */
export interface Layout {
  width: number;
  height: number;
  windows: ScreenWindow[];
}

export interface Screen extends Layout {
  foreground: Foreground;
}
