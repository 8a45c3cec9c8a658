import { isControl, isList, isSlider, isWebView, type PlacedNode } from './placed-nodes.js';

export type Role =
  | 'screen'
  | 'text'
  | 'image'
  | 'button'
  | 'input'
  | 'switch'
  | 'checkbox'
  | 'radio'
  | 'slider'
  | 'dropdown'
  | 'progress'
  | 'list'
  | 'group';

export function isToggle(role: Role): boolean {
  return role === 'switch' || role === 'checkbox' || role === 'radio';
}

export const isFieldOrSlider = ({ role }: { role: Role }): boolean => role === 'input' || role === 'slider';

/** Android draws the rows of both single-choice and multiple-choice lists with this class. */
export const isChoiceRow = ({ node }: Pick<PlacedNode, 'node'>): boolean => node.className.endsWith('CheckedTextView');

const MAX_CHOICES = 50;

function toggleRole(placed: PlacedNode): Role {
  // Compose puts the state on a bare view, and the class on a child of it.
  const classes = [placed, ...placed.children].map(({ node }) => node.className).join();
  if (/Switch|Toggle/.test(classes)) return 'switch';
  if (/Radio/.test(classes)) return 'radio';
  if (!isChoiceRow(placed)) return 'checkbox';
  const rows = placed.parent?.children.slice(0, MAX_CHOICES).filter(isChoiceRow) ?? [];
  return rows.length > 1 && rows.filter(({ node }) => node.checked).length === 1 ? 'radio' : 'checkbox';
}

export function roleOf(placed: PlacedNode): Role {
  const { node } = placed;
  if (node.editable) return 'input';
  if (node.checkable) return toggleRole(placed);
  if (isSlider(node)) return 'slider';
  if (node.className.endsWith('Spinner')) return 'dropdown';
  if (isWebView(node) && !node.scrollable && isControl(placed)) return 'group';
  // A tappable row with no text inside scrolls only its own long label.
  if (placed.tappable && !isWebView(node) && !placed.children.some((child) => child.holdsLabel)) {
    if (placed.holdsLabel || placed.children.length === 0) return 'button';
  }
  if (node.scrollable || (isList(node) && !placed.tappable)) return 'list';
  if (isControl(placed)) return 'button';
  if (node.className.endsWith('ProgressBar')) return 'progress';
  return /Image(View)?$/.test(node.className) ? 'image' : 'text';
}
