import { FabricError } from '../errors.js';
import { lineOf } from '../screen/elements.js';
import { areaOf } from '../screen/geometry.js';
import { closest, isList, type PlacedNode, subtree } from '../screen/placed-nodes.js';
import type { ScreenIndex } from '../screen/screen-index.js';
import { afterSlash, byPosition, matchFlowSelector } from './match.js';
import { escapePattern } from './pattern.js';
import type { FlowSelector } from './selector.js';

/** Chooses the selector that a flow should use for a node, by trying each against the screen as a flow would. */

const MAX_LABEL_LENGTH = 200;
const MAX_ANCHORS = 4;
const MAX_LEVELS_UP = 4;

/** A field goes by its name, because its contents change. */
function labelOf({ node }: PlacedNode): string | undefined {
  const labels = node.editable || node.password ? [node.hint, node.contentDesc] : [node.text, node.contentDesc];
  const label = labels.find((it) => it?.trim() && it.length <= MAX_LABEL_LENGTH && !it.includes('[secret]'));
  return label && escapePattern(label.replaceAll('\n', ' '));
}

function idOf({ node: { resourceId } }: PlacedNode): string | undefined {
  return resourceId && resourceId.length <= MAX_LABEL_LENGTH ? escapePattern(afterSlash(resourceId)) : undefined;
}

const labelledIn = (root: PlacedNode) => subtree(root).filter((it) => areaOf(it.rect) > 0 && labelOf(it));

/** From the most stable to the least: an id, a label, both, then either within the card that a label names. */
function* candidatesFor(placed: PlacedNode, itself: boolean): Generator<[PlacedNode, FlowSelector]> {
  const id = idOf(placed);
  const inside = itself ? [placed] : labelledIn(placed).filter((it) => it === placed || lineOf(it) === placed);
  const anchors = inside.filter(labelOf).slice(0, MAX_ANCHORS);
  // A list's rows share their ids, even while it shows only one.
  const isRow = !itself && anchors.length > 0 && closest(placed.parent, ({ node }) => isList(node));
  if (id && !isRow) yield [placed, { id }];
  for (const anchor of anchors) yield [anchor, { text: labelOf(anchor) }];
  for (const anchor of anchors) if (idOf(anchor)) yield [anchor, { id: idOf(anchor), text: labelOf(anchor) }];

  const [anchor = placed] = anchors;
  const own = labelOf(anchor) ? { text: labelOf(anchor) } : id && { id };
  if (!own) return;
  for (let card = placed.parent, level = 0; card && level < MAX_LEVELS_UP; card = card.parent, level++) {
    for (const other of labelledIn(card).slice(0, MAX_ANCHORS)) {
      const text = labelOf(other);
      if (other.parent === card) yield [anchor, { ...own, childOf: { containsChild: { text } } }];
      else if (idOf(card)) yield [anchor, { ...own, childOf: { id: idOf(card), containsDescendants: [{ text }] } }];
    }
  }
  yield [anchor, { ...own, index: 0 }];
}

/**
 * Returns undefined for a node with no id and no label. A label inside a control may stand for it, unless `itself`
 * says that the node's own state is to be read.
 */
export function stableSelector(screen: ScreenIndex, placed: PlacedNode, itself = false): FlowSelector | undefined {
  try {
    for (const [meant, { index, ...selector }] of candidatesFor(placed, itself)) {
      // A label that several cards share would name whichever comes first.
      if (selector.childOf && matchFlowSelector(screen, selector.childOf).length > 1) continue;
      const matches = matchFlowSelector(screen, selector);
      if (matches.length === 1 && matches[0] === meant) return selector;
      const position = index === undefined ? -1 : matches.toSorted(byPosition).indexOf(meant);
      if (position >= 0) return { ...selector, index: position };
    }
  } catch (error) {
    // The screen holds more text than a pattern may be matched against.
    if (!(error instanceof FabricError)) throw error;
  }
  return undefined;
}
