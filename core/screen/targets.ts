import type { PointTarget, Selector, Target } from '../actions.js';
import { FabricError, invalidRequest } from '../errors.js';
import { aim, covered, visiblePart } from './aim.js';
import { choose } from './choose.js';
import { areaOf, centreOf, holds, intersect, without } from './geometry.js';
import { clean, shorten } from './labels.js';
import type { Layout, Point, Rect, ScreenWindow, UiNode } from './model.js';
import { findAgain, type RefTable } from './refs.js';
import { labelOf, type Match, matchOf, prefer, type Scene, sceneOf } from './scene.js';
import { matchSelector } from './selectors.js';
import { closest, type Spot, screenRect, subtree } from './spots.js';

/** `scroll` acts on the list that holds the target; `swipe` on the target itself, as when a row is dismissed. */
export type Purpose = 'tap' | 'long_press' | 'type' | 'scroll' | 'swipe';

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

type Named = Exclude<Target, PointTarget>;

const REF = /^\s*(?:node-)?(\d+)\s*$/i;
const MAX_LABEL_LENGTH = 200;

const takesTouch = (spot: Spot): boolean => spot.receiver === spot;
const isField = ({ node }: Spot): unknown => node.editable;
const scrolls = ({ node, rect }: Spot): unknown => node.scrollable && areaOf(rect) > 0;
const SUITS = { tap: takesTouch, long_press: takesTouch, type: isField, scroll: scrolls, swipe: takesTouch };

/** Finds where to put the finger. With no target: the focused field for `type`, the main list for a gesture. */
export function resolveTarget(
  layout: Layout,
  target: Target | undefined,
  { purpose, refs }: { purpose: Purpose; refs: RefTable | null },
): Resolved {
  const scene = sceneOf(layout);
  if (isPoint(target)) return resolvePoint(scene, scalePoint(layout, target, target.of), purpose);
  const match = target === undefined ? null : find(scene, target, purpose, refs);
  if (!match) return purpose === 'type' ? resolveFocus(scene) : resolveScreen(scene, purpose);

  const { spot, owner } = match;
  if (purpose === 'scroll' || purpose === 'swipe') {
    const list = purpose === 'scroll' ? (closest(owner, scrolls) ?? largest(subtree(owner).filter(scrolls))) : null;
    const surface = list ?? owner;
    return resolved(scene, surface, centreOf(visiblePart(surface)));
  }
  if (purpose === 'type') {
    const field = fieldFor(scene, match);
    if (!field) throw notEditable('The target is not a text field.');
    return resolved(scene, field, aim(scene.spots, field, [field.rect]));
  }
  // A row takes the tap anywhere. On a backdrop, only the label's own place means that label.
  const isRow = scene.lines.get(owner)?.actionable;
  const actor = isRow ? owner : (spot.receiver ?? spot);
  const areas = isRow ? [intersect(spot.rect, owner.rect), owner.rect] : [spot.rect];
  return resolved(scene, actor, aim(scene.spots, actor, areas));
}

/** Whether the target can be seen. A tie counts; a ref that is not from the latest look is an error. */
export function isPresent(layout: Layout, target: Target, refs: RefTable | null): boolean {
  if (isPoint(target)) throw new FabricError('invalid_request', 'target: give a ref or a selector, not a point.');
  const scene = sceneOf(layout);
  const ref = refOf(target);
  if (ref !== undefined) {
    const identity = identityOf(ref, refs);
    return !identity || Boolean(findAgain(scene, identity)?.spot.visible);
  }
  const selector = selectorOf(target);
  const inSight = { ...scene, spots: scene.spots.filter((spot) => spot.visible) };
  return matchSelector(inSight, selector).length > (selector.nth ?? 0);
}

export function isPoint(target: Target | undefined): target is PointTarget {
  return typeof target === 'object' && 'x' in target;
}

/** Turns a point read from a picture of size `of` into device pixels. */
export function scalePoint(layout: Layout, { x, y }: Point, of?: readonly [number, number]): Point {
  const [width, height] = of ?? [layout.width, layout.height];
  if (x < 0 || y < 0 || x > width || y > height) {
    const frame = of ? 'frame given in "of"' : 'screen. If it was read from a picture, give that size in "of"';
    throw invalidRequest('target', `the point (${x}, ${y}) lies outside the ${width}x${height} ${frame}.`);
  }
  // The far edge stands for the last pixel.
  const scale = (at: number, from: number, to: number) => Math.min(to - 1, Math.floor((at * to) / from));
  return { x: scale(x, width, layout.width), y: scale(y, height, layout.height) };
}

/** The target as the caller gave it, for an audit row. */
export function describeTarget(target: Target): string {
  if (isPoint(target)) return `(${target.x}, ${target.y})${target.of ? ` of ${target.of.join('x')}` : ''}`;
  const ref = refOf(target);
  if (ref !== undefined) return `node-${ref}`;
  return shorten(clean(typeof target === 'string' ? target : JSON.stringify(target)), MAX_LABEL_LENGTH);
}

function refOf(target: Named): number | undefined {
  const digits = typeof target === 'object' ? undefined : REF.exec(String(target))?.[1];
  return digits === undefined ? undefined : Number(digits);
}

function selectorOf(target: Named): Selector {
  return typeof target === 'object' ? target : { resourceId: String(target) };
}

function identityOf(ref: number, refs: RefTable | null): RefTable[string] {
  const identity = refs?.[ref];
  if (identity === undefined) throw elementNotFound(ref, 'is not from the latest look at the screen');
  return identity;
}

/** Null for the ref of the screen as a whole. */
function find(scene: Scene, target: Named, purpose: Purpose, refs: RefTable | null): Match | null {
  const ref = refOf(target);
  if (ref === undefined) return choose(scene, selectorOf(target), SUITS[purpose]);
  const identity = identityOf(ref, refs);
  if (!identity) return null;
  const item = findAgain(scene, identity);
  if (!item) throw elementNotFound(ref, 'has gone from the screen or changed');
  if (item.spot.outOfView) throw elementNotFound(ref, 'is scrolled out of view');
  return matchOf(scene, item.spot);
}

/** A wrapper stands for the only field inside it, and a caption for the field that it introduces. */
function fieldFor({ items, lines }: Scene, { spot, owner }: Match): Spot | null {
  const onlyField = (root: Spot): Spot | undefined => {
    const [only, second] = subtree(root).filter((inner) => isField(inner) && areaOf(inner.rect) > 0);
    return second ? undefined : only;
  };
  const field = closest(spot, isField) ?? onlyField(spot) ?? onlyField(owner);
  const caption = lines.get(owner);
  if (field || !caption || caption.actionable) return field ?? null;
  const next = items[items.indexOf(caption) + caption.parts.length + 1];
  if (next?.role !== 'input') return null;
  const isPair = next.spot.parent === owner.parent && owner.parent?.children.length === 2;
  return isPair || (next.labels.length === 0 && next.parts.length === 0) ? next.spot : null;
}

/** Typing into the focused field needs no tap, so the field may lie under the keyboard, though not under a dialog. */
function resolveFocus(scene: Scene): Resolved {
  const field = scene.spots.findLast(({ node }) => node.editable && node.focused);
  if (!field) throw notEditable('No text field has the focus.');
  const dialogs = windowsAbove(scene.layout, field.window).filter(({ kind }) => kind === 'app');
  const [part] = field.visible ? [visiblePart(field)] : without(field.rect, boundsOf(dialogs));
  if (!part && dialogs.length > 0) throw covered('another window');
  return resolved(scene, field, centreOf(part ?? field.rect));
}

function resolveScreen(scene: Scene, purpose: Purpose): Resolved {
  const { layout } = scene;
  const isGesture = purpose === 'scroll' || purpose === 'swipe';
  const window = layout.windows.findLast(({ kind }) => kind === 'app');
  const main = largest(scene.spots.filter((spot) => spot.window === window && spot.visible && scrolls(spot)));
  if (isGesture && main) return resolved(scene, main, centreOf(visiblePart(main)));
  const screen = screenRect(layout);
  const [bounds] = without(intersect(window?.bounds ?? screen, screen), boundsOf(windowsAbove(layout, window)));
  if (!bounds) throw covered('the keyboard or a system bar');
  const at = centreOf(bounds);
  if (!isGesture) return resolvePoint(scene, at, purpose);
  return { at, bounds, node: null, package: window?.package ?? null, label: 'screen', focused: false };
}

function resolvePoint(scene: Scene, at: Point, purpose: Purpose): Resolved {
  const window = scene.layout.windows.findLast(({ bounds }) => holds(bounds, at));
  if (window && window.kind !== 'app') throw covered(window.kind === 'keyboard' ? 'the keyboard' : 'a system bar');
  const under = scene.spots.filter((spot) => spot.window === window && holds(spot.rect, at));
  const known = prefer(prefer(under, SUITS[purpose]), (spot) => scene.lines.has(spot));
  const spot = known.toSorted((a, b) => areaOf(b.rect) - areaOf(a.rect)).at(-1);
  if (purpose === 'type' && !(spot && isField(spot))) throw notEditable('There is no text field at that point.');
  if (spot) return resolved(scene, spot, at);
  const bounds = window?.bounds ?? screenRect(scene.layout);
  return { at, bounds, node: null, package: window?.package ?? null, label: describeTarget(at), focused: false };
}

function resolved(scene: Scene, spot: Spot, at: Point): Resolved {
  const opens = closest(spot, ({ node }) => node.opens)?.node.opens;
  return {
    at,
    bounds: without(spot.rect, spot.covers).find((part) => holds(part, at)) ?? spot.rect,
    node: spot.node,
    package: spot.window.package,
    ...(opens && { opens }),
    label: shorten(labelOf(scene, spot), MAX_LABEL_LENGTH),
    focused: Boolean(spot.node.focused),
  };
}

const boundsOf = (windows: ScreenWindow[]): Rect[] => windows.map(({ bounds }) => bounds);

function windowsAbove({ windows }: Layout, window: ScreenWindow | undefined): ScreenWindow[] {
  return windows.slice(window ? windows.indexOf(window) + 1 : 0);
}

/** Among equals, the innermost. */
function largest(spots: Spot[]): Spot | undefined {
  return spots.toSorted((a, b) => areaOf(a.rect) - areaOf(b.rect)).at(-1);
}

function elementNotFound(ref: number, cause: string): FabricError {
  return new FabricError('ElementNotFound', `Ref ${ref} ${cause}. Look again and use a new ref.`, { ref });
}

function notEditable(cause: string): FabricError {
  return new FabricError('not_editable', `${cause} Give the ref of an input as the target.`);
}
