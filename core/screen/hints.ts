import { gapAcross, type Neighbours } from './captions.js';
import { contentsOf, type Element, hasLabel, labelsOf, rowOf } from './elements.js';
import { centreOf, heightOf, widthOf } from './geometry.js';
import { clean, countOf, shorten, shortId } from './labels.js';
import { isControl, isLarge, type PlacedNode } from './placed-nodes.js';
import { isToggle } from './roles.js';

const MAX_HINT_LENGTH = 60;
const MAX_BORROWED_LENGTH = 24;
/** Shrinkers rename ids to two or three arbitrary characters. These are as short, and mean something. */
const SHORT_WORDS = new Set(
  (
    'ok no go up to cc yes add new del end run buy pay fab fav map mic pin tab url bcc ' +
    'cvc cvv exp pan zip otp tel dob ssn age day qty tip vat pwd key'
  ).split(' '),
);
const FILLER_WORD = /^(base|box|container|content|fragment|group|icon|layout|root|template|view|widget|with|wrapper)$/;
const PLACE = /^(top|bottom|left|right|middle)( left| right)?( #\d+)?$/;

/** Whether a hint says only where its control is. */
export const isPlaceOnly = (hint: string): boolean => PLACE.test(hint);

/** Gives each control that has no label a hint that is true of it, and that no other control on the screen has. */
export function addHints(uncovered: Element[], neighbours: Neighbours, hasOneField: boolean): void {
  const unnamed = uncovered.filter((it) => it.actionable && !it.hint && it.role !== 'list' && !hasLabel(it));
  const names = unnamed.map(nameOf);
  const uses = countOf(names);
  const given = new Map<string, number>();
  unnamed.forEach((element, index) => {
    const name = names[index] ?? '';
    if (!name && contentsOf(element.node)) return;
    const context = !name || (uses.get(name) ?? 0) > 1 ? contextOf(element, neighbours) : '';
    if (!name && !context && element.role === 'input' && hasOneField) return;
    const hint = shorten(name && context ? `${name} ${context}` : name || context || placeOf(element), MAX_HINT_LENGTH);
    const count = (given.get(hint) ?? 0) + 1;
    given.set(hint, count);
    element.hint = count > 1 ? `${hint} #${count}` : hint;
  });
}

const isBackdrop = (it: Element): boolean => it.role === 'group' || (it.role === 'button' && isLarge(it));
const titleOf = (element: Element): string =>
  shorten(labelsOf(element)[0]?.split(/[.,] | - /, 1)[0] ?? '', MAX_BORROWED_LENGTH);

/** What the app itself calls the control. */
function nameOf(element: Element): string {
  const row = isToggle(element.role) && rowOf(element);
  if (row && row.nested.length === 1) return labelsOf(row)[0] ?? '';
  const name = element.role === 'button' ? clippedLabelOf(element) : '';
  return name || idOf(element) || (isBackdrop(element) ? 'background' : '');
}

/** A row at the edge of a list can show while its label is cut off. */
function clippedLabelOf({ children }: PlacedNode): string {
  for (const child of children) {
    if (child.node.clickable || child.node.editable || child.holdsLabel) continue;
    const label = clean(child.node.text) || clippedLabelOf(child);
    if (label) return label;
  }
  return '';
}

/** An icon's id often sits on the image inside the tappable frame. */
function idOf({ node, children }: PlacedNode): string {
  const id = node.resourceId ? clean(shortId(node.resourceId)) : '';
  if ((id.length > 3 && id !== 'input') || SHORT_WORDS.has(id)) return withoutFiller(id);
  const [child] = children;
  return child && children.length === 1 && !isControl(child) ? idOf(child) : '';
}

/** Cuts `cart_total_view_container` down to `cart_total`. A short id stays whole. */
function withoutFiller(id: string): string {
  const words = id.split('_');
  const telling = words.filter((word) => !FILLER_WORD.test(word));
  return words.length > 2 && telling.length > 0 ? telling.join('_') : id;
}

/** Names the control by a label near it, in words that cannot be taken for its own label. */
function contextOf(element: Element, neighbours: Neighbours): string {
  const row = rowOf(element);
  if (row) return `in ${titleOf(row)}`;
  if (isBackdrop(element)) return '';
  const inner = element.nested.find(hasLabel);
  if (inner) return `around ${titleOf(inner)}`;
  if (element.caption) return `for ${titleOf(element.caption)}`;
  const { rect, window } = element;
  // A toolbar's buttons have nothing to do with its title, and their corner says more: back, menu or close.
  if (rect.bottom - window.bounds.top < heightOf(window.bounds) / 8 && !element.scroller) return '';
  const [nearest] = [neighbours.beside(element, 'before')[0], neighbours.beside(element, 'after')[0]]
    .filter((other): other is Element => other !== undefined && hasLabel(other))
    // Beside a toggle that has a label, another toggle would seem to share that label.
    .filter((other) => !isToggle(other.role) && (!other.actionable || gapAcross(other.rect, rect) < heightOf(rect)))
    .sort((a, b) => gapAcross(a.rect, rect) - gapAcross(b.rect, rect));
  return nearest ? `by ${titleOf(nearest)}` : '';
}

function placeOf({ rect, window: { bounds } }: PlacedNode): string {
  const { x, y } = centreOf(rect);
  const row = ['top', '', 'bottom'][Math.floor((3 * (y - bounds.top)) / heightOf(bounds))];
  const column = ['left', '', 'right'][Math.floor((3 * (x - bounds.left)) / widthOf(bounds))];
  return `${row} ${column}`.trim() || 'middle';
}
