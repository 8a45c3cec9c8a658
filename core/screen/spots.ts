import { areaOf, heightOf, intersect, overlaps, widthOf, without } from './geometry.js';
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
  /** It is selected, or lies in a selected wrapper. The current tab is often not clickable. */
  selected: boolean;
  inWebPage: boolean;
  /** A web page puts it on the screen, yet outside the box that scrolls it. It may or may not show. */
  outOfView: boolean;
  /** A list that takes the click itself, for rows that do not say that they are clickable. */
  clicksForRows: boolean;
}

const ADAPTER_CLASS = /(ListView|GridView)$/;
const SLIDER_CLASS = /(SeekBar|Slider|RatingBar)$/;

export const isSlider = (node: UiNode): boolean => SLIDER_CLASS.test(node.className);
export const isList = (node: UiNode): boolean =>
  ADAPTER_CLASS.test(node.className) || /RecyclerView$/.test(node.className);

/** More than half of its window, and more than any one row. */
export function isLarge({ rect, window }: Spot): boolean {
  return areaOf(rect) * 2 > areaOf(window.bounds) && heightOf(rect) * 3 > widthOf(rect);
}

export function screenRect({ width, height }: Layout): Rect {
  return { left: 0, top: 0, right: width, bottom: height };
}

/** Every node of the app windows, bottom window first, parents before their children. */
export function placeNodes(layout: Layout): Spot[] {
  const spots: Spot[] = [];
  layout.windows.forEach((window, index) => {
    if (window.kind !== 'app' || !window.root) return;
    const covers = layout.windows.slice(index + 1).map(({ bounds }) => bounds);
    const frame = intersect(window.bounds, screenRect(layout));
    const place = (node: UiNode, parent: Spot | null, clip: Rect): Spot => {
      const rect = intersect(node.bounds, clip);
      const inWebPage = parent?.inWebPage || node.className.endsWith('WebView');
      const spot: Spot = {
        node,
        parent,
        children: [],
        window,
        rect,
        covers,
        visible: without(rect, covers).length > 0,
        tappable: false,
        receiver: parent?.receiver ?? null,
        selected: Boolean(node.selected || (parent?.selected && !parent.tappable && !node.clickable)),
        inWebPage,
        outOfView: inWebPage && areaOf(rect) === 0 && overlaps(node.bounds, frame),
        clicksForRows: !inWebPage && hasSilentRows(node),
      };
      if (areaOf(rect) > 0) {
        spot.tappable = isTappable(spot);
        if (spot.tappable || (node.longClickable && !spot.clicksForRows)) spot.receiver = spot;
      }
      spots.push(spot);
      const inner = node.scrollable && areaOf(node.bounds) > 0 ? rect : clip;
      spot.children = node.children.map((child) => place(child, spot, inner));
      return spot;
    };
    place(window.root, null, frame);
  });
  return spots;
}

function hasSilentRows({ className, children }: UiNode): boolean {
  return ADAPTER_CLASS.test(className) && children.length > 0 && !children.some(isOneControl);
}

function isOneControl({ clickable, children }: UiNode): boolean {
  return Boolean(clickable) || (children.length === 1 && children.every(isOneControl));
}

function isTappable({ node, parent, clicksForRows }: Spot): boolean {
  if (node.editable || isSlider(node) || parent?.clicksForRows) return true;
  if (node.clickable) return !clicksForRows;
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
