import { FabricError } from '../errors.js';
import { centreOf, contains, heightOf, overlaps, widthOf, without } from './geometry.js';
import type { Point, Rect } from './model.js';
import { type Spot, subtree } from './spots.js';

const WINDOWS = 'the keyboard, a system bar or another window';

export function covered(by: string): FabricError {
  return new FabricError(
    'element_covered',
    `The target is covered by ${by}. Put that away (back closes a keyboard or dialog), scroll, or pick another target.`,
  );
}

/** The largest part of the node that no other window covers. */
export function visiblePart(spot: Spot): Rect {
  const [part] = without(spot.rect, spot.covers);
  if (!part) throw covered(WINDOWS);
  return part;
}

/** A point in one of `areas`, the earlier the better, where a touch reaches `target` and no other control. */
export function aim(spots: Spot[], target: Spot, areas: Rect[]): Point {
  if (areas.every((area) => without(area, target.covers).length === 0)) throw covered(WINDOWS);
  const path = new Map<Spot | null, Spot>();
  for (let step: Spot | null = target; step; step = step.parent) path.set(step.parent, step);
  const inside = new Set(subtree(target));
  const above = drawnAbove(path);
  const rivals = spots.filter(
    (spot) =>
      spot.receiver === spot &&
      spot.window === target.window &&
      path.get(spot.parent) !== spot &&
      overlaps(spot.rect, target.rect),
  );
  // A blank overlay, or a child, of the very same size is how some apps make a thing tappable.
  const sameSize = ({ rect }: Spot): boolean => contains(rect, target.rect) && contains(target.rect, rect);
  const isBlank = (spot: Spot): boolean => subtree(spot).every(({ node }) => !node.text && !node.contentDesc);
  const onTop = rivals.filter((spot) => above.has(spot) && !(sameSize(spot) && isBlank(spot)));
  const children = rivals.filter((spot) => inside.has(spot) && !sameSize(spot));
  // Without a drawing order, a control that the target lies wholly within is taken to be its background.
  const overlapping = rivals.filter((spot) => !contains(spot.rect, target.rect));
  const labels = areas.filter((area) => !contains(area, target.rect));
  const attempt = (within: Rect[], avoided: Spot[]): Point | undefined => {
    const holes = [...target.covers, ...[...onTop, ...avoided].map(({ rect }) => rect)];
    return within.map((area) => pointIn(area, holes)).find(Boolean);
  };
  // Failing all else, whatever control lies over a label is what the label names.
  const point = attempt(areas, overlapping) ?? attempt(areas, children) ?? attempt(labels, []);
  if (!point) throw covered('other controls');
  return point;
}

/** The nodes that the dump says are drawn over the one at the end of the path. */
function drawnAbove(path: Map<Spot | null, Spot>): Set<Spot> {
  const above: Spot[] = [];
  for (const [parent, { node }] of path) {
    for (const sibling of parent?.children ?? []) {
      if (node.drawingOrder && (sibling.node.drawingOrder ?? 0) > node.drawingOrder) subtree(sibling, above);
    }
  }
  return new Set(above);
}

/** The middle of the piece that leaves a finger the most room. */
function pointIn(area: Rect, holes: Rect[]): Point | undefined {
  const thickness = (piece: Rect): number => Math.min(widthOf(piece), heightOf(piece));
  const [roomiest] = without(area, holes).sort((a, b) => thickness(b) - thickness(a));
  return roomiest && centreOf(roomiest);
}
