import type { Rect } from '../../../core/screen/model.js';

/** The ways in which real phones differ, each taken from published output of such a phone. */

export interface Size {
  width: number;
  height: number;
}

/** A window that the system keeps above every app. */
export interface SystemWindow {
  title: string;
  package: string;
  type: string;
  bounds: Rect;
  flags: string;
  privateFlags?: string;
  /** Further lines of its attributes. */
  attributes?: string[];
  /** The part that takes touches, if not all of it. */
  takes?: Rect;
}

export interface Profile {
  apiLevel: number;
  /** `su` is an emulator's: a debuggable build whose adbd runs as shell. */
  root: 'none' | 'su' | 'adbd';
  /** Beside user 0. The shell may not enter them. */
  otherUsers: Record<number, string>;
  contactsStore: string;
  windows(size: Size): SystemWindow[];
  /** What `dumpsys window` prints between `Window{` and `}`. */
  nameWindow(id: string, window: { title: string; package: string; type: string }): string;
  printFlags(field: 'fl' | 'pfl', names: string): string;
}

const SYSTEM_UI = 'com.android.systemui';
const rect = (left: number, top: number, right: number, bottom: number): Rect => ({ left, top, right, bottom });

/** From WindowManager.LayoutParams. */
const FLAG_VALUES: Record<string, number> = {
  NOT_FOCUSABLE: 0x8,
  NOT_TOUCHABLE: 0x10,
  NOT_TOUCH_MODAL: 0x20,
  KEEP_SCREEN_ON: 0x80,
  LAYOUT_IN_SCREEN: 0x100,
  SPLIT_TOUCH: 0x800000,
  HARDWARE_ACCELERATED: 0x1000000,
  FLAG_SLIPPERY: 0x20000000,
  SHOW_FOR_ALL_USERS: 0x10,
  NO_MOVE_ANIMATION: 0x40,
  IS_ROUNDED_CORNERS_OVERLAY: 0x100000,
  USE_BLAST: 0x2000000,
};
const TYPE_NUMBERS: Record<string, number> = {
  BASE_APPLICATION: 1,
  DRAWN_APPLICATION: 4,
  APPLICATION_PANEL: 1000,
  STATUS_BAR: 2000,
  SYSTEM_ALERT: 2003,
  INPUT_METHOD: 2011,
  WALLPAPER: 2013,
  NAVIGATION_BAR_PANEL: 2024,
  APPLICATION_OVERLAY: 2038,
};

const corners = ({ width, height }: Size): SystemWindow[] =>
  Object.entries({
    ScreenDecorOverlay: rect(0, 0, width, 128),
    ScreenDecorOverlayBottom: rect(0, height - 128, width, height),
  }).map(([title, bounds]) => ({
    title,
    bounds,
    package: SYSTEM_UI,
    type: 'NAVIGATION_BAR_PANEL',
    flags: 'NOT_FOCUSABLE NOT_TOUCHABLE NOT_TOUCH_MODAL LAYOUT_IN_SCREEN SPLIT_TOUCH FLAG_SLIPPERY',
    privateFlags: 'SHOW_FOR_ALL_USERS NO_MOVE_ANIMATION IS_ROUNDED_CORNERS_OVERLAY USE_BLAST',
    takes: rect(0, 0, 0, 0),
  }));

const navigationBar = ({ width, height }: Size, barHeight: number): SystemWindow => ({
  title: 'NavigationBar0',
  package: SYSTEM_UI,
  type: 'NAVIGATION_BAR',
  bounds: rect(0, height - barHeight, width, height),
  flags: 'NOT_FOCUSABLE NOT_TOUCH_MODAL SPLIT_TOUCH',
});

/** A Pixel 6 image of Android 14, with gesture navigation. Its bar's window is twice as tall as the bar. */
const emulator: Profile = {
  apiLevel: 34,
  root: 'su',
  otherUsers: {},
  contactsStore: 'com.android.providers.contacts',
  windows: (size) => [
    {
      ...navigationBar(size, 126),
      attributes: [
        '        InsetsFrameProvider: {id=#51c20001, index=0, type=navigationBars, source=FRAME, flags=[SUPPRESS_SCRIM], ' +
          'insetsSize=Insets{left=0, top=0, right=0, bottom=63}}',
      ],
      takes: rect(0, size.height - 63, size.width, size.height),
    },
    ...corners(size),
  ],
  nameWindow: (id, { title }) => `${id} u0 ${title}`,
  printFlags: (_field, names) => names,
};

/** One UI prints flags in hexadecimal, keeps a handle at the right edge, and has a Secure Folder. */
const samsung: Profile = {
  ...emulator,
  apiLevel: 33,
  root: 'none',
  otherUsers: { 150: 'Secure Folder' },
  contactsStore: 'com.samsung.android.providers.contacts',
  windows: (size) => [
    navigationBar(size, 45),
    {
      title: 'com.samsung.android.app.cocktailbarservice/com.samsung.android.app.cocktailbarservice.CocktailBarService',
      package: 'com.samsung.android.app.cocktailbarservice',
      type: 'EDGE_OVERLAY',
      bounds: rect(size.width - 67, 398, size.width, 740),
      flags: 'NOT_FOCUSABLE LAYOUT_IN_SCREEN SPLIT_TOUCH HARDWARE_ACCELERATED',
      privateFlags: 'SHOW_FOR_ALL_USERS NO_MOVE_ANIMATION',
    },
    ...corners(size),
  ],
  printFlags: (_field, names) =>
    names
      .split(' ')
      .reduce((bits, name) => bits + (FLAG_VALUES[name] ?? 0), 0)
      .toString(16),
};

/** vivo has gesture strips in place of a navigation bar, and names every window but an activity's by its owner too. */
const vivo: Profile = {
  ...emulator,
  apiLevel: 35,
  root: 'none',
  otherUsers: { 999: 'AppClone' },
  windows: ({ width, height }) =>
    Object.entries({
      'SideSlideGestureBar-Left': rect(0, 81, 68, height - 50),
      'SideSlideGestureBar-Right': rect(width - 68, 81, width, height - 50),
      'SideSlideGestureBar-Bottom': rect(0, height - 50, width, height),
      side_dock_gesture_bar: rect(width - 72, 192, width + 144, 468),
    }).map(([title, bounds]) => ({
      title,
      bounds,
      package: 'com.vivo.upslide',
      type: 'NAVIGATION_BAR_PANEL',
      flags: 'NOT_FOCUSABLE LAYOUT_IN_SCREEN HARDWARE_ACCELERATED',
    })),
  nameWindow: (id, { title, package: owner, type }) =>
    `${type === 'BASE_APPLICATION' ? '' : `${owner}:`}${id} u0 ${title} type=${TYPE_NUMBERS[type] ?? (Number(type) || 2008)} `,
};

export const PROFILES = { emulator, samsung, vivo };
export type ProfileName = keyof typeof PROFILES;
