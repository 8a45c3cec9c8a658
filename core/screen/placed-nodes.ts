import { areaOf, contains, heightOf, intersect, overlaps, union, widthOf, without } from './geometry.js';
import type { Layout, Rect, ScreenWindow, UiNode } from './model.js';

/** A node in its place on the screen. */
export interface PlacedNode {
  node: UiNode;
  parent: PlacedNode | null;
  children: PlacedNode[];
  window: ScreenWindow;
  /** Its bounds within the screen, its window and whatever scrolls it. May have no area. */
  rect: Rect;
  /** The box around the labels and controls that it holds, or null when it holds none. */
  content: Rect | null;
  /** The bounds of the windows above its own. */
  windowsAbove: Rect[];
  /** Part of it is on the screen and under no other window. */
  visible: boolean;
  /** A tap on it does something, as far as the dump tells. */
  tappable: boolean;
  /** Itself or its nearest ancestor that reacts to a tap or a long press. */
  receiver: PlacedNode | null;
  /** Its nearest ancestor that scrolls. */
  scroller: PlacedNode | null;
  /** It or a descendant shows a label. */
  holdsLabel: boolean;
  /** It or a descendant is a receiver. */
  holdsControl: boolean;
  /** It is selected, or lies in a selected wrapper. The current tab is often not clickable. */
  selected: boolean;
  inWebPage: boolean;
  /** A web page puts it on the screen, yet outside the box that scrolls it. It may or may not show. */
  outOfView: boolean;
  /** It is a list that takes the click itself, for rows that do not say that they are clickable. */
  clicksForRows: boolean;
  /** Its place in the order of drawing, and that of its last descendant. These are set by `assignLayers`. */
  layer: number;
  lastLayer: number;
  /** Its place in the order that a web page would be drawn in if smaller boxes floated over larger ones. */
  floatingLayer: number;
}

const ADAPTER_CLASS = /(ListView|GridView)$/;
const SLIDER_CLASS = /(SeekBar|Slider|RatingBar)$/;
const MAP_ID = /[/_]map(_?(view|fragment))?$/i;
const MAP_NAME = /^(Google )?Maps?$/;
const NO_CHILDREN: PlacedNode[] = [];

export const isSlider = (node: UiNode): boolean => SLIDER_CLASS.test(node.className);
export const isWebView = (node: UiNode): boolean => node.className.endsWith('WebView');
export const isList = (node: UiNode): boolean =>
  ADAPTER_CLASS.test(node.className) || node.className.endsWith('RecyclerView');
export const isControl = (placed: PlacedNode): boolean => placed.receiver === placed;

/** It fills more than half of its window, and is taller than any one row. */
export function isLarge({ rect, window }: PlacedNode): boolean {
  return areaOf(rect) * 2 > areaOf(window.bounds) && heightOf(rect) * 3 > widthOf(rect);
}

export function screenRect({ width, height }: Layout): Rect {
  return { left: 0, top: 0, right: width, bottom: height };
}

/** The root of each app window, bottom window first. */
export function placeNodes(layout: Layout): PlacedNode[] {
  return layout.windows.flatMap((window, index) => {
    if (window.kind !== 'app' || !window.root) return [];
    const windowsAbove = layout.windows.slice(index + 1).map(({ bounds }) => bounds);
    const frame = intersect(window.bounds, screenRect(layout));
    const place = (node: UiNode, parent: PlacedNode | null, clip: Rect): PlacedNode => {
      const rect = contains(clip, node.bounds) ? node.bounds : intersect(node.bounds, clip);
      const hasArea = areaOf(rect) > 0;
      const inWebPage = parent?.inWebPage || isWebView(node);
      const placed: PlacedNode & Record<string, unknown> = {
        node,
        parent,
        children: NO_CHILDREN,
        window,
        rect,
        content: null,
        windowsAbove,
        visible: hasArea && (windowsAbove.length === 0 || without(rect, windowsAbove).length > 0),
        tappable: false,
        receiver: parent?.receiver ?? null,
        scroller: parent?.node.scrollable ? parent : (parent?.scroller ?? null),
        holdsLabel: hasArea && Boolean(node.text || node.contentDesc || node.hint),
        holdsControl: false,
        selected: Boolean(node.selected || (parent?.selected && !parent.tappable && !node.clickable)),
        inWebPage,
        outOfView: inWebPage && !hasArea && overlaps(node.bounds, frame),
        clicksForRows: !inWebPage && hasSilentRows(node),
        layer: 0,
        lastLayer: 0,
        floatingLayer: 0,
        // `outline` fills these in to make an element. Added later, they would be stored apart and be slower to reach.
        role: null,
        actionable: null,
        labels: null,
        parts: null,
        nested: null,
        partOf: null,
        toggle: null,
        caption: null,
        hint: null,
        covered: null,
      };
      placed.tappable = hasArea && isTappable(placed);
      if (placed.tappable || (hasArea && node.longClickable && !placed.clicksForRows)) placed.receiver = placed;
      const inner = node.scrollable && areaOf(node.bounds) > 0 ? rect : clip;
      if (node.children.length > 0) placed.children = node.children.map((child) => place(child, placed, inner));
      summarise(placed);
      return placed;
    };
    return [place(window.root, null, frame)];
  });
}

function summarise(placed: PlacedNode): void {
  placed.holdsControl = isControl(placed);
  const isContent = placed.holdsLabel || placed.holdsControl;
  for (const { content, holdsLabel, holdsControl } of placed.children) {
    if (content) placed.content = placed.content ? union(placed.content, content) : content;
    placed.holdsLabel ||= holdsLabel;
    placed.holdsControl ||= holdsControl;
  }
  const ownsBox = placed.content ? isContent && !isLarge(placed) : isContent || placed.node.scrollable;
  if (ownsBox && areaOf(placed.rect) > 0) placed.content = placed.rect;
}

function hasSilentRows({ className, children }: UiNode): boolean {
  return children.length > 0 && ADAPTER_CLASS.test(className) && !children.some(isOneControl);
}

function isOneControl({ clickable, children }: UiNode): boolean {
  return Boolean(clickable) || (children.length === 1 && children.every(isOneControl));
}

function isTappable(placed: PlacedNode): boolean {
  const { node, parent, clicksForRows } = placed;
  if (node.editable || isSlider(node) || parent?.clicksForRows) return true;
  if (node.clickable) return !clicksForRows;
  // A switch that is not clickable is worked through its row, if it has one.
  return node.checkable ? !parent?.receiver?.tappable : isMapMarker(placed);
}

/** A map draws its markers itself, and describes each as a bare view that does not say that it is clickable. */
function isMapMarker({ node, parent }: PlacedNode): boolean {
  if (!parent || !node.contentDesc || node.children.length > 0 || node.className !== 'android.view.View') return false;
  const { className, contentDesc = '' } = parent.node;
  if (MAP_NAME.test(contentDesc) || (contentDesc && className.endsWith('TextureView'))) return true;
  const frames = contentDesc ? [parent, parent.parent, parent.parent?.parent] : [];
  return frames.some((frame) => MAP_ID.test(frame?.node.resourceId ?? ''));
}

export function closest(from: PlacedNode | null, test: (placed: PlacedNode) => unknown): PlacedNode | null {
  let current = from;
  while (current && !test(current)) current = current.parent;
  return current;
}

/** The ancestor of `from`, or itself, that is a child of the nearest node that also holds `other`. */
export function branchOf(from: PlacedNode, other: PlacedNode): PlacedNode {
  return closest(from, (it) => !it.parent || isWithin(other, it.parent)) ?? from;
}

export function subtree(placed: PlacedNode, found: PlacedNode[] = []): PlacedNode[] {
  found.push(placed);
  for (const child of placed.children) subtree(child, found);
  return found;
}

/** Whether `inner` is `outer` or one of its descendants. */
export function isWithin(inner: PlacedNode, outer: PlacedNode): boolean {
  return inner.layer >= outer.layer && inner.layer <= outer.lastLayer;
}
