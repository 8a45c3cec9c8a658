import { areaOf, centreOf, heightOf, widthOf } from './geometry.js';
import { clean, idWords, shorten } from './labels.js';
import type { Layout, UiNode } from './model.js';
import { isToggle, type Role, roleOf } from './roles.js';
import { placeNodes, type Spot } from './spots.js';

/** A node worth telling a reader about: it has a label, or can be acted on. */
export interface Item {
  spot: Spot;
  role: Role;
  actionable: boolean;
  /** Its text and description. For a field, its name and never its contents. */
  labels: string[];
  /** The plain labels that are read as part of it, such as a row's title and summary. */
  parts: Item[];
  children: Item[];
  /** The node that holds its checked state. */
  toggle?: UiNode;
  /** For an item with no label: the best that is known about it. */
  hint?: string;
}

export interface Outline {
  spots: Spot[];
  roots: Item[];
  /** Every item, parts included, in reading order. */
  items: Item[];
}

/** With more controls than this inside it, a tappable node is a backdrop and not a row. */
const MAX_ROW_CONTROLS = 4;
/** How far to look for the label beside a control, in items. */
const NEIGHBOURS = 4;
const MAX_HINT_LENGTH = 60;
const STATE_WORD = /^(on|off)$/i;

/** The one set of pruning rules behind the text screen, the JSON tree, refs and selectors. */
export function outline(layout: Layout): Outline {
  const spots = placeNodes(layout);
  const screenArea = layout.width * layout.height;
  const roots = spots
    .filter((spot) => !spot.parent)
    .flatMap((root) => {
      const found: Item[] = [];
      collect(root, found, screenArea);
      return nameControls(found, undefined);
    });
  const items: Item[] = [];
  const list = (item: Item): void => {
    items.push(item);
    for (const part of item.parts) items.push(part);
    item.children.forEach(list);
  };
  roots.forEach(list);
  return { spots, roots, items };
}

/** Everything on the item's line. */
export function labelsOf(item: Item): string[] {
  return item.parts.length === 0 ? item.labels : [...item.labels, ...item.parts.flatMap((part) => part.labels)];
}

export function contentsOf(node: UiNode): string {
  return node.editable && !node.password && node.text !== node.hint ? (node.text ?? '') : '';
}

/** The nearest item with a label on the same line of the screen. */
export function labelledBeside(items: Item[], index: number): Item | undefined {
  const { rect } = (items[index] as Item).spot;
  const middle = centreOf(rect).y;
  let best: Item | undefined;
  let bestDistance = Number.POSITIVE_INFINITY;
  for (const other of items.slice(Math.max(0, index - NEIGHBOURS), index + NEIGHBOURS + 1)) {
    if (other === items[index] || isToggle(other.role) || labelsOf(other).length === 0) continue;
    const beside = other.spot.rect;
    const shared = Math.min(rect.bottom, beside.bottom) - Math.max(rect.top, beside.top);
    if (shared * 4 < Math.min(heightOf(rect), heightOf(beside))) continue;
    const gap = Math.max(0, beside.left - rect.right, rect.left - beside.right);
    // A title wins over the summary beneath it, and plain text over another control.
    const distance =
      (other.actionable ? 1e6 : 0) +
      (beside.top > middle - 1 ? 1e5 : 0) +
      (best && sameColumn(best, other) ? 1e5 : gap);
    if (distance < bestDistance) [best, bestDistance] = [other, distance];
  }
  return best;
}

function sameColumn(a: Item, b: Item): boolean {
  return a.spot.rect.left === b.spot.rect.left;
}

function collect(spot: Spot, found: Item[], screenArea: number): void {
  const { node } = spot;
  const onScreen = areaOf(spot.rect) > 0;
  const actionable = onScreen && (spot.receiver === spot || Boolean(node.scrollable));
  const labels = onScreen ? ownLabels(node) : [];
  const role = roleOf(spot);
  const inside = actionable ? [] : found;
  const item: Item = { spot, role, actionable, labels, parts: [], children: actionable ? inside : [] };
  if (node.checkable) item.toggle = node;
  if (actionable || labels.length > 0 || (onScreen && (node.checkable || node.password || role === 'progress'))) {
    if (actionable || !repeats(found.at(-1), item)) found.push(item);
  }
  for (const child of spot.children) collect(child, inside, screenArea);
  if (actionable && role !== 'list') absorb(item, screenArea);
}

function ownLabels(node: UiNode): string[] {
  const description = clean(node.contentDesc);
  const hidesText = node.editable || node.password || (node.checkable && STATE_WORD.test(node.text ?? ''));
  const text = clean(hidesText ? node.hint : node.text || (description ? '' : node.hint));
  if (!description || says(text, description) || description === clean(contentsOf(node))) return text ? [text] : [];
  return !text || says(description, text) ? [description] : [text, description];
}

/** Whether `label` already holds `other`, as whole words. */
function says(label: string, other: string): boolean {
  const at = label.indexOf(other);
  return at >= 0 && !/[\p{L}\p{N}]/u.test(label.charAt(at - 1) + label.charAt(at + other.length));
}

/** A wrapper and the text inside it often carry the same label. */
function repeats(previous: Item | undefined, item: Item): boolean {
  if (!previous || previous.actionable || item.toggle || item.labels.length === 0) return false;
  const [outer, inner] = [previous.spot.rect, item.spot.rect];
  const within =
    inner.left >= outer.left && inner.top >= outer.top && inner.right <= outer.right && inner.bottom <= outer.bottom;
  return within && item.labels.every((label) => previous.labels.includes(label));
}

/** Makes one line of a control and the plain labels inside it. */
function absorb(item: Item, screenArea: number): void {
  const controls = item.children.filter((child) => child.actionable);
  const isLarge = areaOf(item.spot.rect) * 2 > screenArea;
  if (item.role === 'button' && (controls.length > MAX_ROW_CONTROLS || (isLarge && item.children.length > 1))) {
    item.role = 'group';
    return;
  }
  const toggles = item.children.filter((child) => !child.actionable && child.toggle);
  const [toggle] = toggles;
  if (toggle && toggles.length === 1 && item.role !== 'input') {
    item.toggle ??= toggle.toggle;
    item.role = toggle.role;
  }
  const contents = clean(contentsOf(item.spot.node));
  const isPart = (child: Item): boolean =>
    !child.actionable &&
    child.role !== 'progress' &&
    !child.spot.node.password &&
    !(child.toggle && toggles.length > 1);
  const seen = new Set([contents]);
  for (const part of item.children.filter(isPart)) {
    part.labels = part.labels.filter((label) => !seen.has(label) && !item.labels.some((own) => says(own, label)));
    for (const label of part.labels) seen.add(label);
    if (part.labels.length > 0) item.parts.push(part);
  }
  item.children = item.children.filter((child) => !isPart(child));
  // Where a row holds several switches, each is aimed at separately.
  for (const child of item.children) if (child.toggle) child.actionable = true;
}

/** Gives each control without a label the one beside it, or else a hint. */
function nameControls(siblings: Item[], parent: Item | undefined): Item[] {
  const taken = new Set<Item>();
  siblings.forEach((item, index) => {
    item.children = nameControls(item.children, item);
    if (!item.actionable || labelsOf(item).some((label) => /\P{Co}/u.test(label))) return;
    if (isToggle(item.role)) {
      const beside = labelledBeside(siblings, index);
      if (beside && !beside.actionable && !taken.has(beside)) {
        taken.add(beside);
        item.parts.push(beside);
        return;
      }
      const row = parent && parent.role !== 'list' && parent.role !== 'group' ? parent : beside;
      item.hint = row && labelsOf(row)[0];
    }
    item.hint = shorten(item.hint ?? hintFor(item), MAX_HINT_LENGTH) || undefined;
  });
  return taken.size === 0 ? siblings : siblings.filter((item) => !taken.has(item));
}

function hintFor({ spot, role }: Item): string {
  if (role === 'list') return '';
  const id = spot.node.resourceId ?? onlyChildId(spot);
  return (id && idWords(id)) || (role === 'group' || contentsOf(spot.node) ? '' : placeOf(spot));
}

/** An icon's id often sits on the image inside the tappable frame. */
function onlyChildId({ children }: Spot): string | undefined {
  const [child] = children;
  if (!child || children.length > 1 || child.receiver === child) return undefined;
  return child.node.resourceId ?? onlyChildId(child);
}

function placeOf({ rect, window: { bounds } }: Spot): string {
  const { x, y } = centreOf(rect);
  const row = ['top', '', 'bottom'][Math.floor((3 * (y - bounds.top)) / heightOf(bounds))];
  const column = ['left', '', 'right'][Math.floor((3 * (x - bounds.left)) / widthOf(bounds))];
  return `${row} ${column}`.trim() || 'middle';
}
