import { isLevel } from './geometry.js';
import type { Rect } from './model.js';
import type { PlacedNode } from './placed-nodes.js';

const STARTS_RIGHT_TO_LEFT = /^\P{L}{0,20}[\p{Script=Arabic}\p{Script=Hebrew}]/u;

/** Whether most of the labels are in a script that is read from the right. */
export function readsFromRight(roots: PlacedNode[]): boolean {
  let balance = 0;
  const count = ({ node, children }: PlacedNode): void => {
    const label = node.text ?? node.contentDesc;
    if (label) balance += STARTS_RIGHT_TO_LEFT.test(label) ? 1 : -1;
    children.forEach(count);
  };
  roots.forEach(count);
  return balance > 0;
}

const boxOf = ({ content, outOfView, node }: PlacedNode): Rect | null => content ?? (outOfView ? node.bounds : null);

/** Puts each node's children in the order that a person reads them, and lists all the nodes in that order. */
export function sortForReading(roots: PlacedNode[], rightToLeft: boolean): PlacedNode[] {
  const nodes: PlacedNode[] = [];
  const visit = (placed: PlacedNode): void => {
    nodes.push(placed);
    if (!readsInOrder(placed.children, rightToLeft)) placed.children = byRows(placed.children, rightToLeft);
    for (const child of placed.children) visit(child);
  };
  roots.forEach(visit);
  return nodes;
}

/** The app's own order is kept unless it plainly goes backwards, because only it is right for text that wraps. */
function readsInOrder(siblings: PlacedNode[], rightToLeft: boolean): boolean {
  let previous: Rect | null = null;
  for (const sibling of siblings) {
    const box = boxOf(sibling);
    if (box && previous) {
      const isBefore = rightToLeft ? box.left >= previous.right : box.right <= previous.left;
      if (isLevel(box, previous) ? isBefore && box.top <= previous.top + 8 : box.top < previous.top) return false;
    }
    previous = box ?? previous;
  }
  return true;
}

function byRows(siblings: PlacedNode[], rightToLeft: boolean): PlacedNode[] {
  const boxed = siblings.map((placed) => ({ placed, box: boxOf(placed) ?? placed.node.bounds, row: 0 }));
  let previous: (typeof boxed)[number] | undefined;
  let lowest: Rect | undefined;
  for (const entry of boxed.sort((a, b) => a.box.top - b.box.top)) {
    const { box } = entry;
    const isBeside = previous && (box.left >= previous.box.right - 8 || box.right <= previous.box.left + 8);
    const joins = isBeside && lowest && isLevel(box, lowest);
    entry.row = (previous?.row ?? 0) + (joins ? 0 : 1);
    // A row is as high as its lowest member, so that a tall picture does not draw the lines beside it into one row.
    if (!joins || !lowest || box.bottom < lowest.bottom) lowest = box;
    previous = entry;
  }
  const direction = rightToLeft ? -1 : 1;
  return boxed.sort((a, b) => a.row - b.row || direction * (a.box.left - b.box.left)).map(({ placed }) => placed);
}
