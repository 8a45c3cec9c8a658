import { areaOf, heightOf, widthOf } from '../screen/geometry.js';
import { isWithin, type PlacedNode } from '../screen/placed-nodes.js';
import type { ScreenIndex } from '../screen/screen-index.js';
import { wholeTextMatchers } from './pattern.js';
import type { FlowSelector } from './selector.js';

/** Finds nodes as Maestro does: among the phone's own nodes, and not the lines that an agent is shown. */

type Test = (placed: PlacedNode) => boolean;
type MatcherOf = ReturnType<typeof wholeTextMatchers>;

const SIDES = [
  ['above', 'top', -1],
  ['below', 'top', 1],
  ['leftOf', 'left', -1],
  ['rightOf', 'left', 1],
] as const;

/** A command acts on the first match that is in sight. */
export function matchFlowSelector({ nodes }: ScreenIndex, selector: FlowSelector): PlacedNode[] {
  const onScreen = nodes.filter(({ rect }) => areaOf(rect) > 0);
  return select(onScreen, selector, wholeTextMatchers());
}

function select(all: PlacedNode[], selector: FlowSelector, matcherOf: MatcherOf): PlacedNode[] {
  // The rest of the selector sees only the first node that `childOf` matches, and what is inside it.
  const [parent] = selector.childOf ? select(all, selector.childOf, matcherOf) : [];
  const nodes = selector.childOf ? all.filter((it) => parent && isWithin(it, parent)) : all;
  const find = (inner: FlowSelector): PlacedNode[] => select(nodes, inner, matcherOf);
  const tests = ownTests(selector, matcherOf);
  let found = nodes;
  if (tests.length > 0) {
    found = nodes.filter((it) => tests.every((test) => test(it)));
    // Where a node and one inside it both match, the inner one is meant.
    const outer = ancestorsOf(found);
    found = found.filter((it) => !outer.has(it));
  }

  // Maestro compares only the top left corners, with those of any node that matches the other selector.
  for (const [relation, edge, sign] of SIDES) {
    const other = selector[relation];
    if (!other) continue;
    const from = find(other).reduce((least, { rect }) => Math.min(least, sign * rect[edge]), Infinity);
    found = found.filter(({ rect }) => sign * rect[edge] > from);
  }
  if (selector.containsChild) {
    const parents = new Set(find(selector.containsChild).map(({ parent }) => parent));
    found = found.filter((it) => parents.has(it));
  }
  for (const descendant of selector.containsDescendants ?? []) {
    const holders = ancestorsOf(find(descendant));
    found = found.filter((it) => holders.has(it));
  }

  if (selector.index === undefined) return found.toSorted((a, b) => Number(isClickable(b)) - Number(isClickable(a)));
  const nth = found.toSorted(byPosition).at(selector.index);
  return nth ? [nth] : [];
}

const isClickable: Test = ({ node }) => Boolean(node.clickable);
export const byPosition = (a: PlacedNode, b: PlacedNode) => a.rect.top - b.rect.top || a.rect.left - b.rect.left;

function ancestorsOf(nodes: PlacedNode[]): Set<PlacedNode> {
  const ancestors = new Set<PlacedNode>();
  for (const { parent } of nodes) for (let it = parent; it && !ancestors.has(it); it = it.parent) ancestors.add(it);
  return ancestors;
}

function ownTests(selector: FlowSelector, matcherOf: MatcherOf): Test[] {
  const { text, id, enabled, width, height, tolerance = 0 } = selector;
  const tests: Test[] = [];
  if (text !== undefined) {
    const matches = matcherOf(text);
    const fits = (label: string) => label === text || matches(label);
    tests.push(({ node }) =>
      [node.password ? undefined : node.text, node.hint, node.contentDesc].some(
        (label) => label && (fits(label) || fits(label.replaceAll('\n', ' '))),
      ),
    );
  }
  if (id !== undefined) {
    const matches = matcherOf(id);
    tests.push(({ node: { resourceId: own } }) => !!own && (matches(own) || matches(afterSlash(own))));
  }
  if (enabled !== undefined) tests.push(({ node }) => !node.disabled === enabled);
  for (const state of ['checked', 'focused', 'selected'] as const) {
    if (selector[state] !== undefined) tests.push(({ node }) => Boolean(node[state]) === selector[state]);
  }
  if (width !== undefined) tests.push(({ rect }) => Math.abs(widthOf(rect) - width) <= tolerance);
  if (height !== undefined) tests.push(({ rect }) => Math.abs(heightOf(rect) - height) <= tolerance);
  return tests;
}

export const afterSlash = (resourceId: string) => resourceId.slice(resourceId.lastIndexOf('/') + 1);
