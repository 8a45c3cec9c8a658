import { type Item, labelledBeside, labelsOf } from './items.js';
import type { Outline } from './outline.js';
import { isToggle } from './roles.js';
import { isLarge, isList, type Spot } from './spots.js';

/** What a ref stood for. It holds hashes, never text from the screen. */
type Identity = [
  self: string,
  /** Its row's labels, or else the label beside or above it. */
  context: string,
  /** Its place among the nodes with the same `self`, and their number. */
  ordinal: number,
  twins: number,
  /** 1 when its context is a row, outside which it means something else. */
  inRow: number,
  /** 1 when no twin shared its context. */
  distinct: number,
];

/** By ref number. Null stands for the screen as a whole. */
export type RefTable = Record<string, Identity | null>;

const STATE_WORDS = /\b(on|off|enabled|disabled)\b/gi;

/** Identities leave out position, a field's contents and a switch's state, so that those may change under a ref. */
export function identify(screen: Outline): Map<Item, Identity> {
  const rowContextOf = rowContexts(screen);
  const identities = new Map<Item, Identity>();
  const twins = new Map<string, Identity[]>();
  const sameContext = new Map<string, Identity[]>();
  let above = '';
  screen.items.forEach((item, index) => {
    const self = selfOf(item);
    const row = rowContextOf(item);
    const context = row ?? hash([labelledBeside(screen.items, index)[0]?.labels[0] ?? above]);
    const identity: Identity = [self, context, twins.get(self)?.length ?? 0, 0, row ? 1 : 0, 0];
    append(twins, self, identity);
    append(sameContext, `${self} ${context}`, identity);
    identities.set(item, identity);
    if (!item.actionable) above = item.labels[0] ?? above;
  });
  for (const group of twins.values()) for (const identity of group) identity[3] = group.length;
  for (const [only, second] of sameContext.values()) if (only && !second) only[5] = 1;
  return identities;
}

/** The item that is beyond doubt the one that the ref stood for. */
export function findAgain(screen: Outline, identity: Identity): Item | undefined {
  const [self, context, ordinal, twins, inRow, distinct] = identity;
  const alike = [...identify(screen)].filter(([, live]) => live[0] === self);
  const [samePlace, live] = (alike.length === twins && alike[ordinal]) || [];
  // A form's fields keep their order while placeholders and error messages come and go around them.
  if (!inRow && samePlace && (twins === 1 || samePlace.role === 'input')) return samePlace;
  if (live?.[1] === context) return samePlace;
  const [only, second] = alike.filter(([, other]) => other[1] === context);
  return distinct && !second ? only?.[0] : undefined;
}

function selfOf(item: Item): string {
  const { node } = item.spot;
  return hash([node.package, node.className, node.resourceId ?? '', node.opens ?? '', ...nameOf(item)]);
}

/** The labels that stay the same while the control is used. */
function nameOf(item: Item): string[] {
  if (item.role === 'slider' || item.role === 'list') return [];
  if (item.role === 'input') return item.labels;
  return hasState(item) ? titleOf(labelsOf(item)) : labelsOf(item);
}

/** A row's summary often follows its switch, slider or field. */
function hasState(item: Item): boolean {
  return [item, ...item.children].some(({ role }) => isToggle(role) || role === 'slider' || role === 'input');
}

function titleOf(labels: string[]): string[] {
  return labels.slice(0, 1).map((label) => label.replace(STATE_WORDS, ''));
}

/** For an item in a list's row or a tappable card, a hash of what that row says. Lists reuse a row's views. */
function rowContexts({ spots, items }: Outline): (item: Item) => string | undefined {
  const rows = rowsOf(spots);
  const labels = new Map<Spot, string[]>();
  const placeholders = new Set(items.filter(({ role }) => role === 'input').flatMap(({ parts }) => parts));
  for (const item of items) {
    const row = rows.get(item.spot);
    if (row && item.role !== 'slider' && !placeholders.has(item)) append(labels, row, ...item.labels);
  }
  const byTitle = new Map<string, Spot[]>();
  const hashes = new Map<Spot | undefined, { title: string; whole: string; count: number }>();
  for (const [row, said] of labels) {
    const title = hash(titleOf(said));
    append(byTitle, title, row);
    hashes.set(row, { title, whole: hash(said), count: said.length });
  }
  return (item) => {
    const row = hashes.get(rows.get(item.spot));
    if (!row?.count) return undefined;
    if (hasState(item)) return byTitle.get(row.title)?.length === 1 ? row.title : row.whole;
    return row.count > labelsOf(item).length ? row.whole : undefined;
  };
}

function rowsOf(spots: Spot[]): Map<Spot, Spot> {
  const rows = new Map<Spot, Spot>();
  for (const spot of spots) {
    const { parent } = spot;
    if (!parent || isLarge(spot)) continue;
    // A ScrollView's only child is its whole content.
    const inList = isList(parent.node) || (parent.node.scrollable && parent.children.length > 1);
    const row = inList ? spot : (rows.get(parent) ?? (spot.tappable ? spot : undefined));
    if (row) rows.set(spot, row);
  }
  return rows;
}

function append<Key, Value>(groups: Map<Key, Value[]>, key: Key, ...values: Value[]): void {
  const group = groups.get(key);
  if (group) group.push(...values);
  else groups.set(key, values);
}

/** 52 bits against accidents only: an app can put what it likes under a finger anyway. */
function hash(parts: string[]): string {
  const text = parts.join('\n');
  let [a, b] = [0x811c9dc5, text.length];
  for (let index = 0; index < text.length; index++) {
    a = Math.imul(a ^ text.charCodeAt(index), 0x01000193);
    b = Math.imul(b ^ text.charCodeAt(index), 0x5bd1e995) ^ (b >>> 15);
  }
  return (a >>> 0).toString(36) + (b >>> 12).toString(36);
}
