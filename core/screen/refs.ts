import { areaOf } from './geometry.js';
import { type Item, labelledBeside, labelsOf, type Outline } from './outline.js';
import { isToggle } from './roles.js';
import { isList, type Spot } from './spots.js';

/**
 * What a ref stood for: hashes of the node and of what stands around it, its place among the nodes that look the
 * same, how many of those there were, whether it lay in a row, and whether its surroundings told it from the others.
 * It holds no text from the screen.
 */
type Identity = [self: string, context: string, ordinal: number, twins: number, inRow: 0 | 1, distinct: 0 | 1];

/** By ref number. Null stands for the screen as a whole. */
export type RefTable = Record<string, Identity | null>;

/** Identities leave out position, a field's contents and a switch's state, so that those may change under a ref. */
export function identify({ spots, items }: Outline): Map<Item, Identity> {
  const rows = rowsOf(spots);
  const rowLabels = new Map<Spot, string[]>();
  for (const item of items) {
    const row = rows.get(item.spot);
    if (row && item.role !== 'input') append(rowLabels, row, ...item.labels);
  }
  const rowHashes = new Map([...rowLabels].map(([row, labels]) => [row, hash(labels)]));

  const identities = new Map<Item, Identity>();
  const twins = new Map<string, Identity[]>();
  let above = '';
  items.forEach((item, index) => {
    const row = rows.get(item.spot);
    const labels = row && rowLabels.get(row);
    // A row's summary often follows its switch or field, so only the title counts for those.
    const byTitle = isToggle(item.role) || item.role === 'input';
    const inRow = row && labels?.length ? (byTitle ? hash(labels.slice(0, 1)) : rowHashes.get(row)) : undefined;
    const context = inRow ?? hash([labelledBeside(items, index)?.labels[0] ?? above]);
    const identity: Identity = [selfOf(item), context, 0, 0, inRow ? 1 : 0, 0];
    identity[2] = append(twins, identity[0], identity) - 1;
    identities.set(item, identity);
    if (!item.actionable) above = item.labels[0] ?? above;
  });
  for (const group of twins.values()) {
    const byContext = new Map<string, Identity[]>();
    for (const identity of group) append(byContext, identity[1], identity);
    for (const identity of group) {
      identity[3] = group.length;
      identity[5] = byContext.get(identity[1])?.length === 1 ? 1 : 0;
    }
  }
  return identities;
}

/** The item that is beyond doubt the one that the ref stood for. */
export function findAgain(
  screen: Outline,
  [self, context, ordinal, twins, inRow, distinct]: Identity,
): Item | undefined {
  const alike = [...identify(screen)].filter(([, identity]) => identity[0] === self);
  const atOrdinal = alike.length === twins ? alike[ordinal] : undefined;
  if (atOrdinal && !inRow && (twins === 1 || atOrdinal[0].role === 'input')) return atOrdinal[0];
  if (atOrdinal?.[1][1] === context) return atOrdinal[0];
  const inContext = alike.filter(([, identity]) => identity[1] === context);
  return inContext.length === 1 && distinct ? inContext[0]?.[0] : undefined;
}

function selfOf(item: Item): string {
  const { node } = item.spot;
  // A field's placeholder goes when it is typed into, and a slider's label is its value.
  const labels =
    item.role === 'input' ? item.labels : item.role === 'slider' || item.role === 'list' ? [] : labelsOf(item);
  const name = isToggle(item.role) ? labels.slice(0, 1) : labels;
  return hash([node.package, node.className, node.resourceId ?? '', node.opens ?? '', ...name]);
}

/** Maps each node inside a list's row or a tappable card to that row or card. */
function rowsOf(spots: Spot[]): Map<Spot, Spot> {
  const rows = new Map<Spot, Spot>();
  for (const spot of spots) {
    const { parent } = spot;
    if (!parent) continue;
    const inList = isList(parent.node) || (parent.node.scrollable && parent.children.length > 1);
    const isSmall = areaOf(spot.rect) * 2 <= areaOf(spot.window.bounds);
    const row = isSmall && inList ? spot : (rows.get(parent) ?? (isSmall && spot.tappable ? spot : undefined));
    if (row) rows.set(spot, row);
  }
  return rows;
}

function append<Key, Value>(groups: Map<Key, Value[]>, key: Key, ...values: Value[]): number {
  const group = groups.get(key) ?? [];
  groups.set(key, group);
  return group.push(...values);
}

/** Two 32-bit multiplicative hashes. They guard against accidents: an app can put what it likes under a finger anyway. */
function hash(parts: string[]): string {
  const text = parts.join('\n');
  let [a, b] = [0x811c9dc5, text.length];
  for (let index = 0; index < text.length; index++) {
    a = Math.imul(a ^ text.charCodeAt(index), 0x01000193);
    b = Math.imul(b ^ text.charCodeAt(index), 0x5bd1e995) ^ (b >>> 15);
  }
  return ((a >>> 0) * 2 ** 20 + (b >>> 12)).toString(36);
}
