import { centreOf, heightOf, widthOf } from './geometry.js';
import { contentsOf, type Item, labelledBeside, labelsOf } from './items.js';
import { clean, shorten, shortId } from './labels.js';
import { isToggle } from './roles.js';
import type { Spot } from './spots.js';

const MAX_HINT_LENGTH = 60;
/** Shrinkers rename ids to two or three arbitrary characters. A few ids that short are words. */
const SHRUNK_ID = /^(?!(ok|no|go|up|yes|add|new|del|end|run|buy|pay|fab|fav|map|mic|pin|tab|url)$).{0,3}$/;
/** Anything but the private-use glyphs of icon fonts. */
const READABLE = /\P{Co}/u;

/** Joins each unlabelled switch with the text beside it, and gives the other unlabelled controls a hint. */
export function nameControls(siblings: Item[], parent?: Item): Item[] {
  const taken = new Set<Item>();
  siblings.forEach((item, index) => {
    item.children = nameControls(item.children, item);
    if (!item.actionable || labelsOf(item).some((label) => READABLE.test(label))) return;
    let row: Item | undefined;
    if (isToggle(item.role)) {
      const beside = labelledBeside(siblings, index);
      const free = beside.filter((other) => !other.actionable && !taken.has(other));
      for (const label of free) taken.add(label);
      item.parts.push(...free);
      if (free.length > 0) return;
      row = parent && parent.role !== 'list' && parent.role !== 'group' ? parent : beside[0];
    }
    const hint = (row && labelsOf(row)[0]) ?? guess(item);
    if (hint) item.hint = shorten(hint, MAX_HINT_LENGTH);
  });
  return taken.size === 0 ? siblings : siblings.filter((item) => !taken.has(item));
}

function guess({ spot, role }: Item): string | undefined {
  if (role === 'list') return undefined;
  return idOf(spot) ?? (role === 'group' ? 'background' : contentsOf(spot.node) ? undefined : placeOf(spot));
}

/** An icon's id often sits on the image inside the tappable frame. */
function idOf({ node, children }: Spot): string | undefined {
  const id = clean(shortId(node.resourceId ?? ''));
  if (!SHRUNK_ID.test(id)) return id;
  const [child] = children;
  return child && children.length === 1 && child.receiver !== child ? idOf(child) : undefined;
}

function placeOf({ rect, window: { bounds } }: Spot): string {
  const { x, y } = centreOf(rect);
  const row = ['top', '', 'bottom'][Math.floor((3 * (y - bounds.top)) / heightOf(bounds))];
  const column = ['left', '', 'right'][Math.floor((3 * (x - bounds.left)) / widthOf(bounds))];
  return `${row} ${column}`.trim() || 'middle';
}
