import type { Selector } from '../actions.js';
import { areaOf } from './geometry.js';
import { fold, shorten, shortId } from './labels.js';
import { contentsOf, type Item, labelsOf, type Outline } from './outline.js';
import { roleOf } from './roles.js';
import type { Spot } from './spots.js';

/** A node that a target names, and the control that it is read as part of, if any. */
export interface Match {
  spot: Spot;
  owner: Spot;
}

const [NONE, PARTIAL, HINTED, EXACT] = [0, 1, 2, 3];
const MAX_SUGGESTIONS = 5;
export const MAX_QUOTED_LENGTH = 80;

/** Maps each node to the line that a reader finds it on. */
export function linesOf({ spots, items }: Outline): Map<Spot, Item> {
  const lines = new Map<Spot, Item>();
  for (const item of items) {
    if (!lines.has(item.spot)) lines.set(item.spot, item);
    for (const part of item.parts) lines.set(part.spot, item);
  }
  for (const spot of spots) {
    const row = spot.receiver && lines.get(spot.receiver);
    if (row && row.role !== 'group' && row.role !== 'list' && !lines.has(spot)) lines.set(spot, row);
  }
  return lines;
}

/** The equally best matches, one for each thing that a reader would tell apart, in the order of the dump. */
export function matchSelector(screen: Outline, lines: Map<Spot, Item>, selector: Selector): Match[] {
  const text = selector.text === undefined ? undefined : grader(selector.text);
  const description = selector.contentDesc === undefined ? undefined : grader(selector.contentDesc);
  const id = selector.resourceId === undefined ? undefined : squeeze(fold(selector.resourceId));
  const role = selector.role === undefined ? undefined : fold(selector.role);

  const grade = (spot: Spot): number => {
    const { node } = spot;
    const line = lines.get(spot);
    if (role !== undefined && fold(roleOf(spot)) !== role && !(line && fold(line.role) === role)) return NONE;
    if (id !== undefined && !hasId(spot, id) && !((text || description) && line && hasId(line.spot, id))) return NONE;
    const described = description ? description(node.contentDesc) : EXACT;
    if (!text || described === NONE) return described;
    const own = Math.max(text(node.password ? undefined : node.text), text(node.contentDesc), text(node.hint));
    if (line?.spot !== spot) return Math.min(described, own);
    const whole = text(labelsOf(line).join(' '));
    // A partial match within one label belongs to that label, which is where the tap should land.
    const merged = whole === PARTIAL && labelsOf(line).some(text) ? NONE : whole;
    return Math.min(described, Math.max(own, merged, text(line.hint) === EXACT ? HINTED : NONE));
  };

  let best = PARTIAL;
  const matches = new Map<Spot, Match>();
  for (const spot of screen.spots) {
    const score = areaOf(spot.rect) > 0 ? grade(spot) : NONE;
    if (score < best) continue;
    if (score > best) matches.clear();
    best = score;
    const owner = lines.get(spot)?.spot ?? spot;
    // Text that only repeats its wrapper's label has no line of its own.
    const isEcho = !lines.has(spot) && id === undefined && matches.size > 0;
    if (!isEcho && !matches.get(owner)?.spot.visible) matches.set(owner, { spot, owner });
  }
  return [...matches.values()];
}

function hasId({ node: { resourceId } }: Spot, id: string): boolean {
  if (!resourceId) return false;
  const short = shortId(resourceId);
  return [resourceId, short, `id/${short}`].some((form) => squeeze(fold(form)) === id);
}

function squeeze(folded: string): string {
  return folded.replaceAll(' ', '');
}

/** A partial match starts at the start of a word, so that `OK` does not find `Book`. */
function grader(query: string): (label: string | undefined) => number {
  const wanted = squeeze(fold(query));
  const sameWord = /^\p{N}/u.test(wanted) ? /\p{N}/u : /^\p{LC}/u.test(wanted) ? /\p{LC}/u : undefined;
  return (label) => {
    if (!label) return NONE;
    if (wanted === '') return label === query ? EXACT : NONE;
    const words = fold(label).split(' ');
    const squeezed = words.join('');
    if (squeezed === wanted) return EXACT;
    let [word, wordStart] = [0, 0];
    for (let at = squeezed.indexOf(wanted); at >= 0; at = squeezed.indexOf(wanted, at + 1)) {
      while (wordStart < at) wordStart += words[word++]?.length ?? 1;
      if (wordStart === at || !sameWord?.test(squeezed.charAt(at - 1))) return PARTIAL;
    }
    return NONE;
  };
}

/** The visible labels, or ids, that are most like what was asked for. */
export function nearestLabels({ spots, items }: Outline, selector: Selector): string[] {
  const query = selector.text ?? selector.contentDesc;
  const known =
    query === undefined
      ? spots.filter((spot) => spot.visible).map(({ node }) => shortId(node.resourceId ?? ''))
      : items.filter(({ spot }) => spot.visible).flatMap((item) => [...item.labels, contentsOf(item.spot.node)]);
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
  return new Set(Array.from({ length: padded.length - 1 }, (_, at) => padded.slice(at, at + 2)));
}
