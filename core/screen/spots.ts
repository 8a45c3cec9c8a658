import { areaOf, intersect, without } from './geometry.js';
import type { Layout, Rect, ScreenWindow, UiNode } from './model.js';

/** A node in its place on the screen. */
export interface Spot {
  node: UiNode;
  parent: Spot | null;
  children: Spot[];
  window: ScreenWindow;
  /** Its bounds within the screen, its window and whatever scrolls it. May have no area. */
  rect: Rect;
  /** The windows above its own. */
  covers: Rect[];
  /** Part of it is on the screen and under no other window. */
  visible: boolean;
  /** A tap on it does something, as far as the dump tells. */
  tappable: boolean;
  /** Itself or its nearest ancestor that takes a touch. */
  receiver: Spot | null;
}

/** Older lists take the click themselves, on behalf of rows that do not say that they are clickable. */
const ADAPTER_CLASS = /(ListView|GridView)$/;
const SLIDER_CLASS = /(SeekBar|Slider|RatingBar)$/;

export const isSlider = (node: UiNode): boolean => SLIDER_CLASS.test(node.className);
export const isList = (node: UiNode): boolean =>
  ADAPTER_CLASS.test(node.className) || /RecyclerView$/.test(node.className);
const clicksForRows = (node: UiNode): boolean =>
  Boolean(node.clickable) && node.children.length > 0 && ADAPTER_CLASS.test(node.className);

export function screenRect({ width, height }: Layout): Rect {
  return { left: 0, top: 0, right: width, bottom: height };
}

/** Every node of the app windows, bottom window first, parents before their children. */
export function placeNodes(layout: Layout): Spot[] {
  const spots: Spot[] = [];
  layout.windows.forEach((window, index) => {
    if (window.kind !== 'app' || !window.root) return;
    const covers = layout.windows.slice(index + 1).map(({ bounds }) => bounds);
    const place = (node: UiNode, parent: Spot | null, clip: Rect): Spot => {
      const rect = intersect(node.bounds, clip);
      const visible = without(rect, covers).length > 0;
      const tappable = areaOf(rect) > 0 && isTappable(node, parent);
      const receiver = parent?.receiver ?? null;
      const spot: Spot = { node, parent, children: [], window, rect, covers, visible, tappable, receiver };
      if (tappable || (node.longClickable && areaOf(rect) > 0)) spot.receiver = spot;
      spots.push(spot);
      const inner = node.scrollable && areaOf(node.bounds) > 0 ? rect : clip;
      spot.children = node.children.map((child) => place(child, spot, inner));
      return spot;
    };
    place(window.root, null, intersect(window.bounds, screenRect(layout)));
  });
  return spots;
}

function isTappable(node: UiNode, parent: Spot | null): boolean {
  if (node.editable || isSlider(node) || (parent && clicksForRows(parent.node))) return true;
  if (node.clickable) return !clicksForRows(node);
  // A switch that is not clickable is worked through its row, if it has one.
  return Boolean(node.checkable) && !parent?.receiver?.tappable;
}

export function closest(spot: Spot | null, test: (spot: Spot) => unknown): Spot | null {
  let current = spot;
  while (current && !test(current)) current = current.parent;
  return current;
}

export function subtree(spot: Spot, found: Spot[] = []): Spot[] {
  found.push(spot);
  for (const child of spot.children) subtree(child, found);
  return found;
}
