import { Neighbours, pairCaptions } from './captions.js';
import { type Element, labelsOf, lineOf } from './elements.js';
import { addHints } from './hints.js';
import { clean, shortId } from './labels.js';
import { assignLayers, coverageOf } from './layers.js';
import type { Layout } from './model.js';
import { outline } from './outline.js';
import { closest, type PlacedNode, placeNodes } from './placed-nodes.js';
import { readsFromRight, sortForReading } from './reading-order.js';

/** A screen, worked out once for both showing it and finding targets on it. */
export interface ScreenIndex {
  layout: Layout;
  /** Every node of the app windows, bottom window first, in reading order. */
  nodes: PlacedNode[];
  /** The outermost elements. One that has since become another's part is skipped when they are shown. */
  roots: Element[];
  /** Every element, parts included, in reading order. */
  elements: Element[];
  neighbours: Neighbours;
}

export function indexScreen(layout: Layout): ScreenIndex {
  const windows = placeNodes(layout);
  const isCovered = coverageOf(assignLayers(windows));
  const rightToLeft = readsFromRight(windows);
  const nodes = sortForReading(windows, rightToLeft);
  const roots = windows.flatMap((root) => outline(root, []));

  const elements: Element[] = [];
  const uncovered: Element[] = [];
  let inputs = 0;
  const list = (element: Element): void => {
    const { partOf, actionable, role } = element;
    element.covered = partOf ? partOf.covered : isCovered(element, actionable && role !== 'list');
    elements.push(element);
    if (role === 'input') inputs++;
    if (!element.covered) uncovered.push(element);
    element.parts.forEach(list);
    element.nested.forEach(list);
  };
  roots.forEach(list);

  const neighbours = new Neighbours(uncovered, rightToLeft);
  pairCaptions(uncovered, neighbours);
  addHints(uncovered, neighbours, inputs === 1);
  return { layout, nodes, roots, elements, neighbours };
}

/** Whether a reader of the screen's text would find the node there, on a line that is not marked as covered. */
export function isInSight(placed: PlacedNode): boolean {
  return placed.visible && !lineOf(placed)?.covered;
}

/** What to call a node in an audit row or an error. A field goes by its name or id, never by its contents. */
export function labelOf(placed: PlacedNode): string {
  const field = closest(placed, ({ node }) => node.editable || node.password);
  const { node } = field ?? placed;
  const id = clean(shortId(node.resourceId ?? ''));
  const line = lineOf(field ?? placed);
  if (field) return clean(node.hint) || line?.caption?.labels[0] || id || 'input';
  const labels = line ? [...(line.caption && !line.caption.partOf ? line.caption.labels : []), ...labelsOf(line)] : [];
  return labels.join(' | ') || line?.hint || id || clean(node.className);
}
