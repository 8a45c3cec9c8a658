import { focusedWindow } from './focused-window.js';
import { findList, type ListIdentity } from './lists.js';
import type { Layout, ScreenWindow, UiNode } from './model.js';
import { indexScreen } from './screen-index.js';
import { rowsOf } from './text.js';
import { buildView } from './view.js';

/** What a scroll reveals: whether the list moved, and its rows. */

/** A list, or a whole window where nothing says that it scrolls. */
export type Scrolled = ScreenWindow & { root: UiNode };

export function scrolledPart(layout: Layout, list: ListIdentity | undefined, app: string | null): Scrolled | null {
  const placed = list && findList(indexScreen(layout), list);
  const window = list ? placed?.window : focusedWindow(layout, app);
  const root = placed?.node ?? window?.root;
  return window && root ? { ...window, root } : null;
}

/** A clock or a counter may tick in a list that stands still, so a few changed labels are not a move. */
export function hasMoved(before: Scrolled | null, after: Scrolled | null): boolean {
  if (!before || !after) return before !== after;
  const flatten = (node: UiNode): UiNode[] => [node, ...node.children.flatMap(flatten)];
  const [old, live] = [flatten(before.root), flatten(after.root)];
  if (old.length !== live.length) return true;
  let [labels, changed] = [0, 0];
  for (const [index, node] of old.entries()) {
    const other = live[index] as UiNode;
    if (node.bounds.top !== other.bounds.top || node.bounds.left !== other.bounds.left) return true;
    labels += Number(Boolean(node.text || node.contentDesc));
    changed += Number(node.text !== other.text || node.contentDesc !== other.contentDesc);
  }
  return changed > 1 || changed * 4 > labels;
}

/** The lines that show in it, without refs. */
export function rowsIn(layout: Layout, part: Scrolled): string[] {
  return rowsOf(buildView({ ...layout, windows: [part] }, { firstRef: 1, format: 'text' }));
}

/** Rows at a list's edge may be cut short, so one that holds only some of another's labels may be the same row. */
function isPartOf(part: string, whole: string): boolean {
  const labelsOf = (row: string) => row.replace(/ \[[a-z -]+\]$/, '').split(' | ');
  return labelsOf(part).every((label) => labelsOf(whole).includes(label));
}

// A sticky header or footer stays in place while the rows pass under it.
const MAX_STICKY_ROWS = 2;

/** Adds the rows that a swipe brought into sight. Rows that merely read alike are all kept. */
export function appendRows(rows: string[], page: string[]): string[] {
  let best = { length: 0, header: 0, footer: 0 };
  for (let footer = 0; footer <= MAX_STICKY_ROWS; footer++) {
    if (footer > 0 && rows.at(-footer) !== page.at(-footer)) break;
    for (let header = 0; header <= MAX_STICKY_ROWS; header++) {
      if (header > 0 && !rows.includes(page[header - 1] ?? '')) break;
      const length = overlap(rows.slice(0, rows.length - footer), page.slice(header, page.length - footer));
      if (length > best.length) best = { length, header, footer };
    }
  }
  const { length, header, footer } = best;
  if (length === 0) return [...rows, ...page];
  const kept = rows.slice(0, rows.length - footer);
  // The last of the shared rows was at the edge before, and may be whole now.
  const [old = '', live = ''] = [kept.pop(), page[header + length - 1]];
  return [...kept, live.length > old.length ? live : old, ...page.slice(header + length)];
}

/** The largest number of rows that end `rows` and begin `page`. */
function overlap(rows: string[], page: string[]): number {
  for (let length = Math.min(rows.length, page.length); length > 0; length--) {
    const fits = page.slice(0, length).every((live, index) => {
      const old = rows[rows.length - length + index] ?? '';
      return old === live || (index === 0 && isPartOf(live, old)) || (index === length - 1 && isPartOf(old, live));
    });
    if (fits) return length;
  }
  return 0;
}
