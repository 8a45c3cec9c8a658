import { type Element, hasLabel, lineOf } from './elements.js';
import { containsPoint, without } from './geometry.js';
import { shorten } from './labels.js';
import { blocks, hitAt, isOrderAssumed } from './layers.js';
import type { ListIdentity } from './lists.js';
import type { Point, Rect, UiNode } from './model.js';
import { closest, isControl, isLarge, isWithin, type PlacedNode } from './placed-nodes.js';
import type { Role } from './roles.js';
import { labelOf, type ScreenIndex } from './screen-index.js';

export const MAX_LABEL_LENGTH = 200;

/** Where a target is, and what is there. */
export interface Resolved {
  at: Point;
  /** The visible part of the node. */
  bounds: Rect;
  /** The node acted on; for a point, the one under it. */
  node: UiNode | null;
  /** The control that a touch at `at` goes to. Null when there is none, or when the dump does not tell which. */
  control: Control | null;
  /** For a scroll: the list that it moves, where one says that it scrolls. */
  list?: ListIdentity;
  /** For `set`: the screen is read from the right, so its sliders start there. */
  rightToLeft?: boolean;
  /** The owner of the topmost window at that point. */
  package: string | null;
  opens?: string;
  /** For the audit row. Never a field's contents. */
  label: string;
  focused: boolean;
}

export interface Control {
  role: Role;
  node: UiNode;
  /** It has a label of its own, and not only a hint or text that lies on it. */
  labelled: boolean;
  disabled: boolean;
  /** Present on everything that can be checked. */
  checked?: boolean;
}

export function resolvedAt(screen: ScreenIndex, placed: PlacedNode, at: Point): Resolved {
  const opens = closest(placed, ({ node }) => node.opens)?.node.opens;
  return {
    at,
    bounds: without(placed.rect, placed.windowsAbove).find((part) => containsPoint(part, at)) ?? placed.rect,
    node: placed.node,
    control: controlAt(screen, placed, at),
    package: placed.window.package,
    ...(opens && { opens }),
    label: shorten(labelOf(placed), MAX_LABEL_LENGTH),
    focused: Boolean(placed.node.focused),
  };
}

function controlAt({ nodes }: ScreenIndex, placed: PlacedNode, at: Point): Control | null {
  const under = nodes.filter((it) => it.window === placed.window && containsPoint(it.rect, at));
  const reached = isControl(placed) && !under.some((it) => isControl(it) && blocks(it, placed));
  // In a web page the order of the tree can put a mere list over the control that the touch reaches.
  const hit = hitAt(reached && placed.inWebPage ? under.filter((it) => isWithin(it, placed)) : under, at);
  if (!hit || under.some((other) => mayLieOver(other, hit))) return null;
  const line = isControl(hit) && lineOf(hit);
  return line ? describeControl(line) : null;
}

/** Whether a control at the same point could take the touch from `hit`, because the dump leaves their order open. */
function mayLieOver(other: PlacedNode, hit: PlacedNode): boolean {
  if (!isControl(other) || isWithin(other, hit) || isWithin(hit, other)) return false;
  return blocks(other, hit) === 'perhaps' || (!isLarge(other) && isOrderAssumed(other, hit));
}

export function describeControl(element: Element): Control {
  const { role, node, toggle } = element;
  return {
    role,
    node,
    labelled: hasLabel(element) && role !== 'group',
    disabled: Boolean(node.disabled || toggle?.node.disabled),
    ...(toggle && { checked: Boolean(toggle.node.checked) }),
  };
}
