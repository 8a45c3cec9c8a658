import { contains, heightOf } from './geometry.js';
import type { UiNode } from './model.js';
import { isToggle, type Role } from './roles.js';
import type { Spot } from './spots.js';

/** A node worth telling a reader about: it has a label or a state, or can be acted on. */
export interface Item {
  spot: Spot;
  role: Role;
  actionable: boolean;
  /** Its text and description. For a field, its name and never its contents. */
  labels: string[];
  /** The plain nodes that are read as part of it, such as a row's title and summary. One that repeats has no labels. */
  parts: Item[];
  children: Item[];
  /** The node that holds its checked state. */
  toggle?: UiNode;
  /** For a control with no label: the best that is known about it. */
  hint?: string;
}

/** How far to look for the label beside a control, in items. */
const NEIGHBOURS = 4;

/** Everything on the item's line. */
export function labelsOf(item: Item): string[] {
  return item.parts.length === 0 ? item.labels : [...item.labels, ...item.parts.flatMap((part) => part.labels)];
}

export function contentsOf(node: UiNode): string {
  return node.editable && !node.password ? (node.text ?? '') : '';
}

/** The nearest labelled item at the same height, with any that are stacked with it. Plain text wins over a control. */
export function labelledBeside(items: Item[], index: number): Item[] {
  const item = items[index];
  if (!item) return [];
  const { rect } = item.spot;
  const level = items.slice(Math.max(0, index - NEIGHBOURS), index + NEIGHBOURS + 1).filter((other) => {
    const beside = other.spot.rect;
    const shared = Math.min(rect.bottom, beside.bottom) - Math.max(rect.top, beside.top);
    const isLevel = shared * 4 >= Math.min(heightOf(rect), heightOf(beside));
    const isBackground = contains(beside, rect) && heightOf(beside) > 3 * heightOf(rect);
    const isLabel = !isBackground && !other.spot.outOfView && !isToggle(other.role);
    return other !== item && isLevel && isLabel && labelsOf(other).length > 0;
  });
  const gapTo = ({ spot }: Item): number => Math.max(0, spot.rect.left - rect.right, rect.left - spot.rect.right);
  const [nearest] = level.toSorted((a, b) => Number(a.actionable) - Number(b.actionable) || gapTo(a) - gapTo(b));
  return level.filter(
    (other) => other.spot.rect.left === nearest?.spot.rect.left && other.actionable === nearest.actionable,
  );
}
