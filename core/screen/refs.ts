import { type Element, isPlainText, labelsOf } from './elements.js';
import { countOf } from './labels.js';
import { isLarge, isList, type PlacedNode } from './placed-nodes.js';
import { type Prompt, promptsOf, STATE_WORDS, stableTexts, withoutValue } from './prompts.js';
import { isFieldOrSlider, isToggle } from './roles.js';
import type { ScreenIndex } from './screen-index.js';

/** What a ref stood for. It holds hashes, never text from the screen. */
export interface Identity {
  /** Its app, class, id and name. Its position, contents and state are left out, so that those may change. */
  self: string;
  /** Its row's labels. Outside a row it is the label beside or above it, where it has a twin to be told from. */
  context: string;
  inRow: boolean;
  /** How many elements had the same `self`, and its place among them. */
  twins: number;
  ordinal: number;
  /** No twin shared its context. */
  distinct: boolean;
  prompt: HashedPrompt;
}

type HashedPrompt = { exact: string; loose: string[] };

/** By ref number. Null stands for the screen as a whole. */
export type RefTable = Record<string, Identity | null>;

/** The identities of the wanted elements. With each element, `wanted` must hold all that have the same `self`. */
export function identify(screen: ScreenIndex, wanted: Element[]): Identity[] {
  const rowContextOf = rowContexts(screen);
  const promptOf = promptsOf(screen);
  const hashed = new Map<Prompt, HashedPrompt>();
  const twins = new Map<string, Identity[]>();
  const identities = wanted.map((element) => {
    const self = selfOf(element);
    const row = rowContextOf(element);
    const text = promptOf(element);
    const prompt = hashed.get(text) ?? { exact: hash(text.exact), loose: text.loose.map((line) => hash([line])) };
    hashed.set(text, prompt);
    const ordinal = twins.get(self)?.length ?? 0;
    const identity = { self, context: row ?? '', inRow: row !== undefined, twins: 1, ordinal, distinct: true, prompt };
    append(twins, self, identity);
    return identity;
  });
  const nearbyTextOf = nearbyTexts(screen);
  identities.forEach((identity, index) => {
    identity.twins = twins.get(identity.self)?.length ?? 1;
    if (!identity.inRow) identity.context = hash([nearbyTextOf(wanted[index] as Element)]);
  });
  for (const group of twins.values()) {
    if (group.length === 1) continue;
    const uses = countOf(group.map(({ context }) => context));
    for (const identity of group) identity.distinct = uses.get(identity.context) === 1;
  }
  return identities;
}

/** The element that is beyond doubt the one that the ref stood for, and that still means the same. */
export function findAgain(screen: ScreenIndex, old: Identity): Element | undefined {
  const alike = screen.elements.filter((element) => selfOf(element) === old.self);
  const live = identify(screen, alike);
  const index = indexOfSame(old, live, alike[0]?.role === 'input');
  const [element, identity] = [alike[index], live[index]];
  if (!element || !identity) return undefined;
  // The text around a covered control cannot be seen, and acting on it is refused anyway.
  return element.covered || meansTheSame(screen, old.prompt, identity.prompt) ? element : undefined;
}

function indexOfSame(old: Identity, live: Identity[], isField: boolean): number {
  const samePlace = live.length === old.twins ? live[old.ordinal] : undefined;
  // A form's fields keep their order while placeholders and error messages come and go around them.
  if (samePlace && !old.inRow && (old.twins === 1 || isField)) return old.ordinal;
  if (samePlace?.context === old.context) return old.ordinal;
  const [only, second] = live.filter(({ context }) => context === old.context);
  return old.distinct && only && !second ? only.ordinal : -1;
}

/** A line may appear or go, as a status message does. One that gives way to another changes the meaning. */
function meansTheSame({ elements }: ScreenIndex, old: HashedPrompt, live: HashedPrompt): boolean {
  if (old.exact !== live.exact) return false;
  if (live.loose.every((line) => old.loose.includes(line))) return true;
  const stableText = stableTexts(elements);
  const shown = new Set(elements.filter(isPlainText).map((element) => hash([stableText(element)])));
  return old.loose.every((line) => shown.has(line));
}

function selfOf(element: Element): string {
  const { node, actionable } = element;
  const { package: app, className, resourceId = '', opens = '' } = node;
  return hash([app, className, resourceId, opens, String(actionable)].concat(nameOf(element)));
}

/** The labels that stay the same while the control is used. */
function nameOf(element: Element): string[] {
  const { role, caption, labels } = element;
  if (role === 'list') return [];
  if (role === 'input' && labels.length > 0) return labels;
  if (isFieldOrSlider(element)) return caption ? [withoutValue(caption)] : [];
  return hasState(element) ? titleOf(labelsOf(element)) : labelsOf(element);
}

const holdsValue = (element: Element): boolean => isToggle(element.role) || isFieldOrSlider(element);

/** A row's summary often changes with its switch, slider or field, so such a row is known by its title. */
const hasState = (element: Element): boolean => holdsValue(element) || element.nested.some(holdsValue);

function titleOf(labels: string[]): string[] {
  return labels.slice(0, 1).map((label) => label.replace(STATE_WORDS, ''));
}

/** Gives the label before a control in its row, or else the last plain text above it. */
function nearbyTexts({ elements, neighbours }: ScreenIndex): (element: Element) => string {
  let above: Map<Element, string> | undefined;
  return (element) => {
    const sides = element.actionable ? (['before', 'after'] as const) : [];
    for (const side of sides) {
      const label = neighbours.beside(element, side).find(isPlainText)?.labels[0];
      if (label) return label;
    }
    if (!above) {
      above = new Map();
      let text = '';
      for (const each of elements) {
        above.set(each, text);
        if (!each.actionable) text = each.labels[0] ?? text;
      }
    }
    return above.get(element) ?? '';
  };
}

/** For an element in a list's row or a tappable card, gives a hash of what that row says. Lists reuse a row's views. */
function rowContexts({ nodes, elements }: ScreenIndex): (element: Element) => string | undefined {
  const rows = rowsOf(nodes);
  const labels = new Array<string[] | undefined>(nodes.length);
  for (const element of elements) {
    const row = rows[element.layer];
    const isPlaceholder = element.partOf?.role === 'input' && element.partOf.caption !== element;
    if (row === undefined || element.role === 'slider' || isPlaceholder) continue;
    const said = labels[row];
    if (said) said.push(...element.labels);
    else labels[row] = [...element.labels];
  }
  // Finding one ref again needs one row's hash, so each is made when it is first asked for.
  const wholes = new Array<string | undefined>(nodes.length);
  let titleUses: Map<string, number> | undefined;
  return (element) => {
    const row = rows[element.layer];
    const said = row === undefined ? undefined : labels[row];
    if (row === undefined || !said?.length) return undefined;
    if (hasState(element)) {
      titleUses ??= countOf(labels.flatMap((each) => (each ? titleOf(each).join() : [])));
      if (titleUses.get(titleOf(said).join()) === 1) return hash(titleOf(said));
    } else if (said.length <= labelsOf(element).length) return undefined;
    wholes[row] ??= hash(said);
    return wholes[row];
  };
}

/** For each node's layer, the layer of its row. */
function rowsOf(nodes: PlacedNode[]): (number | undefined)[] {
  const rows = new Array<number | undefined>(nodes.length);
  for (const placed of nodes) {
    const { parent } = placed;
    if (!parent || isLarge(placed)) continue;
    // A ScrollView's only child is its whole content.
    const inList = (parent.node.scrollable && parent.children.length > 1) || isList(parent.node);
    rows[placed.layer] = inList ? placed.layer : (rows[parent.layer] ?? (placed.tappable ? placed.layer : undefined));
  }
  return rows;
}

function append<Key, Value>(groups: Map<Key, Value[]>, key: Key, value: Value): void {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}

const NEWLINE = 10;

/** A quick 52-bit hash. It need not resist forgery, since an app can put what it likes under a finger anyway. */
function hash(parts: string[]): string {
  // This hashes the parts as lines of one text, without making that text.
  let a = 0x811c9dc5 | 0;
  let b = parts.reduce((length, part) => length + part.length, Math.max(0, parts.length - 1));
  for (let line = 0; line < parts.length; line++) {
    const part = parts[line] as string;
    for (let index = line === 0 ? 0 : -1; index < part.length; index++) {
      const code = index < 0 ? NEWLINE : part.charCodeAt(index);
      a = Math.imul(a ^ code, 0x01000193);
      b = Math.imul(b ^ code, 0x5bd1e995) ^ (b >>> 15);
    }
  }
  return (a >>> 0).toString(36) + (b >>> 12).toString(36);
}
