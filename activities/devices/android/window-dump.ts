import { randomUUID } from 'node:crypto';
import type { Rect } from '../../../core/screen/model.js';
import { sh } from './script.js';

const WANTED_LINES = [
  'Display: mDisplayId=| cur=[0-9]|mCurrentFocus=|mFocusedApp=|mTopFocusedDisplayId=|mAwake=|^ *(showing|secure)=',
  'Window #|^    mDisplayId=| package=|mAttrs=|^      p?fl=|mGivenContentInsets=|touchable region=',
  'mFrame=| frame=|mHasSurface=|mDrawState=|isVisible=|type=navigationBars|providedInternalInsets=',
].join('|');
// An app chooses its windows' titles, line breaks included, so the parts are told apart by what no app can know.
const DIVIDER = randomUUID();

/** Prints what the window manager knows, and for a permission dialog who started it. */
export const WINDOW_DUMP = sh`
  w=$(for part in displays windows policy; do dumpsys window $part; echo ${DIVIDER}; done |
    grep -E ${`${WANTED_LINES}|${DIVIDER}`})
  print -r -- "$w"
  case $w in *GrantPermissionsActivity*) dumpsys activity activities | grep -E 'Hist +#|launchedFromPackage=' ;; esac`;

export interface ManagedWindow {
  /** The window manager's own name for it. Titles are whatever the app chose. */
  id: string;
  title: string;
  owner: string | null;
  /** Such as BASE_APPLICATION, or a number where Android has no name for it. */
  type: string;
  flags: string[];
  display: number;
  visible: boolean;
  /** A window gets the focus as soon as it is added, which is before its first frame. */
  hasDrawn: boolean;
  transparent: boolean;
  frame: Rect | null;
  /** The box around the part that takes touches, where the window narrows it. */
  touchable: Rect | null;
  /** How far below the top of its frame a keyboard starts. */
  contentTop: number;
  /** The height that a navigation bar keeps for itself, where it says so. Apps draw and take taps in the rest. */
  barHeight?: number;
}

export interface FocusedActivity {
  package: string;
  name: string;
  launchedFrom?: string;
}

export interface WindowDump {
  size: { width: number; height: number } | null;
  /** From top to bottom. */
  windows: ManagedWindow[];
  /** Each distinct answer that the dump gives for the main display. More than one is a disagreement. */
  focusedWindowIds: string[];
  focusedActivities: FocusedActivity[];
  /** Keys would go to another display. */
  focusIsElsewhere: boolean;
  asleep: boolean;
  keyguard: 'none' | 'swipe' | 'secure';
}

const RECT = /\[(-?\d+),(-?\d+)\]\[(-?\d+),(-?\d+)\]/.source;
const FRAME = new RegExp(`(?:mFrame| frame)=${RECT}`);
const VISIBLE_INSETS = new RegExp(`mGivenVisibleInsets=${RECT}`);
const FOCUSED_APP = /^\s*mFocusedApp=.*?ActivityRecord\{(\w+) u\d+ ([\w.]+)\/([\w.$]+)/gm;

function rectOf(match: RegExpMatchArray): Rect {
  const [left, top, right, bottom] = match.slice(1, 5).map(Number) as [number, number, number, number];
  return { left, top, right, bottom };
}

export function boxAround(rects: Rect[]): Rect | null {
  if (rects.length === 0) return null;
  const edge = (pick: typeof Math.min, side: keyof Rect) => pick(...rects.map((rect) => rect[side]));
  const { min, max } = Math;
  return { left: edge(min, 'left'), top: edge(min, 'top'), right: edge(max, 'right'), bottom: edge(max, 'bottom') };
}

/** Samsung prints flags as a hexadecimal number. These are the bits of WindowManager.LayoutParams that matter here. */
const FLAG_BITS: Record<string, Record<string, number>> = {
  fl: { NOT_FOCUSABLE: 0x8, NOT_TOUCHABLE: 0x10 },
  pfl: { IS_ROUNDED_CORNERS_OVERLAY: 0x100000 },
};

function flagsIn(body: string): string[] {
  return [...body.matchAll(/^ +(p?fl)=([\w #]*)/gm)].flatMap(([, field = '', value = '']) => {
    const hex = value.match(/^(?:#|0x)?([\da-f]+)\b/)?.[1];
    if (!hex) return value.split(' ');
    const bits = Object.entries(FLAG_BITS[field] ?? {});
    return bits.filter(([, bit]) => Number.parseInt(hex, 16) & bit).map(([name]) => name);
  });
}

/** Android 14 states the bar's inset, and Android 13 the part of its frame that is left out of it. */
function barHeightIn(body: string, frame: Rect | null): number | undefined {
  const inset = body.match(/type=navigationBars.*? insetsSize=Insets\{left=0, top=0, right=0, bottom=([1-9]\d*)/)?.[1];
  if (inset) return Number(inset);
  const leftOut = body.match(/providedInternalInsets=null Insets\{left=0, top=([1-9]\d*)/)?.[1];
  return frame && leftOut ? frame.bottom - frame.top - Number(leftOut) : undefined;
}

function parseWindow(block: string): ManagedWindow {
  const [header = '', ...lines] = block.split('\n');
  const body = lines.join('\n');
  // vivo puts the owner's package and a colon before some ids.
  const [, id = '', title = ''] = header.match(/Window\{(\S+) u\d+ (.*)\}:/) ?? [];
  const edges = body.match(FRAME);
  const frame = edges && rectOf(edges);
  const region = body.match(/touchable region=(.*)/)?.[1] ?? '';
  const insets = body.match(VISIBLE_INSETS);
  return {
    id,
    title,
    owner: body.match(/ package=(?!null\b)([\w.]+)/)?.[1] ?? null,
    type: body.match(/ ty=(\w+)/)?.[1] ?? '',
    flags: flagsIn(body),
    display: Number(body.match(/mDisplayId=(\d+)/)?.[1] ?? 0),
    visible: /^\s*isVisible=true/m.test(body) || !/^\s*(isVisible|mHasSurface)=false/m.test(body),
    hasDrawn: !/\bmDrawState=(?!HAS_DRAWN)/.test(body),
    transparent: / alpha=0\.0(?!\d)/.test(body.match(/mAttrs=.*/)?.[0] ?? ''),
    frame,
    touchable: boxAround([...region.matchAll(/\((-?\d+),(-?\d+),(-?\d+),(-?\d+)\)/g)].map(rectOf)),
    contentTop: insets ? rectOf(insets).top : 0,
    barHeight: barHeightIn(body, frame),
  };
}

const focusedIdsIn = (text: string) => [...text.matchAll(/^\s*mCurrentFocus=Window\{(\S+)/gm)].map((it) => it[1] ?? '');

export function parseWindowDump(text: string): WindowDump {
  const [displays = '', windowList = '', policy = '', history = ''] = text.split(DIVIDER);
  const sections = displays.split(/^(?= *Display: mDisplayId=)/m);
  const display = (id: string) =>
    sections.filter((it) => it.match(/^ *Display: mDisplayId=(\d+)/)?.[1] === id).join('');
  // Android 9 prints the focus once, after the windows; later versions print it under each display.
  const main = display('0') + windowList;
  const topDisplay = windowList.match(/mTopFocusedDisplayId=(\d+)/)?.[1] ?? '0';
  const size = display('0').match(/ cur=(\d+)x(\d+)/);
  const activities = [...main.matchAll(FOCUSED_APP)].map(([, id, app = '', name = '']) => {
    const record = new RegExp(`Hist +#\\d+: ActivityRecord\\{${id} .*\\n.*launchedFromPackage=([\\w.]+)`);
    return [id, { package: app, name, launchedFrom: history.match(record)?.[1] }] as const;
  });
  // After the bottom window Android prints some of the others again, such as those that hide overlays.
  const blocks = windowList
    .split(/^ {2}Window #/m)
    .slice(1)
    .map((block, index, all) => (index < all.length - 1 ? block : block.replace(/(\n *isVisible=\w+).*/s, '$1')));
  // Android numbers its windows, so a title that poses as another window repeats a number.
  const isForged = new Set(blocks.map((block) => Number.parseInt(block, 10))).size < blocks.length;
  const isSet = (name: string) => new RegExp(`^\\s*${name}=true`, 'm').test(policy);
  return {
    size: size && { width: Number(size[1]), height: Number(size[2]) },
    windows: blocks.map(parseWindow),
    focusedWindowIds: isForged ? [] : [...new Set(focusedIdsIn(main))],
    focusedActivities: [...new Map(activities).values()],
    focusIsElsewhere: topDisplay !== '0' && focusedIdsIn(display(topDisplay)).length > 0,
    asleep: /\bmAwake=false/.test(display('0') + policy),
    keyguard: isSet('showing') ? (isSet('secure') ? 'secure' : 'swipe') : 'none',
  };
}
