import { areaOf, heightOf, intersect, widthOf } from '../../../core/screen/geometry.js';
import type { Layout, Rect, ScreenWindow } from '../../../core/screen/model.js';
import { focusedWindow } from './focus.js';
import { boxAround, type ManagedWindow, type WindowDump } from './window-dump.js';

const BAR_TYPES = ['STATUS_BAR', 'NAVIGATION_BAR', 'NAVIGATION_BAR_PANEL', 'DOCK_DIVIDER'];
// Samsung's edge handle has a type of its own, with or without a name. Xiaomi's gesture strips borrow the magnifier's.
// Like the bars' types, these are refused to ordinary apps.
const STRIP_TYPES = ['EDGE_OVERLAY', '2226', 'MAGNIFICATION_OVERLAY', '2027'];
// Up to Android 10 the status bar's own window grows to hold the shade and heads-up notifications.
const THICKEST_BAR = 1 / 5;
const NOWHERE: Rect = { left: 0, top: 0, right: 0, bottom: 0 };

type Size = Pick<Layout, 'width' | 'height'>;

function likeness(a: Rect, b: Rect): number {
  const shared = areaOf(intersect(a, b));
  return shared && shared / (areaOf(a) + areaOf(b) - shared);
}

/** Wallpaper, rounded corners and gesture hints: only the system may make these, and they show nothing of an app. */
function isDecor({ type, flags, transparent }: ManagedWindow): boolean {
  if (type === 'WALLPAPER') return true;
  // Nor does a window that can be neither seen nor touched, like the closed news feed over Google's launcher.
  if (transparent && flags.includes('NOT_TOUCHABLE')) return true;
  return (
    type === 'NAVIGATION_BAR_PANEL' && (flags.includes('IS_ROUNDED_CORNERS_OVERLAY') || flags.includes('NOT_TOUCHABLE'))
  );
}

function place(window: ManagedWindow, size: Size): Pick<ScreenWindow, 'kind' | 'bounds'> {
  const display = { left: 0, top: 0, right: size.width, bottom: size.height };
  const frame = window.frame ?? display;
  if (window.type === 'INPUT_METHOD') {
    // A keyboard's frame is often the whole display, and mostly transparent.
    const parts = [{ ...frame, top: frame.top + window.contentTop }, window.touchable ?? NOWHERE];
    const drawn = window.touchable && window.contentTop === 0 ? window.touchable : boxAround(parts.filter(areaOf));
    return { kind: 'keyboard', bounds: intersect(drawn ?? NOWHERE, display) };
  }
  const isThin = Math.min(widthOf(frame) / size.width, heightOf(frame) / size.height) <= THICKEST_BAR;
  // An edge panel that has been pulled open is neither thin nor without the focus, and counts as an app.
  const isStrip = STRIP_TYPES.includes(window.type) && window.flags.includes('NOT_FOCUSABLE');
  if (isThin && (isStrip || BAR_TYPES.includes(window.type))) {
    const isAlongBottom = widthOf(frame) > heightOf(frame);
    const top = window.barHeight && isAlongBottom ? frame.bottom - window.barHeight : frame.top;
    return { kind: 'system_bar', bounds: intersect({ ...frame, top }, display) };
  }
  return { kind: 'app', bounds: intersect(window.touchable ?? frame, display) };
}

/**
 * Every visible window, from bottom to top. The window manager says which there are and whose they are.
 * A tree is kept only if a window of its own app is there for it, so that a stale one is dropped.
 */
export function composeWindows(dump: WindowDump, size: Size, trees: ScreenWindow[]): ScreenWindow[] {
  const focused = focusedWindow(dump);
  const shown = dump.windows
    .filter((window) => window.visible && !isDecor(window))
    .flatMap((managed) => {
      const { kind, bounds } = place(managed, size);
      const isHere = managed.display === 0;
      if (isHere ? areaOf(bounds) === 0 : BAR_TYPES.includes(managed.type)) return [];
      const window: ScreenWindow = { kind, package: managed.owner, bounds: isHere ? bounds : NOWHERE, root: null };
      return [{ managed, window }];
    });

  const pairs = trees.flatMap(({ root, bounds }) =>
    shown
      .filter(({ managed }) => managed.display === 0 && managed.owner === root?.package)
      .map(({ managed, window }) => {
        // A lone tree is the active window's, whatever bounds it claims.
        const isActive = trees.length === 1 && managed === focused;
        return { root, window, fit: isActive ? 2 : likeness(bounds, managed.frame ?? window.bounds) };
      }),
  );
  const used = new Set<unknown>();
  for (const { root, window, fit } of pairs.sort((a, b) => b.fit - a.fit)) {
    if (fit === 0 || used.has(window) || used.has(root)) continue;
    // A keyboard or a bar takes its tree too, so that no other window of its package does.
    if (window.kind === 'app') window.root = root;
    used.add(root).add(window);
  }
  return shown.map(({ window }) => window).reverse();
}
