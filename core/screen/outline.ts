import { areaOf, contains } from './geometry.js';
import { nameControls } from './hints.js';
import { contentsOf, type Item, labelsOf } from './items.js';
import { clean, says } from './labels.js';
import type { Layout, UiNode } from './model.js';
import { roleOf } from './roles.js';
import { isLarge, placeNodes, type Spot } from './spots.js';

export interface Outline {
  spots: Spot[];
  roots: Item[];
  /** Every item, parts included, in reading order. */
  items: Item[];
}

/** With more than this inside it, a tappable node is a backdrop and not a row. */
const MAX_IN_ROW = { controls: 4, items: 24 };
const STATE_WORD = /^(on|off)$/i;

/** The one set of pruning rules behind the text screen, the JSON tree, refs and selectors. */
export function outline(layout: Layout): Outline {
  const spots = placeNodes(layout);
  const roots = spots.filter((spot) => !spot.parent).flatMap((root) => nameControls(collect(root, [])));
  const items: Item[] = [];
  const list = (item: Item): void => {
    items.push(item);
    item.parts.forEach(list);
    item.children.forEach(list);
  };
  roots.forEach(list);
  return { spots, roots, items };
}

/** Appends the subtree's items to `found`. Only a node that can be acted on keeps others as its children. */
function collect(spot: Spot, found: Item[]): Item[] {
  const { node } = spot;
  const item = areaOf(spot.rect) > 0 || spot.outOfView ? itemOf(spot) : undefined;
  const previous = found.at(-1);
  if (item?.actionable) {
    for (const child of spot.children) collect(child, item.children);
    if (item.role !== 'list') absorb(item);
    if (previous && wraps(previous, item) && takeLabel(item, previous)) found.pop();
    found.push(item);
    return found;
  }
  if (item && (item.toggle || node.password || item.role === 'progress')) found.push(item);
  else if (item?.labels.length) {
    // A wrapper and the text inside it often carry the same label.
    const repeats = previous && wraps(previous, item) && item.labels.every((label) => previous.labels.includes(label));
    if (repeats) previous.parts.push({ ...item, labels: [] });
    else found.push(item);
  }
  for (const child of spot.children) collect(child, found);
  return found;
}

function itemOf(spot: Spot): Item {
  const { node } = spot;
  return {
    spot,
    role: roleOf(spot),
    actionable: !spot.outOfView && (spot.receiver === spot || Boolean(node.scrollable)),
    labels: ownLabels(node),
    parts: [],
    children: [],
    toggle: node.checkable && !node.editable && !spot.outOfView ? node : undefined,
  };
}

function wraps(outer: Item, inner: Item): boolean {
  const isPlain = !outer.actionable && !outer.toggle && outer.labels.length > 0;
  return isPlain && !inner.spot.outOfView && contains(outer.spot.rect, inner.spot.rect);
}

/** A control's label is sometimes on the wrapper around it, as well or instead. */
function takeLabel(control: Item, wrapper: Item): boolean {
  const labels = labelsOf(control);
  const repeats = wrapper.labels.every((label) => labels.includes(label));
  const fits = labels.length === 0 && areaOf(wrapper.spot.rect) <= 2 * areaOf(control.spot.rect);
  if (control.role === 'group' || control.role === 'list' || !(repeats || fits)) return false;
  control.parts.push(repeats ? { ...wrapper, labels: [] } : wrapper);
  return true;
}

function ownLabels(node: UiNode): string[] {
  const description = clean(node.contentDesc);
  const isValue = node.editable || node.password || (node.checkable && STATE_WORD.test(node.text ?? ''));
  const text = clean(isValue ? node.hint : node.text || (description ? '' : node.hint));
  const adds = description !== text && description !== clean(contentsOf(node));
  return [text, adds ? description : ''].filter(Boolean);
}

/** Makes one line of a control and the plain labels inside it. */
function absorb(item: Item): void {
  const { children } = item;
  const isCrowded =
    children.length > MAX_IN_ROW.items || children.filter((child) => child.actionable).length > MAX_IN_ROW.controls;
  if (item.role === 'button' && (isCrowded || (isLarge(item.spot) && children.length > 1))) item.role = 'group';

  const toggles = children.filter((child) => !child.actionable && child.toggle);
  const [toggle] = toggles;
  if (toggle && toggles.length === 1 && item.role !== 'group' && item.role !== 'input') {
    item.toggle ??= toggle.toggle;
    item.role = toggle.role;
  } else {
    // These switches cannot share the row's ref, so each is aimed at separately.
    for (const each of toggles) each.actionable = true;
  }
  if (item.role === 'group') return;

  const isPart = ({ actionable, role, spot }: Item): boolean =>
    !actionable && role !== 'progress' && !spot.node.password && !spot.outOfView;
  item.parts = children.filter(isPart);
  item.children = children.filter((child) => !isPart(child));
  dropRepeats(item);
}

/** An icon's description that repeats its caption goes. Text that is on the screen twice, as in a score, stays. */
function dropRepeats({ spot, labels, parts }: Item): void {
  const contents = clean(contentsOf(spot.node));
  const said = new Set(parts.map((part) => clean(part.spot.node.text)));
  for (const part of parts) {
    const shown = clean(part.spot.node.text);
    part.labels = part.labels.filter(
      (label) => label !== contents && (label === shown || !said.has(label)) && !labels.some((own) => says(own, label)),
    );
    for (const label of part.labels) said.add(label);
  }
}
