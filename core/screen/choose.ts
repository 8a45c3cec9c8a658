import type { Selector } from '../actions.js';
import { FabricError } from '../errors.js';
import { matchFlowSelector } from '../flows/match.js';
import { isElement, isPlainText, labelsOf, lineOf, prefer } from './elements.js';
import { fold, shorten, shortId } from './labels.js';
import { isWithin, type PlacedNode, subtree } from './placed-nodes.js';
import { roleOf } from './roles.js';
import { isInSight, labelOf, type ScreenIndex } from './screen-index.js';
import { matchSelector } from './selectors.js';

const MAX_CANDIDATES = 10;
const MAX_SUGGESTIONS = 5;
const MAX_QUOTED_LENGTH = 80;

/** The one match that the selector means. Among equals, those that are in sight and that `suits` passes go first. */
export function choose(screen: ScreenIndex, selector: Selector, suits: (placed: PlacedNode) => unknown): PlacedNode {
  const all = selector.match
    ? prefer(matchFlowSelector(screen, selector.match), isInSight).slice(0, 1)
    : matchSelector(screen, selector);
  const inSight = prefer(all, (match) => isInSight(lineOf(match) ?? match));
  // A dialog's title and its button often say the same, and only one of them can be meant.
  const matches = prefer(inSight, (match) => suits(lineOf(match) ?? match));
  const match = matches[selector.nth ?? 0];
  if (match && (matches.length === 1 || selector.nth !== undefined)) return match;

  const asked = JSON.stringify(selector);
  if (matches.length === 0) {
    const nearest = nearestLabels(screen, selector);
    const offer = nearest.length > 0 ? ` Nearest: ${nearest.map((label) => JSON.stringify(label)).join(', ')}.` : '';
    const message = `Nothing on the screen matches ${asked}.${offer} Look again, or scroll.`;
    throw new FabricError('SelectorNotFound', message, { selector, nearest });
  }
  const lines = matches.map((it) => lineOf(it) ?? it);
  const candidates = lines.slice(0, MAX_CANDIDATES).map((it, nth) => ({ nth, ...candidateOf(screen, it, lines) }));
  const details = { selector, matches: matches.length, candidates };
  if (!match) {
    const nearest = candidates.map(({ text }) => text);
    const message = `${asked} counts from 0, and the last match is nth ${matches.length - 1}.`;
    throw new FabricError('SelectorNotFound', message, { ...details, nearest });
  }
  const message = `${matches.length} elements match ${asked} equally well. Use a ref, or add a candidate's "nth".`;
  throw new FabricError('SelectorAmbiguous', message, details);
}

function candidateOf(screen: ScreenIndex, placed: PlacedNode, rivals: PlacedNode[]) {
  const quoted = (label: string) => shorten(label, MAX_QUOTED_LENGTH);
  const line = lineOf(placed);
  const [beside] = line ? (['before', 'after'] as const).flatMap((side) => screen.neighbours.beside(line, side)) : [];
  const besideText = beside && !rivals.includes(beside) ? labelsOf(beside).join(' | ') : '';
  const card = cardOf(screen, placed, rivals).join(' | ');
  const { left, top, right, bottom } = placed.rect;
  return {
    role: line?.role ?? roleOf(placed),
    text: quoted(labelOf(placed)),
    ...(card && { card: quoted(card) }),
    ...(besideText && { beside: quoted(besideText) }),
    bounds: [left, top, right, bottom],
  };
}

/** The labels of the largest box that holds this match and no rival. Where there is none, the text above the match. */
function cardOf({ elements }: ScreenIndex, placed: PlacedNode, rivals: PlacedNode[]): string[] {
  let card = placed;
  const holdsRival = (box: PlacedNode) => rivals.some((rival) => rival !== placed && isWithin(rival, box));
  while (card.parent && !holdsRival(card.parent)) card = card.parent;
  const others = subtree(card).filter((it) => isElement(it) && !isWithin(it, placed));
  const labels = others.filter(isElement).flatMap((it) => it.labels);
  if (labels.length > 0) return labels;
  const { top, left, right, bottom } = placed.rect;
  const inColumn = ({ rect }: PlacedNode) => rect.left < right && rect.right > left;
  const rivalsAbove = rivals.filter((it) => it.rect.bottom <= top && inColumn(it));
  const from = rivalsAbove.reduce((lowest, { rect }) => Math.max(lowest, rect.bottom), 0);
  const texts = elements.filter((it) => isPlainText(it) && it.rect.top >= from && it.rect.top < bottom);
  return prefer(texts, inColumn)
    .slice(-2)
    .flatMap((it) => it.labels);
}

/** The visible labels, or ids, that share the most pairs of letters with what was asked for. */
function nearestLabels({ nodes, elements }: ScreenIndex, selector: Selector): string[] {
  const query = selector.text ?? selector.contentDesc ?? selector.match?.text;
  const known =
    query === undefined
      ? nodes.filter(isInSight).map(({ node }) => shortId(node.resourceId ?? ''))
      : elements.filter(isInSight).flatMap((element) => element.labels);
  const wanted = pairsOf(query ?? shortId(selector.resourceId ?? selector.match?.id ?? ''));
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
