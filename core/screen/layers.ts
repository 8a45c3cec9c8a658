import { BandIndex } from './band-index.js';
import { areaOf, contains, containsPoint, cut, heightOf, sameRect, widthOf, without } from './geometry.js';
import type { Point } from './model.js';
import { branchOf, isControl, isLarge, isList, isWithin, type PlacedNode } from './placed-nodes.js';

/**
 * The one rule for what lies on top within a window. A child lies over its parent. Among siblings the drawing order
 * decides, and where that says nothing, the later one in the tree lies on top. The text, targets, `wait` and
 * `scroll … until` all go by it.
 */

/** Numbers and lists the nodes from bottom to top. The children must still be in the order of the dump. */
export function assignLayers(roots: PlacedNode[]): PlacedNode[] {
  const drawn: PlacedNode[] = [];
  const draw = (placed: PlacedNode): void => {
    placed.layer = drawn.length;
    drawn.push(placed);
    placed.floatingLayer = placed.layer;
    for (const child of inDrawingOrder(placed.children)) draw(child);
    placed.lastLayer = drawn.length - 1;
    if (placed.inWebPage && !placed.parent?.inWebPage) float(placed, placed.layer);
  };
  roots.forEach(draw);
  return drawn;
}

const orderOf = ({ node }: PlacedNode): number => node.drawingOrder ?? 0;

function inDrawingOrder(siblings: PlacedNode[]): PlacedNode[] {
  if (siblings.length < 2) return siblings;
  if (siblings.some(orderOf)) return siblings.toSorted((a, b) => orderOf(a) - orderOf(b));
  const parent = siblings[0]?.parent;
  if (!parent || !isBareView(parent)) return siblings;
  return isFlutterModal(siblings) ? siblings.toReversed() : liftAppBar(siblings);
}

/** Flutter describes its boxes as bare views, and lists them in the order that a screen reader speaks them. */
const isBareView = ({ node, inWebPage }: PlacedNode): boolean => node.className === 'android.view.View' && !inWebPage;

/** An app bar is spoken before the list that scrolls beneath it. */
function liftAppBar(siblings: PlacedNode[]): PlacedNode[] {
  const [bar, list, ...rest] = siblings as [PlacedNode, PlacedNode];
  const isAtTop = bar.rect.top === list.rect.top && widthOf(bar.rect) === widthOf(list.rect);
  const isBar = isBareView(bar) && isAtTop && heightOf(bar.rect) * 5 < heightOf(list.rect);
  return isBar && list.node.scrollable ? [list, bar, ...rest] : siblings;
}

/** The barrier behind a dialog or a sheet is spoken after it. */
function isFlutterModal([content, last, third]: PlacedNode[]): boolean {
  if (third || !content || !last || !isBareView(content) || !isBareView(last)) return false;
  let barrier = last;
  while (barrier.children.length === 1 && !isControl(barrier)) barrier = barrier.children[0] as PlacedNode;
  const fillsParent = last.parent !== null && contains(barrier.rect, last.parent.rect);
  return fillsParent && barrier.children.length === 0 && Boolean(barrier.node.contentDesc) && isLarge(barrier);
}

/** A web page's style sheet can lift a header or a dialog over what follows it, and the dump does not tell. */
function float(placed: PlacedNode, layer: number): void {
  const sizeOf = ({ content, rect }: PlacedNode) => areaOf(content ?? rect);
  placed.floatingLayer = layer;
  let next = layer + 1;
  for (const child of placed.children.toSorted((a, b) => orderOf(a) - orderOf(b) || sizeOf(b) - sizeOf(a))) {
    float(child, next);
    next += child.lastLayer - child.layer + 1;
  }
}

/** A list takes every touch within it, whether or not anything in the list reacts. */
export function takesTouches(placed: PlacedNode): boolean {
  if (isControl(placed) || placed.node.scrollable) return true;
  return placed.holdsLabel && !placed.inWebPage && isList(placed.node);
}

/** Touches pass through an Android view that has no use for them, but through no box of a web page. */
export function mayBlock(placed: PlacedNode): boolean {
  if (areaOf(placed.rect) === 0) return false;
  if (takesTouches(placed)) return true;
  const isBox = placed.inWebPage && placed.holdsControl && placed.holdsLabel && placed.content !== null;
  // A wrapper that is much larger than what it holds is most often transparent, and lets touches through.
  return isBox && areaOf(placed.rect) <= 2 * areaOf(placed.content ?? placed.rect);
}

/** Whether `other`, which may block, keeps a touch from `target` where the two overlap. */
export function blocks(other: PlacedNode, target: PlacedNode): 'yes' | 'perhaps' | false {
  if (other.window !== target.window || isWithin(other, target) || isWithin(target, other)) return false;
  const isLater = other.layer > target.layer;
  const floats = other.floatingLayer > target.floatingLayer;
  if (isLater !== floats) return isControl(other) && (isLater || !isLarge(other)) && 'perhaps';
  // A blank twin laid exactly over a labelled control is how some apps make that control tappable.
  const isTwin = other.parent === target.parent && !other.holdsLabel && sameRect(other.rect, target.rect);
  return isLater && !(isTwin && target.holdsLabel && isControl(other) && !isLarge(other)) && 'yes';
}

/** Whether only the order of the tree puts one of two unrelated nodes over the other. */
export function isOrderAssumed(a: PlacedNode, b: PlacedNode): boolean {
  return orderOf(branchOf(a, b)) === orderOf(branchOf(b, a));
}

/** The node that a touch at this point goes to, among the nodes of one window. */
export function hitAt(nodes: PlacedNode[], at: Point): PlacedNode | null {
  let top: PlacedNode | null = null;
  for (const placed of nodes) {
    if (containsPoint(placed.rect, at) && placed.layer > (top?.layer ?? -1) && takesTouches(placed)) top = placed;
  }
  return top;
}

/**
 * Gives a test for whether a node is wholly covered within its window. A control is covered when no touch can reach
 * it. Text is covered only by something with content of its own, since a blank overlay is most often transparent.
 */
export function coverageOf(bottomToTop: PlacedNode[]): (target: PlacedNode, byTouch: boolean) => boolean {
  const blockers = new BandIndex(bottomToTop.filter(mayBlock).reverse());
  return (target, byTouch) => {
    if (!target.visible) return false;
    let free = without(target.rect, target.windowsAbove);
    return blockers.some(target.rect, (other) => {
      const verdict = blocks(other, target);
      if (!verdict) return false;
      if (byTouch) free = cut(free, other.rect);
      else if (verdict === 'yes' && other.holdsLabel && !other.node.editable && !standsFor(other, target)) {
        free = cut(free, isControl(other) ? other.rect : (other.content ?? other.rect));
      }
      return free.length === 0;
    });
  };
}

/** Whether a control and a label are one thing to the eye, like a card's title and the button laid over that card. */
export function standsFor(control: PlacedNode, label: PlacedNode): boolean {
  const card = control.parent;
  if (!card || !isControl(control) || isLarge(control) || control.scroller !== label.scroller) return false;
  if (!isWithin(label, card) || !contains(control.rect, label.rect)) return false;
  if (control.holdsLabel)
    return control.children.length === 0 && !control.node.text && sameRect(control.rect, card.rect);
  return label.parent === card || !isLarge(card);
}
