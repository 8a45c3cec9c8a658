import type { UiNode } from './model.js';
import { isList, isSlider, type Spot } from './spots.js';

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

function toggleRole({ className }: UiNode): Role {
  if (/Switch|Toggle/.test(className)) return 'switch';
  return /Radio/.test(className) ? 'radio' : 'checkbox';
}

export function roleOf(spot: Spot): Role {
  const { node } = spot;
  if (node.editable) return 'input';
  if (node.checkable) return toggleRole(node);
  if (isSlider(node)) return 'slider';
  if (node.className.endsWith('Spinner')) return 'dropdown';
  // A tappable row with nothing inside scrolls only its own long label.
  if (spot.tappable && spot.children.length === 0) return 'button';
  if (node.scrollable || (isList(node) && !spot.tappable)) return 'list';
  if (spot.receiver === spot) return 'button';
  if (node.className.endsWith('ProgressBar')) return 'progress';
  return /Image(View)?$/.test(node.className) ? 'image' : 'text';
}
