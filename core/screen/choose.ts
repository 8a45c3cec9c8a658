import type { Selector } from '../actions.js';
import { FabricError } from '../errors.js';
import { labelledBeside, labelsOf } from './items.js';
import { fold, shorten, shortId } from './labels.js';
import { roleOf } from './roles.js';
import { labelOf, type Match, prefer, type Scene } from './scene.js';
import { matchSelector } from './selectors.js';
import type { Spot } from './spots.js';

const MAX_CANDIDATES = 10;
const MAX_SUGGESTIONS = 5;
const MAX_QUOTED_LENGTH = 80;

/** The one match that the selector means. Among equals, those that are in sight and that `suits` passes go first. */
export function choose(scene: Scene, selector: Selector, suits: (spot: Spot) => unknown): Match {
  const inSight = prefer(matchSelector(scene, selector), ({ owner }) => owner.visible);
  // A dialog's title and its button often say the same, and only one of them can be meant.
  const matches = prefer(inSight, ({ owner }) => suits(owner));
  const match = matches[selector.nth ?? 0];
  if (match && (matches.length === 1 || selector.nth !== undefined)) return match;

  const asked = JSON.stringify(selector);
  if (matches.length === 0) {
    const nearest = nearestLabels(scene, selector);
    const offer = nearest.length > 0 ? ` Nearest: ${nearest.map((label) => JSON.stringify(label)).join(', ')}.` : '';
    const message = `Nothing on the screen matches ${asked}.${offer} Look again, or scroll.`;
    throw new FabricError('SelectorNotFound', message, { selector, nearest });
  }
  const candidates = matches.slice(0, MAX_CANDIDATES).map(({ owner }, nth) => ({ nth, ...candidateOf(scene, owner) }));
  const details = { selector, matches: matches.length, candidates };
  if (!match) {
    const nearest = candidates.map(({ text }) => text);
    const message = `${asked} counts from 0, and the last match is nth ${matches.length - 1}.`;
    throw new FabricError('SelectorNotFound', message, { ...details, nearest });
  }
  const message = `${matches.length} elements match ${asked} equally well. Use a ref, or add a candidate's "nth".`;
  throw new FabricError('SelectorAmbiguous', message, details);
}

function candidateOf(scene: Scene, spot: Spot) {
  const line = scene.lines.get(spot);
  const [beside] = line ? labelledBeside(scene.items, scene.items.indexOf(line)) : [];
  const { left, top, right, bottom } = spot.rect;
  return {
    role: line?.role ?? roleOf(spot),
    text: shorten(labelOf(scene, spot), MAX_QUOTED_LENGTH),
    ...(beside?.spot.visible && { beside: shorten(labelsOf(beside).join(' | '), MAX_QUOTED_LENGTH) }),
    bounds: [left, top, right, bottom],
  };
}

/** The visible labels, or ids, that share the most pairs of letters with what was asked for. */
function nearestLabels({ spots, items }: Scene, selector: Selector): string[] {
  const query = selector.text ?? selector.contentDesc;
  const known =
    query === undefined
      ? spots.filter((spot) => spot.visible).map(({ node }) => shortId(node.resourceId ?? ''))
      : items.filter(({ spot }) => spot.visible).flatMap((item) => item.labels);
  const wanted = pairsOf(query ?? shortId(selector.resourceId ?? ''));
  return [...new Set(known.filter(Boolean).map((label) => shorten(label, MAX_QUOTED_LENGTH)))]
    .map((label) => {
      const pairs = pairsOf(label);
      return { label, likeness: [...pairs].filter((pair) => wanted.has(pair)).length / (pairs.size + wanted.size) };
    })
    .sort((a, b) => b.likeness - a.likeness)
    .slice(0, MAX_SUGGESTIONS)
    .map(({ label }) => label);
}

function pairsOf(text: string): Set<string> {
  const padded = ` ${fold(text)} `;
  const pairs = new Set<string>();
  for (let at = 1; at < padded.length; at++) pairs.add(padded.slice(at - 1, at + 1));
  return pairs;
}
