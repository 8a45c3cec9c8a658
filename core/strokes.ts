import type { Direction } from './actions.js';
import { centreOf, heightOf, widthOf } from './screen/geometry.js';
import type { Layout, Point, Rect } from './screen/model.js';

/** The paths of swipes. */

const STROKE_SHARE = 0.6;
// A stroke that starts this near the top or bottom pulls in the shade, the recent apps or the assistant.
const EDGE_SHARE = 0.03;

const VECTORS: Record<Direction, Point> = {
  up: { x: 0, y: -1 },
  down: { x: 0, y: 1 },
  left: { x: -1, y: 0 },
  right: { x: 1, y: 0 },
};

/** To reveal what lies in one direction, the finger moves in the other. */
export const OPPOSITE: Record<Direction, Direction> = { up: 'down', down: 'up', left: 'right', right: 'left' };

function safeRows({ height }: Layout) {
  const margin = Math.ceil(height * EDGE_SHARE);
  return { top: margin, bottom: height - 1 - margin };
}

export function startsAtEdge(layout: Layout, from: Point): boolean {
  const { top, bottom } = safeRows(layout);
  return from.y < top || from.y > bottom;
}

/** A stroke across the middle of `area`, kept off the screen's edges. */
export function strokeAcross(layout: Layout, area: Rect, finger: Direction): { from: Point; to: Point } {
  const centre = centreOf(area);
  const { top, bottom } = safeRows(layout);
  const along = (share: number): Point => ({
    x: Math.round(centre.x + VECTORS[finger].x * widthOf(area) * share),
    y: Math.min(bottom, Math.max(top, Math.round(centre.y + VECTORS[finger].y * heightOf(area) * share))),
  });
  return { from: along(-STROKE_SHARE / 2), to: along(STROKE_SHARE / 2) };
}
