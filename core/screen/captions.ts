import { BandIndex } from './band-index.js';
import { addPart, type Element, hasLabel, isPlainText, rowOf } from './elements.js';
import { areaOf, contains, heightOf, intersect, isLevel, widthOf } from './geometry.js';
import type { Rect } from './model.js';
import { branchOf, closest, isLarge, isWithin, type PlacedNode } from './placed-nodes.js';
import { isFieldOrSlider, isToggle } from './roles.js';

/** Pairs controls with the text that names them, by position, as a person's eye does. */

/** Longer text beside a control is a message or a note, and keeps its own line. */
const MAX_SHARED_CAPTION_LENGTH = 40;

/** The lines of a screen that can be seen, by place. */
export class Neighbours {
  private index?: BandIndex<Element>;

  constructor(
    private readonly uncovered: Element[],
    readonly rightToLeft: boolean,
  ) {}

  /** The lines in `area` that scroll together with `element`, other than those that it holds or lies in. */
  within(element: Element, area: Rect, fits: (other: Rect) => boolean = () => true): Element[] {
    this.index ??= new BandIndex(this.uncovered.filter((it) => it.visible && !it.partOf));
    return this.index.filter(area, (other) => {
      if (!fits(other.rect)) return false;
      const isApart = !isWithin(other, element) && !isWithin(element, other) && !other.partOf;
      const movesWithIt = other.window === element.window && other.scroller === element.scroller;
      return isApart && movesWithIt && !isLarge(other) && !isOnAnotherLayer(other, element);
    });
  }

  /** The lines in its row that come next to it, on one side. There are several when they are stacked. */
  beside(element: Element, side: 'before' | 'after'): Element[] {
    const { rect, window } = element;
    const toLeft = (side === 'before') !== this.rightToLeft;
    const middle = (rect.left + rect.right) / 2;
    const area = { ...rect, ...(toLeft ? { left: window.bounds.left } : { right: window.bounds.right }) };
    const row = this.within(element, area, (other) => {
      const shared = Math.min(rect.bottom, other.bottom) - Math.max(rect.top, other.top);
      const isOnSide = toLeft ? other.left < rect.left && other.right <= middle : other.left >= middle;
      return isOnSide && shared * 4 >= Math.min(heightOf(rect), heightOf(other));
    });
    const [nearest] = row.toSorted((a, b) => gapAcross(a.rect, rect) - gapAcross(b.rect, rect));
    if (!nearest || nearest.actionable) return nearest ? [nearest] : [];
    const start = this.rightToLeft ? 'right' : 'left';
    const stack = row.filter((other) => !other.actionable && other.rect[start] === nearest.rect[start]);
    return stack.sort((a, b) => a.rect.top - b.rect.top);
  }
}

/** Whether the two belong to boxes that lie one over the other, such as a dialog and the page behind it. */
function isOnAnotherLayer(a: PlacedNode, b: PlacedNode): boolean {
  const [first, second] = [branchOf(a, b), branchOf(b, a)];
  if (!first.content || !second.content || (first === a && second === b)) return false;
  const shared = areaOf(intersect(first.content, second.content));
  return shared * 4 > Math.min(areaOf(first.content), areaOf(second.content));
}

export const gapAcross = (a: Rect, b: Rect): number => Math.max(0, a.left - b.right, b.left - a.right);

export function pairCaptions(uncovered: Element[], neighbours: Neighbours): void {
  const controls = uncovered.filter((it) => it.actionable && it.visible);
  pairToggles(
    controls.filter((it) => isToggle(it.role) && !hasLabel(it) && !rowOf(it)),
    neighbours,
  );
  pairFields(controls.filter(isFieldOrSlider), neighbours);
}

/** A toggle with text on one side only takes it first, which settles the rest of a row such as "( ) Yes ( ) No". */
function pairToggles(toggles: Element[], neighbours: Neighbours): void {
  const choices = toggles.map((toggle) => {
    const sides = [neighbours.beside(toggle, 'before'), neighbours.beside(toggle, 'after')];
    // A switch usually follows its label, and a checkbox or a radio button comes before it.
    if (toggle.role !== 'switch') sides.reverse();
    const depthWith = ([text]: Element[]) => (text && closest(toggle, (it) => isWithin(text, it))?.layer) ?? -1;
    return { toggle, sides: sides.sort((a, b) => depthWith(b) - depthWith(a)) };
  });
  for (const [round, order] of [choices, choices.toReversed(), choices].entries()) {
    for (const { toggle, sides } of order) {
      const free = sides.filter((stack) => stack.length > 0 && stack.every(isPlainText));
      if (toggle.parts.some(hasLabel) || (free.length > 1 && round < 2)) continue;
      for (const text of free[0] ?? []) addPart(toggle, text);
    }
  }
}

function pairFields(fields: Element[], neighbours: Neighbours): void {
  const claims = new Map<Element, { field: Element; rank: number }[]>();
  for (const field of fields) {
    const choices = captionChoices(field, neighbours);
    const rank = choices.findIndex(Boolean);
    const caption = choices[rank];
    if (caption) claims.set(caption, [...(claims.get(caption) ?? []), { field, rank }]);
  }
  for (const [caption, claimants] of claims) {
    const [best, second] = claimants.sort((a, b) => a.rank - b.rank);
    // Text over several fields, such as the boxes of a code, names none of them.
    if (!best || (second && best.rank > 0)) continue;
    const { field } = best;
    field.caption = caption;
    const isShort = caption.labels.join('').length <= MAX_SHARED_CAPTION_LENGTH;
    if (isShort && !hasLabel(field)) addPart(field, caption);
  }
}

/** The text that could name a field, likeliest first: inside it, squarely above it, before it, and anywhere above it. */
function captionChoices(field: Element, neighbours: Neighbours): (Element | undefined)[] {
  const { rect, window } = field;
  const isCaption = (it: Element) => isPlainText(it) && it.role === 'text';
  const reachPx = Math.min(heightOf(rect), widthOf(window.bounds) / 16);
  const near = neighbours.within(field, { ...rect, top: rect.top - Math.ceil(reachPx) });
  const inside = near.find((it) => isCaption(it) && contains(rect, it.rect) && it.parent === field.parent);

  const above = near.filter((it) => it.rect.top < rect.top && !isLevel(it.rect, rect));
  const [lowest] = above.toSorted((a, b) => b.rect.bottom - a.rect.bottom);
  const row = above.filter((it) => lowest && isLevel(it.rect, lowest.rect));
  const captions = row.filter((it) => isCaption(it) && !isNoteOnFieldAbove(it, field, neighbours));
  const start = neighbours.rightToLeft ? 'right' : 'left';
  const square = captions.find((it) => Math.abs(it.rect[start] - rect[start]) <= reachPx / 2);

  const [before] = neighbours.beside(field, 'before');
  // A prefix such as "+1" or "$" is part of the field.
  const isName = before && isCaption(before) && /\p{L}/u.test(before.labels.join());
  return [inside, square, isName ? before : undefined, captions.length === 1 ? captions[0] : undefined];
}

/** Help and error messages sit closer to the field above them than to the next one. */
function isNoteOnFieldAbove(text: Element, below: Element, neighbours: Neighbours): boolean {
  const gapPx = below.rect.top - text.rect.bottom;
  const area = { ...text.rect, top: text.rect.top - Math.ceil((gapPx * 2) / 3), bottom: text.rect.top };
  return gapPx > 0 && neighbours.within(text, area).some((it) => it !== below && isFieldOrSlider(it));
}
