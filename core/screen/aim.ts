import { FabricError } from '../errors.js';
import { centreOf, contains, heightOf, holds, overlaps, widthOf, without } from './geometry.js';
import type { Point, Rect } from './model.js';
import { type Spot, subtree } from './spots.js';

/** The centre is used only when a finger there stays this far from anything else. */
const CLEARANCE_PX = 8;
const WINDOWS = 'the keyboard, a system bar or another window';

export function covered(by: string): FabricError {
  return new FabricError(
    'element_covered',
    `The target is covered by ${by}. Put that away (back closes a keyboard or dialog) or scroll, then try again.`,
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
  // An overlay of the same size is how some apps make the thing beneath it tappable.
  const isOverlay = ({ rect }: Spot): boolean => contains(rect, target.rect) && contains(target.rect, rect);
  const onTop = rivals.filter((spot) => above.has(spot) && !isOverlay(spot));
  // Without a drawing order, a control that the target lies wholly within is taken to be its background.
  const smaller = rivals.filter((spot) => inside.has(spot) || !contains(spot.rect, target.rect));
  const children = rivals.filter((spot) => inside.has(spot));
  for (const avoided of [smaller, children, []]) {
    const holes = [...target.covers, ...[...onTop, ...avoided].map(({ rect }) => rect)];
    for (const area of areas) {
      const point = pointIn(area, holes);
      if (point) return point;
    }
  }
  throw covered('another control');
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

function pointIn(area: Rect, holes: Rect[]): Point | undefined {
  const pieces = without(area, holes);
  const centre = centreOf(area);
  const hasRoom = ({ left, top, right, bottom }: Rect): boolean =>
    holds(
      {
        left: left + CLEARANCE_PX,
        top: top + CLEARANCE_PX,
        right: right - CLEARANCE_PX,
        bottom: bottom - CLEARANCE_PX,
      },
      centre,
    );
  if (pieces.some(hasRoom)) return centre;
  const thickness = (piece: Rect): number => Math.min(widthOf(piece), heightOf(piece));
  const [roomiest] = pieces.sort((a, b) => thickness(b) - thickness(a));
  return roomiest && centreOf(roomiest);
}
