import type { Direction } from '../actions.js';
import { centreOf, heightOf, widthOf } from './geometry.js';
import type { Layout, Point, Rect } from './model.js';

/** The paths of swipes. */

const SWIPE_SHARE = 0.6;
// A swipe that starts this near the top or bottom pulls in the shade, the recent apps or the assistant.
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

/** A swipe across the middle of `area`, kept off the screen's edges. */
export function swipeAcross(layout: Layout, area: Rect, finger: Direction): { from: Point; to: Point } {
  const centre = centreOf(area);
  const { top, bottom } = safeRows(layout);
  const along = (share: number): Point => ({
    x: Math.round(centre.x + VECTORS[finger].x * widthOf(area) * share),
    y: Math.min(bottom, Math.max(top, Math.round(centre.y + VECTORS[finger].y * heightOf(area) * share))),
  });
  return { from: along(-SWIPE_SHARE / 2), to: along(SWIPE_SHARE / 2) };
}

/** Android insets a slider's track by 16 dp at each end, which is about this share of a phone's shorter side. */
const TRACK_INSET_SHARE = 0.04;

/** A drag that leaves a slider's thumb at `value`, from 0 to 1. Null when `area` is too short to be the whole track. */
export function dragSlider(layout: Layout, area: Rect, value: number, rightToLeft: boolean) {
  const isUpright = heightOf(area) > widthOf(area);
  const [start, end] = isUpright ? [area.top, area.bottom] : [area.left, area.right];
  if (end - start < 1.5 * Math.min(widthOf(area), heightOf(area))) return null;
  const share = isUpright || rightToLeft ? 1 - value : value;
  const insetPx = Math.min((end - start) / 8, Math.min(layout.width, layout.height) * TRACK_INSET_SHARE);
  const along = (part: number) => Math.round(start + insetPx + part * (end - start - 2 * insetPx));
  const at = (position: number): Point => ({ ...centreOf(area), [isUpright ? 'y' : 'x']: position });
  // The finger starts well away from where it stops, so that the drag is not taken for a tap. It runs past either end.
  const stop = share === 0 ? start : share === 1 ? end - 1 : along(share);
  return { from: at(along(share < 0.5 ? share + 0.35 : share - 0.35)), to: at(stop) };
}
