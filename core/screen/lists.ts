import type { Direction } from '../actions.js';
import { prefer } from './elements.js';
import { areaOf, intersect, isLevel } from './geometry.js';
import type { Rect, ScreenWindow } from './model.js';
import { isWithin, type PlacedNode } from './placed-nodes.js';
import { isInSight, type ScreenIndex } from './screen-index.js';

/** Chooses the list that a scroll moves. */

export type Axis = 'horizontal' | 'vertical';

/** Enough to find a list again after it has scrolled. It holds no text from the screen. */
export interface ListIdentity {
  package: string;
  className: string;
  resourceId?: string;
  bounds: Rect;
}

export const axisOf = (direction: Direction): Axis =>
  direction === 'left' || direction === 'right' ? 'horizontal' : 'vertical';

/** A dump does not say which way a list scrolls, so it is read from the class and from how the rows lie. */
export function listAxis({ node, children }: PlacedNode): Axis | undefined {
  if (/Horizontal|Pager|Gallery/.test(node.className)) return 'horizontal';
  if (/(ScrollView|ListView)$/.test(node.className)) return 'vertical';
  const [first, ...rest] = children.map(({ rect }) => rect).filter(areaOf);
  if (!first || rest.length === 0) return undefined;
  const inColumn = (rect: Rect) => rect.left < first.right && rect.right > first.left;
  if (rest.every((rect) => isLevel(rect, first) && !inColumn(rect))) return 'horizontal';
  return rest.some((rect) => !isLevel(rect, first)) && rest.every(inColumn) ? 'vertical' : undefined;
}

export const scrolls = ({ node, rect }: PlacedNode): boolean => Boolean(node.scrollable) && areaOf(rect) > 0;

/** The lists that may scroll along the axis. A row that scrolls only its own long label is not one. */
function listsAlong({ nodes }: ScreenIndex, axis: Axis | undefined): PlacedNode[] {
  const lists = nodes.filter((it) => scrolls(it) && (!axis || (listAxis(it) ?? axis) === axis));
  return prefer(lists, (it) => !it.tappable || it.children.some((child) => child.holdsLabel));
}

/** The largest list in sight. Sideways, one that is known to scroll that way beats a grid that only might. */
function mainOf(lists: PlacedNode[], axis: Axis | undefined): PlacedNode | undefined {
  const likeliest = prefer(lists.filter(isInSight), (it) => axis !== 'horizontal' || listAxis(it) === axis);
  // Among equals the innermost comes last.
  return likeliest.sort((a, b) => areaOf(a.rect) - areaOf(b.rect)).at(-1);
}

export function mainList(screen: ScreenIndex, window: ScreenWindow | undefined, axis?: Axis): PlacedNode | undefined {
  return mainOf(
    listsAlong(screen, axis).filter((it) => it.window === window),
    axis,
  );
}

/** The list that holds the target, else one that the target holds, else the carousel that the target is the title of. */
export function listFor(screen: ScreenIndex, target: PlacedNode, axis?: Axis): PlacedNode | undefined {
  const lists = listsAlong(screen, axis);
  const around = lists.findLast((it) => isWithin(target, it));
  if (around && (axis !== 'horizontal' || listAxis(around) === axis)) return around;
  const inside = lists.filter((it) => it !== target && isWithin(it, target));
  const below = lists.find(({ rect, scroller, window }) => {
    const gapPx = rect.top - target.rect.bottom;
    const isNear = gapPx >= 0 && gapPx < 2 * (target.rect.bottom - target.rect.top);
    return isNear && window === target.window && scroller === target.scroller && !scrolls(target);
  });
  return mainOf(inside, axis) ?? below ?? around;
}

export function identifyList({ node, rect }: PlacedNode): ListIdentity {
  return { package: node.package, className: node.className, resourceId: node.resourceId, bounds: rect };
}

/** A list may grow or shift as it scrolls, when a toolbar collapses, but it stays over most of where it was. */
export function findList({ nodes }: ScreenIndex, old: ListIdentity): PlacedNode | undefined {
  const fitOf = ({ rect }: PlacedNode) => {
    const shared = areaOf(intersect(rect, old.bounds));
    return shared / (areaOf(rect) + areaOf(old.bounds) - shared);
  };
  const isAlike = ({ node }: PlacedNode) =>
    node.package === old.package && node.className === old.className && node.resourceId === old.resourceId;
  const alike = nodes.filter((it) => isAlike(it) && isInSight(it) && fitOf(it) > 1 / 3);
  return prefer(alike, scrolls)
    .sort((a, b) => fitOf(a) - fitOf(b))
    .at(-1);
}
