import type { UiNode } from './model.js';
import type { PlacedNode } from './placed-nodes.js';
import type { Role } from './roles.js';

/** A placed node that is worth telling a reader about: it has a label or a state, or can be acted on. */
export interface Element extends PlacedNode {
  role: Role;
  actionable: boolean;
  /** Its text and description. For a field, its name and never its contents. */
  labels: string[];
  /** The plain elements that are read as part of it, such as a row's title and summary. One that repeats has no labels. */
  parts: Element[];
  /** The elements inside it that have lines of their own. */
  nested: Element[];
  /** The element whose line it is read on, when that is not its own. */
  partOf: Element | null;
  /** The node that holds its checked state. */
  toggle: PlacedNode | null;
  /** For a field or a slider: the text beside or above it that names it. */
  caption: Element | null;
  /** For a control with no label: the best that is known about it. */
  hint: string;
  /** Something else in its window lies over the whole of it. */
  covered: boolean;
}

export const isElement = (placed: PlacedNode): placed is Element => (placed as Element).role !== null;

/** Text that can be seen, and that has a line of its own. */
export function isPlainText(element: Element): boolean {
  const { actionable, toggle, partOf, labels, visible, covered } = element;
  return !actionable && !toggle && !partOf && labels.length > 0 && visible && !covered;
}

/** The element whose line a reader finds this node on. A bare wrapper outside any row has none. */
export function lineOf(placed: PlacedNode): Element | null {
  if (isElement(placed)) return placed.partOf ? lineOf(placed.partOf) : placed;
  const row = placed.receiver;
  return row && isElement(row) && row.role !== 'group' && row.role !== 'list' ? row : null;
}

/** The labelled row or card that a control lies in. */
export function rowOf({ parent }: Element): Element | null {
  const row = parent?.receiver && lineOf(parent.receiver);
  return row && row.role !== 'group' && row.role !== 'list' && hasLabel(row) ? row : null;
}

/** Everything on the element's line. */
export function labelsOf({ labels, parts }: Element): string[] {
  return parts.length === 0 ? labels : [...labels, ...parts.flatMap((part) => part.labels)];
}

export function hasLabel({ labels, parts }: Element): boolean {
  return labels.length > 0 || parts.some((part) => part.labels.length > 0);
}

export function addPart(element: Element, part: Element): void {
  // Elements with no parts share one empty list.
  if (element.parts.length === 0) element.parts = [part];
  else element.parts.push(part);
  part.partOf = element;
}

export function contentsOf(node: UiNode): string {
  return node.editable && !node.password ? (node.text ?? '') : '';
}

/** The values that pass the test, or all of them if none does. */
export function prefer<Value>(values: Value[], test: (value: Value) => unknown): Value[] {
  const preferred = values.filter(test);
  return preferred.length > 0 ? preferred : values;
}
