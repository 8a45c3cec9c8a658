import type { PointTarget, Selector, Target } from '../actions.js';
import { FabricError } from '../errors.js';
import { aim, covered, visiblePart } from './aim.js';
import { areaOf, centreOf, holds, intersect, without } from './geometry.js';
import { clean, shorten, shortId } from './labels.js';
import type { Layout, Point, Rect, UiNode } from './model.js';
import { type Item, labelledBeside, labelsOf, type Outline, outline } from './outline.js';
import { findAgain, type RefTable } from './refs.js';
import { roleOf } from './roles.js';
import { linesOf, MAX_QUOTED_LENGTH, type Match, matchSelector, nearestLabels } from './selectors.js';
import { closest, type Spot, screenRect, subtree } from './spots.js';

export type Purpose = 'tap' | 'long_press' | 'type' | 'scroll';

export interface Resolved {
  at: Point;
  /** The visible part of the node. */
  bounds: Rect;
  /** The node acted on; for a point, the one under it. */
  node: UiNode | null;
  /** The owner of the topmost window at that point. */
  package: string | null;
  opens?: string;
  /** For the audit row. Never a field's contents. */
  label: string;
  focused: boolean;
}

interface Scene extends Outline {
  layout: Layout;
  lines: Map<Spot, Item>;
}

const REF = /^\s*(?:node-)?(\d+)\s*$/i;
const MAX_LABEL_LENGTH = 200;
const MAX_CANDIDATES = 10;

/** Finds where to put the finger. With no target: the focused field for `type`, the main list for `scroll`. */
export function resolveTarget(
  layout: Layout,
  target: Target | undefined,
  { purpose, refs }: { purpose: Purpose; refs: RefTable | null },
): Resolved {
  const scene = sceneOf(layout);
  if (isPoint(target)) return resolvePoint(scene, scalePoint(layout, target, target.of), purpose);
  const match = target === undefined ? null : find(scene, target, purpose, refs);
  if (!match) return resolveDefault(scene, purpose);
  const actor = actorFor(scene, match, purpose);
  if (!actor) throw notEditable('The target is not a text field.');
  const bounds = visiblePart(actor);
  if (purpose === 'scroll') return resolved(scene, actor, centreOf(bounds));
  // On a backdrop, only the label's own place means that label.
  const isBackdrop = purpose !== 'type' && actor !== match.owner;
  if (isBackdrop) visiblePart(match.spot);
  const areas = isBackdrop ? [match.spot.rect] : [intersect(match.spot.rect, actor.rect), actor.rect];
  return resolved(scene, actor, aim(scene.spots, actor, areas));
}

/** Whether the target can be seen. A tie counts; a ref that is not from the latest look is an error. */
export function isPresent(layout: Layout, target: Target, refs: RefTable | null): boolean {
  if (isPoint(target))
    throw new FabricError('invalid_request', 'target: a point is always there. Name a ref or a selector.');
  const scene = sceneOf(layout);
  const ref = refOf(target);
  if (ref !== undefined) {
    const identity = identityOf(ref, refs);
    return !identity || Boolean(findAgain(scene, identity)?.spot.visible);
  }
  const selector = selectorOf(target);
  const visible = { ...scene, spots: scene.spots.filter((spot) => spot.visible) };
  return matchSelector(visible, scene.lines, selector).length > (selector.nth ?? 0);
}

export function isPoint(target: Target | undefined): target is PointTarget {
  return typeof target === 'object' && 'x' in target;
}

/** Turns a point read from a picture of size `of` into device pixels. */
export function scalePoint(layout: Layout, { x, y }: Point, of?: readonly [number, number]): Point {
  const [width, height] = of ?? [layout.width, layout.height];
  if (!holds({ left: 0, top: 0, right: width, bottom: height }, { x, y })) {
    const advice = of ? 'the frame given in "of"' : 'the screen. If it was read from a picture, give its size in "of"';
    throw new FabricError(
      'invalid_request',
      `The point (${x}, ${y}) lies outside the ${width}×${height} of ${advice}.`,
    );
  }
  return { x: Math.floor((x * layout.width) / width), y: Math.floor((y * layout.height) / height) };
}

/** The target as the caller gave it, for an audit row. */
export function describeTarget(target: Target): string {
  if (isPoint(target)) return `(${target.x}, ${target.y})${target.of ? ` of ${target.of.join('×')}` : ''}`;
  const ref = refOf(target);
  const text = ref === undefined ? (typeof target === 'string' ? target : JSON.stringify(target)) : `node-${ref}`;
  return shorten(clean(text), MAX_LABEL_LENGTH);
}

function sceneOf(layout: Layout): Scene {
  const screen = outline(layout);
  return { ...screen, layout, lines: linesOf(screen) };
}

function refOf(target: Target): number | undefined {
  const digits = typeof target === 'object' ? undefined : REF.exec(String(target))?.[1];
  return digits === undefined ? undefined : Number(digits);
}

function selectorOf(target: Exclude<Target, PointTarget>): Selector {
  return typeof target === 'object' ? target : { resourceId: String(target) };
}

function identityOf(ref: number, refs: RefTable | null): RefTable[string] {
  const identity = refs?.[ref];
  if (identity === undefined) throw elementNotFound(ref, 'is not from the latest look at the screen');
  return identity;
}

/** Null for the ref of the screen as a whole. */
function find(
  scene: Scene,
  target: Exclude<Target, PointTarget>,
  purpose: Purpose,
  refs: RefTable | null,
): Match | null {
  const ref = refOf(target);
  if (ref === undefined) return choose(scene, selectorOf(target), purpose);
  const identity = identityOf(ref, refs);
  if (!identity) return null;
  const item = findAgain(scene, identity);
  if (!item) throw elementNotFound(ref, 'has gone from the screen or changed');
  return { spot: item.spot, owner: (scene.lines.get(item.spot) ?? item).spot };
}

function choose(scene: Scene, selector: Selector, purpose: Purpose): Match {
  const all = matchSelector(scene, scene.lines, selector);
  const suits = ({ owner }: Match): unknown =>
    purpose === 'type' ? owner.node.editable : purpose === 'scroll' ? owner.node.scrollable : owner.receiver === owner;
  // A dialog's title and its button often say the same, and only one of them can be meant.
  const matches = prefer(
    prefer(all, ({ owner }) => owner.visible),
    suits,
  );
  const match = matches[selector.nth ?? 0];
  if (match && (matches.length === 1 || selector.nth !== undefined)) return match;
  const asked = describeTarget(selector);
  if (matches.length === 0) {
    const nearest = nearestLabels(scene, selector);
    const advice = nearest.length > 0 ? ` Nearest: ${nearest.map((label) => JSON.stringify(label)).join(', ')}.` : '';
    throw new FabricError(
      'SelectorNotFound',
      `Nothing on the screen matches ${asked}.${advice} Look again, or scroll.`,
      { selector, nearest },
    );
  }
  const candidates = matches.slice(0, MAX_CANDIDATES).map(({ owner }, nth) => candidateOf(scene, owner, nth));
  const details = { selector, matches: matches.length, candidates };
  if (!match) {
    throw new FabricError(
      'SelectorNotFound',
      `${asked} has only ${matches.length} matches, and nth counts from 0.`,
      details,
    );
  }
  throw new FabricError(
    'SelectorAmbiguous',
    `${matches.length} elements match ${asked} equally well. Use a ref, or add the "nth" of one of the candidates.`,
    details,
  );
}

function prefer<Value>(values: Value[], test: (value: Value) => unknown): Value[] {
  const preferred = values.filter(test);
  return preferred.length > 0 ? preferred : values;
}

function candidateOf(scene: Scene, spot: Spot, nth: number) {
  const line = scene.lines.get(spot);
  const beside = line && labelledBeside(scene.items, scene.items.indexOf(line));
  const { left, top, right, bottom } = spot.rect;
  return {
    nth,
    role: line?.role ?? roleOf(spot),
    text: shorten(labelOf(scene, spot), MAX_QUOTED_LENGTH),
    ...(beside?.spot.visible && { beside: shorten(labelsOf(beside).join(' | '), MAX_QUOTED_LENGTH) }),
    bounds: [left, top, right, bottom],
  };
}

/** The node that takes the action when a target names this one. */
function actorFor(scene: Scene, { spot, owner }: Match, purpose: Purpose): Spot | null {
  if (purpose === 'type') return fieldFor(scene, spot, owner);
  if (purpose === 'scroll') return owner;
  return scene.lines.get(owner)?.actionable ? owner : (spot.receiver ?? spot);
}

/** A wrapper stands for the only field inside it, and a label for the only field that shares its wrapper. */
function fieldFor(scene: Scene, spot: Spot, owner: Spot): Spot | null {
  const onlyField = (root: Spot | null): Spot | null => {
    const fields = root ? subtree(root).filter(({ node, rect }) => node.editable && areaOf(rect) > 0) : [];
    return fields.length === 1 ? (fields[0] ?? null) : null;
  };
  const field = closest(spot, ({ node }) => node.editable) ?? onlyField(spot) ?? onlyField(owner);
  if (field || owner.receiver === owner || !spot.parent) return field;
  const isPair = subtree(spot.parent).filter((other) => scene.lines.get(other)?.spot === other).length === 2;
  return isPair ? onlyField(spot.parent) : null;
}

function resolveDefault(scene: Scene, purpose: Purpose): Resolved {
  if (purpose === 'type') {
    const field = scene.spots.findLast(({ node }) => node.editable && node.focused);
    if (!field) throw notEditable('No text field has the focus.');
    // A field that has the focus is typed into without a tap, so it may lie under the keyboard.
    const [part = field.rect] = without(field.rect, field.covers);
    return describe(scene, field, centreOf(part), part);
  }
  const { layout } = scene;
  const index = layout.windows.findLastIndex(({ kind }) => kind === 'app');
  const window = layout.windows[index];
  const lists = scene.spots.filter((spot) => spot.window === window && spot.visible && spot.node.scrollable);
  if (purpose === 'scroll' && lists.length > 0) {
    const main = lists.reduce((best, list) => (areaOf(list.rect) >= areaOf(best.rect) ? list : best));
    return resolved(scene, main, centreOf(visiblePart(main)));
  }
  const covers = layout.windows.slice(index + 1).map(({ bounds }) => bounds);
  const [bounds] = without(intersect(window?.bounds ?? screenRect(layout), screenRect(layout)), covers);
  if (!bounds) throw covered('the keyboard or a system bar');
  const at = centreOf(bounds);
  if (purpose !== 'scroll') return resolvePoint(scene, at, purpose);
  return { at, bounds, node: null, package: window?.package ?? null, label: 'screen', focused: false };
}

function resolvePoint(scene: Scene, at: Point, purpose: Purpose): Resolved {
  const window = scene.layout.windows.findLast(({ bounds }) => holds(bounds, at));
  if (window && window.kind !== 'app') throw covered(window.kind === 'keyboard' ? 'the keyboard' : 'a system bar');
  const under = scene.spots.filter((spot) => spot.window === window && holds(spot.rect, at));
  const suits = (spot: Spot): unknown => (purpose === 'scroll' ? spot.node.scrollable : spot.receiver === spot);
  const smallest = prefer(prefer(under, suits), (spot) => scene.lines.has(spot)).reduce<Spot | null>(
    (best, spot) => (best && areaOf(best.rect) < areaOf(spot.rect) ? best : spot),
    null,
  );
  const spot = purpose === 'type' ? closest(smallest, ({ node }) => node.editable) : smallest;
  if (spot) return resolved(scene, spot, at);
  if (purpose === 'type') throw notEditable('There is no text field at that point.');
  const bounds = window?.bounds ?? screenRect(scene.layout);
  return { at, bounds, node: null, package: window?.package ?? null, label: describeTarget(at), focused: false };
}

function resolved(scene: Scene, spot: Spot, at: Point): Resolved {
  const parts = without(spot.rect, spot.covers);
  return describe(scene, spot, at, parts.find((part) => holds(part, at)) ?? spot.rect);
}

function describe(scene: Scene, spot: Spot, at: Point, bounds: Rect): Resolved {
  const opens = closest(spot, ({ node }) => node.opens)?.node.opens;
  return {
    at,
    bounds,
    node: spot.node,
    package: spot.window.package,
    ...(opens && { opens }),
    label: shorten(labelOf(scene, spot), MAX_LABEL_LENGTH),
    focused: Boolean(spot.node.focused),
  };
}

function labelOf(scene: Scene, spot: Spot): string {
  const field = closest(spot, ({ node }) => node.editable || node.password);
  const { node } = field ?? spot;
  const id = clean(shortId(node.resourceId ?? ''));
  if (field) return clean(node.hint) || id || 'input';
  const line = scene.lines.get(spot);
  return (line && labelsOf(line).join(' | ')) || id || line?.hint || clean(node.className);
}

function elementNotFound(ref: number, cause: string): FabricError {
  return new FabricError('ElementNotFound', `Ref ${ref} ${cause}. Look again and use a new ref.`, { ref });
}

function notEditable(cause: string): FabricError {
  return new FabricError('not_editable', `${cause} Give the ref of an input as the target.`);
}
