import { FabricError } from '../errors.js';
import { isElement, labelsOf } from './elements.js';
import { centreOf, contains, heightOf, overlaps, sameRect, widthOf, without } from './geometry.js';
import { fold, says } from './labels.js';
import { blocks, isOrderAssumed, mayBlock, standsFor, takesTouches } from './layers.js';
import type { Point, Rect } from './model.js';
import { isLarge, isWithin, type PlacedNode } from './placed-nodes.js';

export const WINDOWS = 'the keyboard, a system bar or another window';
const ORDER_ASSUMED = ' The app does not say which is on top, so if a screenshot shows it clear, tap a point.';

export function covered(by: string, advice = ''): FabricError {
  return new FabricError(
    'element_covered',
    `The target is covered by ${by}. Scroll, put that away (hide_keyboard, or back for a dialog), or pick another target.${advice}`,
  );
}

function uncertain(): FabricError {
  const message =
    'The target overlaps another control, and this web page does not say which is on top. Scroll them apart, or take a screenshot and tap a point.';
  return new FabricError('element_covered', message);
}

const rectsOf = (nodes: PlacedNode[]): Rect[] => nodes.map(({ rect }) => rect);

/** The largest part of the node where a swipe can start: no window or other node takes the touch there. */
export function swipeArea(nodes: PlacedNode[], target: PlacedNode, avoided: PlacedNode[] = []): Rect {
  if (!target.visible) throw covered(WINDOWS);
  const over = nodes.filter((it) => overlaps(it.rect, target.rect) && mayBlock(it) && blocks(it, target) === 'yes');
  const holes = [...target.windowsAbove, ...rectsOf(over)];
  const [free] = without(target.rect, holes);
  if (!free) throw covered('other controls');
  const [clear] = avoided.length > 0 ? without(free, rectsOf(avoided)) : [];
  return clear && Math.min(widthOf(clear), heightOf(clear)) * 8 > widthOf(free) ? clear : free;
}

/** A point in one of `areas`, the earlier the better, where a touch reaches `target` and no other control. */
export function touchPoint(nodes: PlacedNode[], target: PlacedNode, areas: Rect[]): Point {
  if (areas.every((area) => without(area, target.windowsAbove).length === 0)) throw covered(WINDOWS);
  const others = nodes.filter(
    (it) => it.window === target.window && overlaps(it.rect, target.rect) && !isWithin(target, it),
  );
  const isReceiver = takesTouches(target);
  // These would take the touch, might take it, and are only best avoided.
  const [certain, doubtful, unwise]: [PlacedNode[], PlacedNode[], PlacedNode[]] = [[], [], []];
  for (const other of others) {
    if (!isReceiver && standsFor(other, target)) continue;
    const verdict = mayBlock(other) && blocks(other, target);
    if (verdict) (verdict === 'yes' ? certain : doubtful).push(other);
    else if (takesTouches(other) && interferes(other, target, isReceiver)) certain.push(other);
    else if (takesTouches(other) && !contains(other.rect, target.rect)) unwise.push(other);
    // A sheet or dialog keeps touches from the scrim behind it, though it does not say so.
    else if (isLarge(target) && other.content && !contains(other.rect, target.rect)) unwise.push(other);
  }
  const attempt = (...avoided: PlacedNode[][]): Point | undefined => {
    const holes = [...target.windowsAbove, ...rectsOf(avoided.flat())];
    for (const area of areas) {
      const point = pointIn(area, holes);
      if (point) return point;
    }
    return undefined;
  };
  const labelled = unwise.filter((it) => takesTouches(it) || it.children.length === 0);
  const point =
    attempt(certain, doubtful, unwise) ?? attempt(certain, doubtful, labelled) ?? attempt(certain, doubtful);
  if (point) return point;
  if (attempt(certain)) throw uncertain();
  const proven = certain.filter((other) => isWithin(other, target) || !isOrderAssumed(other, target));
  throw covered('other controls', attempt(proven) ? ORDER_ASSUMED : '');
}

/** Whether a node that does not lie over the target would take its touch all the same. */
function interferes(other: PlacedNode, target: PlacedNode, isReceiver: boolean): boolean {
  // A child of the very same size is how some apps make a thing tappable, unless it goes by another name.
  if (isWithin(other, target)) return !sameRect(other.rect, target.rect) || haveOtherNames(other, target);
  // A touch on plain text falls through to any control beneath it, unless something that holds the text takes it.
  const holder = Math.max(target.receiver?.layer ?? -1, target.scroller?.layer ?? -1);
  return !isReceiver && other.receiver === other && other.layer > holder && (other.holdsLabel || !isLarge(other));
}

function haveOtherNames(a: PlacedNode, b: PlacedNode): boolean {
  const nameOf = (it: PlacedNode) => (isElement(it) && !it.node.editable ? fold(labelsOf(it).join(' ')) : '');
  const [first, second] = [nameOf(a), nameOf(b)];
  return first !== '' && second !== '' && !says(first, second) && !says(second, first);
}

/** The middle of the piece that leaves a finger the most room. */
function pointIn(area: Rect, holes: Rect[]): Point | undefined {
  const thickness = (piece: Rect): number => Math.min(widthOf(piece), heightOf(piece));
  const [roomiest] = without(area, holes).sort((a, b) => thickness(b) - thickness(a));
  return roomiest && centreOf(roomiest);
}
