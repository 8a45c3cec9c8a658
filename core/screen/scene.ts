import { type Item, labelsOf } from './items.js';
import { clean, shortId } from './labels.js';
import type { Layout } from './model.js';
import { type Outline, outline } from './outline.js';
import { closest, type Spot } from './spots.js';

/** A live screen, ready for finding targets on. */
export interface Scene extends Outline {
  layout: Layout;
  /** The line that a reader finds each node on. Bare wrappers have none. */
  lines: Map<Spot, Item>;
}

/** A node that a target names, and the one whose line it is read on. */
export interface Match {
  spot: Spot;
  owner: Spot;
}

export function sceneOf(layout: Layout): Scene {
  const screen = outline(layout);
  const lines = new Map<Spot, Item>();
  for (const item of screen.items) {
    const line = lines.get(item.spot) ?? item;
    for (const { spot } of [item, ...item.parts]) lines.set(spot, line);
  }
  for (const spot of screen.spots) {
    const row = spot.receiver && lines.get(spot.receiver);
    if (row && row.role !== 'group' && row.role !== 'list' && !lines.has(spot)) lines.set(spot, row);
  }
  return { ...screen, layout, lines };
}

export function matchOf({ lines }: Scene, spot: Spot): Match {
  return { spot, owner: lines.get(spot)?.spot ?? spot };
}

/** A field goes by its hint or id, never by its contents. */
export function labelOf({ lines }: Scene, spot: Spot): string {
  const field = closest(spot, ({ node }) => node.editable || node.password);
  const { node } = field ?? spot;
  const id = clean(shortId(node.resourceId ?? ''));
  if (field) return clean(node.hint) || id || 'input';
  const line = lines.get(spot);
  return (line && (labelsOf(line).join(' | ') || line.hint)) || id || clean(node.className);
}

/** The values that pass the test, or all of them if none does. */
export function prefer<Value>(values: Value[], test: (value: Value) => unknown): Value[] {
  const preferred = values.filter(test);
  return preferred.length > 0 ? preferred : values;
}
