/** Android key codes by name, grouped by who may press them. */

const WITHIN_APP = {
  enter: 66,
  tab: 61,
  space: 62,
  backspace: 67,
  forward_delete: 112,
  escape: 111,
  up: 19,
  down: 20,
  left: 21,
  right: 22,
  center: 23,
  page_up: 92,
  page_down: 93,
  move_home: 122,
  move_end: 123,
  volume_up: 24,
  volume_down: 25,
  menu: 82,
  back: 4,
  home: 3,
} as const;

// These open or drive another app or a system surface, or bring in another app's text.
const ACROSS_APPS = {
  call: 5,
  camera: 27,
  explorer: 64,
  envelope: 65,
  notification: 83,
  search: 84,
  media_play_pause: 85,
  meta_left: 117,
  meta_right: 118,
  settings: 176,
  app_switch: 187,
  contacts: 207,
  calendar: 208,
  music: 209,
  calculator: 210,
  assist: 219,
  voice_assist: 231,
  cut: 277,
  copy: 278,
  paste: 279,
  all_apps: 284,
  recent_apps: 312,
} as const;

// These put the phone to sleep, or save pixels that a lease may not be allowed.
const NEVER = { endcall: 6, power: 26, sysrq: 120, sleep: 223, screenshot: 318 } as const;

export const KEY_CODES = { ...WITHIN_APP, ...ACROSS_APPS, ...NEVER };
export type KeyName = keyof typeof KEY_CODES;
export const EVERYDAY_KEYS = Object.keys(WITHIN_APP) as KeyName[];

const ALIASES: Record<string, KeyName> = {
  return: 'enter',
  del: 'backspace',
  delete: 'backspace',
  forward_del: 'forward_delete',
  esc: 'escape',
  dpad_up: 'up',
  dpad_down: 'down',
  dpad_left: 'left',
  dpad_right: 'right',
  dpad_center: 'center',
  recents: 'app_switch',
  notifications: 'notification',
};

const spelling = (key: string | number) =>
  String(key)
    .trim()
    .toLowerCase()
    .replace(/^keycode_/, '')
    .replace(/[\s_-]/g, '');

const BY_SPELLING = new Map<string, KeyName>([
  ...(Object.entries(KEY_CODES) as [KeyName, number][]).flatMap(([name, code]): [string, KeyName][] => [
    [spelling(name), name],
    [spelling(code), name],
  ]),
  ...Object.entries(ALIASES).map(([alias, name]): [string, KeyName] => [spelling(alias), name]),
]);

/** Reads `page_down`, `PageDown`, `KEYCODE_PAGE_DOWN` and `93` alike. */
export function keyNamed(key: string | number): KeyName | undefined {
  // "3" is far more likely to mean the digit than the code of Home.
  if (typeof key === 'string' && /^\d$/.test(spelling(key))) return undefined;
  return BY_SPELLING.get(spelling(key));
}

export function keyAllowed(key: KeyName, anyApp: boolean): boolean {
  return key in WITHIN_APP || (anyApp && key in ACROSS_APPS);
}
