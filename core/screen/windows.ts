import { areaOf, heightOf, widthOf } from './geometry.js';
import { type Layout, type Rect, type ScreenWindow, SYSTEM_UI, type UiNode } from './model.js';

type Size = Pick<Layout, 'width' | 'height'>;

const KEYBOARD_PACKAGE = /inputmethod|keyboard|honeyboard|swiftkey|\.ime$/;
/** The frame that InputMethodService puts around every keyboard. */
const KEYBOARD_FRAME = 'android:id/inputArea';
/** On large screens the launcher draws the navigation bar. */
const BAR_ID = /:id\/(status_bar|navigation_bar_frame|taskbar_container)$/;
const MIN_BAR_ASPECT = 6;
const LAYERS = { app: 0, keyboard: 1, system_bar: 2 };

/** A dump states neither the kinds of its windows nor their order, and often not the screen's size. */
export function arrangeWindows(roots: UiNode[], stated: Size): Layout {
  const extents = roots.map((root) => ({ root, bounds: extentOf(root) })).filter(({ bounds }) => areaOf(bounds) > 0);
  const size = {
    width: Math.max(stated.width, ...extents.map(({ bounds }) => bounds.right)),
    height: Math.max(stated.height, ...extents.map(({ bounds }) => bounds.bottom)),
  };
  const windows = extents.map(({ root, bounds }): ScreenWindow => {
    // The active window, which is all that a plain dump holds, is never a keyboard or a bar.
    const kind = extents.length > 1 ? kindOf(root, bounds, size) : 'app';
    return { kind, package: root.package || null, bounds: kind === 'keyboard' ? keysOf(root, bounds) : bounds, root };
  });
  // Dialogs and menus are smaller than what they cover. Among equals, Android lists the topmost first.
  windows.reverse().sort((a, b) => LAYERS[a.kind] - LAYERS[b.kind] || areaOf(b.bounds) - areaOf(a.bounds));
  return { ...size, windows };
}

function kindOf(root: UiNode, bounds: Rect, size: Size): ScreenWindow['kind'] {
  const ids = descendants(root).map((node) => node.resourceId ?? '');
  const [width, height] = [widthOf(bounds), heightOf(bounds)];
  const isStrip =
    (width >= MIN_BAR_ASPECT * height && (bounds.top <= 0 || bounds.bottom >= size.height)) ||
    (height >= MIN_BAR_ASPECT * width && (bounds.left <= 0 || bounds.right >= size.width));
  if (isStrip && (root.package === SYSTEM_UI || ids.some((id) => BAR_ID.test(id)))) return 'system_bar';
  // A keyboard's own settings share its package, but start at the top of the screen.
  const isKeyboard = ids.includes(KEYBOARD_FRAME) || (KEYBOARD_PACKAGE.test(root.package) && bounds.top > 0);
  return isKeyboard ? 'keyboard' : 'app';
}

/** A keyboard's window can reach far above its keys, and is transparent there. */
function keysOf(root: UiNode, bounds: Rect): Rect {
  const nodes = descendants(root).filter((node) => areaOf(node.bounds) > 0);
  const keys = nodes.filter((node) => node.clickable || node.text || node.contentDesc);
  if (keys.length === 0 || heightOf(bounds) < bounds.bottom * 0.75) return bounds;
  return { ...bounds, top: keys.reduce((top, key) => Math.min(top, key.bounds.top), bounds.bottom) };
}

function extentOf(root: UiNode): Rect {
  if (areaOf(root.bounds) > 0) return root.bounds;
  return descendants(root).reduce((best, { bounds }) => (areaOf(bounds) > areaOf(best) ? bounds : best), root.bounds);
}

function descendants(node: UiNode, found: UiNode[] = []): UiNode[] {
  found.push(node);
  for (const child of node.children) descendants(child, found);
  return found;
}
