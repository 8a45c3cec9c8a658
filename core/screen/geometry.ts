import type { Point, Rect } from './model.js';

/** Cutting keeps only the largest pieces, so that its cost stays linear in the number of holes. */
const MAX_PIECES = 24;

export const widthOf = (rect: Rect): number => Math.max(0, rect.right - rect.left);
export const heightOf = (rect: Rect): number => Math.max(0, rect.bottom - rect.top);
export const areaOf = (rect: Rect): number => widthOf(rect) * heightOf(rect);

export function centreOf({ left, top, right, bottom }: Rect): Point {
  return { x: Math.floor((left + right) / 2), y: Math.floor((top + bottom) / 2) };
}

export function containsPoint(rect: Rect, { x, y }: Point): boolean {
  return x >= rect.left && x < rect.right && y >= rect.top && y < rect.bottom;
}

export function contains(outer: Rect, inner: Rect): boolean {
  return (
    inner.left >= outer.left && inner.top >= outer.top && inner.right <= outer.right && inner.bottom <= outer.bottom
  );
}

export function intersect(a: Rect, b: Rect): Rect {
  return {
    left: Math.max(a.left, b.left),
    top: Math.max(a.top, b.top),
    right: Math.min(a.right, b.right),
    bottom: Math.min(a.bottom, b.bottom),
  };
}

export function overlaps(a: Rect, b: Rect): boolean {
  return Math.max(a.left, b.left) < Math.min(a.right, b.right) && Math.max(a.top, b.top) < Math.min(a.bottom, b.bottom);
}

export function union(a: Rect, b: Rect): Rect {
  if (contains(a, b)) return a;
  return {
    left: Math.min(a.left, b.left),
    top: Math.min(a.top, b.top),
    right: Math.max(a.right, b.right),
    bottom: Math.max(a.bottom, b.bottom),
  };
}

export const sameRect = (a: Rect, b: Rect): boolean => contains(a, b) && contains(b, a);

/** Whether the two share at least half of the lower one's height, as things in one row do. */
export function isLevel(a: Rect, b: Rect): boolean {
  return 2 * (Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top)) >= Math.min(heightOf(a), heightOf(b));
}

/** What is left of `rect` without the holes, as rectangles that may overlap, largest first. */
export function without(rect: Rect, holes: Iterable<Rect>): Rect[] {
  let pieces = areaOf(rect) > 0 ? [rect] : [];
  for (const hole of holes) {
    pieces = cut(pieces, hole);
    if (pieces.length === 0) break;
  }
  return pieces;
}

export function cut(pieces: Rect[], hole: Rect): Rect[] {
  if (!pieces.some((piece) => overlaps(piece, hole))) return pieces;
  if (pieces.every((piece) => contains(hole, piece))) return [];
  const [only] = pieces;
  // The pieces around a hole in one rectangle are few, and none lies within another.
  if (only && pieces.length === 1) return around(only, hole).sort(largestFirst);
  const largest: Rect[] = [];
  const all = pieces.flatMap((piece) => (overlaps(piece, hole) ? around(piece, hole) : [piece]));
  for (const piece of all.sort(largestFirst)) {
    if (largest.length < MAX_PIECES && !largest.some((other) => contains(other, piece))) largest.push(piece);
  }
  return largest;
}

const largestFirst = (a: Rect, b: Rect): number => areaOf(b) - areaOf(a);

function around({ left, top, right, bottom }: Rect, hole: Rect): Rect[] {
  const pieces: Rect[] = [];
  if (hole.top > top) pieces.push({ left, top, right, bottom: hole.top });
  if (hole.bottom < bottom) pieces.push({ left, top: hole.bottom, right, bottom });
  if (hole.left > left) pieces.push({ left, top, right: hole.left, bottom });
  if (hole.right < right) pieces.push({ left: hole.right, top, right, bottom });
  return pieces;
}
