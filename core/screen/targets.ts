import type { Direction, PointTarget, Target } from '../actions.js';
import { FabricError, invalidRequest } from '../errors.js';
import { isElement, lineOf, prefer } from './elements.js';
import { focusedWindow } from './focused-window.js';
import { areaOf, centreOf, containsPoint, intersect, without } from './geometry.js';
import { clean, shorten } from './labels.js';
import { hitAt } from './layers.js';
import { axisOf, findList, identifyList, type ListIdentity, listAxis, listFor, mainList, scrolls } from './lists.js';
import type { Layout, Point, Rect, ScreenWindow } from './model.js';
import { findNamed, isNamedInSight, refOf } from './named-targets.js';
import { closest, isControl, isSlider, isWithin, type PlacedNode, screenRect, subtree } from './placed-nodes.js';
import type { RefTable } from './refs.js';
import { describeControl, MAX_LABEL_LENGTH, type Resolved, resolvedAt } from './resolved.js';
import { indexScreen, type ScreenIndex } from './screen-index.js';
import { covered, swipeArea, touchPoint, WINDOWS } from './touch-point.js';

export type { Resolved };

/** `scroll` acts on the list that holds the target; `swipe` on the target itself, as when a row is dismissed. */
export type Purpose = 'tap' | 'double_tap' | 'long_press' | 'type' | 'set' | 'scroll' | 'swipe';

export interface TargetOptions {
  purpose: Purpose;
  refs: RefTable | null;
  /** The way that a scroll goes, so that a list is chosen that can go that way. */
  direction?: Direction;
  /** The list that an earlier swipe of the same scroll moved. It takes the place of the target. */
  list?: ListIdentity;
  /** The app in front. A gesture with no target goes to its window. */
  app?: string | null;
  /** A point on a system bar is accepted. */
  systemBars?: boolean;
}

const isField = ({ node }: PlacedNode): unknown => node.editable;
const holdsValue = (placed: PlacedNode): unknown => isSlider(placed.node) || (isElement(placed) && placed.toggle);
const SUITS: Record<Purpose, (placed: PlacedNode) => unknown> = {
  tap: isControl,
  double_tap: isControl,
  long_press: isControl,
  swipe: isControl,
  type: isField,
  set: holdsValue,
  scroll: scrolls,
};

/** Finds where to put the finger. With no target: the focused field for `type`, the main list for a gesture. */
export function resolveTarget(layout: Layout, target: Target | undefined, options: TargetOptions): Resolved {
  const { purpose, refs, list } = options;
  const screen = indexScreen(layout);
  if (list) return resolveList(screen, findList(screen, list) ?? listGone(), options);
  if (isPoint(target)) return resolvePoint(screen, scalePoint(layout, target, target.of), options);
  const match = target === undefined ? null : findNamed(screen, target, refs, SUITS[purpose]);
  if (!match) return purpose === 'type' ? resolveFocus(screen) : resolveWindow(screen, options);
  return resolveNode(screen, match, options);
}

function resolveNode(screen: ScreenIndex, match: PlacedNode, options: TargetOptions): Resolved {
  const { purpose, direction } = options;
  const line = lineOf(match);
  if (purpose === 'scroll' || purpose === 'swipe') {
    const list = purpose === 'scroll' && listFor(screen, line ?? match, direction && axisOf(direction));
    if (list) return resolveList(screen, list, options);
    const surface = line ?? match;
    const bounds = swipeArea(screen.nodes, surface);
    return { ...resolvedAt(screen, surface, centreOf(bounds)), bounds };
  }
  if (purpose === 'type' || purpose === 'set') {
    const control = controlFor(screen, match, SUITS[purpose]);
    if (!control) throw purpose === 'type' ? notEditable('The target is not a text field.') : notSettable();
    // The switch itself is the surest place: some rows open a page when tapped elsewhere.
    const areas = isElement(control) && control.toggle ? [intersect(control.toggle.rect, control.rect)] : [];
    const at = touchPoint(screen.nodes, control, [...areas, control.rect]);
    const described = isElement(control) ? describeControl(control) : null;
    return { ...resolvedAt(screen, control, at), control: described, rightToLeft: screen.neighbours.rightToLeft };
  }
  // A row takes the tap anywhere. On a backdrop, only the label's own place means that label.
  if (line?.actionable) {
    return resolvedAt(screen, line, touchPoint(screen.nodes, line, [intersect(match.rect, line.rect), line.rect]));
  }
  if (line?.covered) throw covered('other controls');
  return resolvedAt(screen, match.receiver ?? match, touchPoint(screen.nodes, match, [match.rect]));
}

/** Whether the target can be seen and, if it is a control, reached. */
export function isPresent(layout: Layout, target: Target, refs: RefTable | null): boolean {
  if (isPoint(target)) throw new FabricError('invalid_request', 'target: give a ref or a selector, not a point.');
  return isNamedInSight(indexScreen(layout), target, refs);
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

/** The field, slider or toggle that a match stands for: itself, the only one inside it, or the one that it names. */
function controlFor({ elements }: ScreenIndex, match: PlacedNode, suits: (placed: PlacedNode) => unknown) {
  const line = lineOf(match);
  const onlyIn = (root: PlacedNode): PlacedNode | undefined => {
    const [only, second] = subtree(root).filter((it) => suits(it) && areaOf(it.rect) > 0 && lineOf(it) === it);
    return second ? undefined : only;
  };
  if (line && suits(line)) return line;
  const captioned = line && elements.find((it) => it.caption === line && suits(it));
  return closest(match, suits) ?? onlyIn(match) ?? (line && onlyIn(line)) ?? captioned;
}

/** Typing into the focused field needs no tap, so the field may lie under the keyboard, though not under a dialog. */
function resolveFocus(screen: ScreenIndex): Resolved {
  const field = screen.elements.findLast(({ node }) => node.editable && node.focused);
  const placed = field ?? screen.nodes.findLast(({ node }) => node.editable && node.focused);
  if (!placed) throw notEditable('No text field has the focus.');
  const dialogs = windowsAbove(screen.layout, placed.window).filter(({ kind }) => kind === 'app');
  const [part] = without(placed.rect, placed.visible ? placed.windowsAbove : boundsOf(dialogs));
  if (!part && dialogs.length > 0) throw covered('another window');
  return {
    ...resolvedAt(screen, placed, centreOf(part ?? placed.rect)),
    control: field ? describeControl(field) : null,
  };
}

function resolveList(screen: ScreenIndex, list: PlacedNode, { direction }: TargetOptions): Resolved {
  // A list or slider inside this one would take a swipe that starts on it and goes its way.
  const axis = direction && axisOf(direction);
  const steals = (it: PlacedNode) => (scrolls(it) ? listAxis(it) === axis : isSlider(it.node) && axis === 'horizontal');
  const inner = axis ? screen.nodes.filter((it) => it !== list && isWithin(it, list) && steals(it)) : [];
  const bounds = swipeArea(screen.nodes, list, inner);
  return { ...resolvedAt(screen, list, centreOf(bounds)), bounds, list: identifyList(list) };
}

function resolveWindow(screen: ScreenIndex, options: TargetOptions): Resolved {
  const { layout } = screen;
  const { purpose, direction, app } = options;
  const isGesture = purpose === 'scroll' || purpose === 'swipe';
  const window = focusedWindow(layout, app);
  const list = isGesture && mainList(screen, window, direction && axisOf(direction));
  if (list) return resolveList(screen, list, options);
  const whole = screenRect(layout);
  const [bounds] = without(intersect(window?.bounds ?? whole, whole), boundsOf(windowsAbove(layout, window)));
  if (!bounds) throw covered(WINDOWS);
  const at = centreOf(bounds);
  if (!isGesture) return resolvePoint(screen, at, options);
  return { ...nothingAt(at, bounds, window), label: 'screen' };
}

function resolvePoint(screen: ScreenIndex, at: Point, options: TargetOptions): Resolved {
  const { purpose, systemBars } = options;
  const window = screen.layout.windows.findLast(({ bounds }) => containsPoint(bounds, at));
  if (window?.kind === 'keyboard') throw covered('the keyboard');
  if (window?.kind === 'system_bar' && !systemBars) throw covered('a system bar');
  const under = screen.nodes.filter((it) => it.window === window && containsPoint(it.rect, at));
  const hit = hitAt(under, at);
  const topmost = prefer(under, lineOf).sort((a, b) => a.layer - b.layer);
  const placed = hit && isControl(hit) ? hit : topmost.at(-1);
  if (purpose === 'type' && !(placed && isField(placed))) throw notEditable('There is no text field at that point.');
  if (purpose === 'set' && !placed) throw notSettable();
  if (!placed) return nothingAt(at, window?.bounds ?? screenRect(screen.layout), window);
  return purpose === 'set' || purpose === 'scroll'
    ? resolveNode(screen, placed, options)
    : resolvedAt(screen, placed, at);
}

function nothingAt(at: Point, bounds: Rect, window: ScreenWindow | undefined): Resolved {
  const label = describeTarget(at);
  return { at, bounds, node: null, control: null, package: window?.package ?? null, label, focused: false };
}

const boundsOf = (windows: ScreenWindow[]): Rect[] => windows.map(({ bounds }) => bounds);

function windowsAbove({ windows }: Layout, window: ScreenWindow | undefined): ScreenWindow[] {
  return windows.slice(window ? windows.indexOf(window) + 1 : 0);
}

function listGone(): never {
  throw new FabricError('ElementNotFound', 'The list has gone from the screen. Look again.');
}

function notEditable(cause: string): FabricError {
  return new FabricError('not_editable', `${cause} Give the ref of an input as the target.`);
}

function notSettable(): FabricError {
  return new FabricError('not_editable', 'The target is not a switch, checkbox, radio button or slider.');
}
