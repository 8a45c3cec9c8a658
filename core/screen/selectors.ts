import type { Selector } from '../actions.js';
import { areaOf } from './geometry.js';
import { labelsOf } from './items.js';
import { fold, shortId } from './labels.js';
import { roleOf } from './roles.js';
import { type Match, matchOf, type Scene } from './scene.js';
import type { Spot } from './spots.js';

const [NONE, PARTIAL, HINTED, EXACT] = [0, 1, 2, 3];

/** The equally best matches, one for each thing that a reader would tell apart, in the order of the dump. */
export function matchSelector(scene: Scene, selector: Selector): Match[] {
  const text = selector.text === undefined ? undefined : grader(selector.text);
  const description = selector.contentDesc === undefined ? undefined : grader(selector.contentDesc);
  const id = selector.resourceId === undefined ? undefined : squeeze(fold(selector.resourceId));
  const role = selector.role === undefined ? undefined : fold(selector.role);

  const grade = (spot: Spot): number => {
    const { node } = spot;
    const line = scene.lines.get(spot);
    if (role !== undefined && fold(roleOf(spot)) !== role && !(line && fold(line.role) === role)) return NONE;
    if (id !== undefined && !hasId(spot, id) && !((text || description) && line && hasId(line.spot, id))) return NONE;
    const described = description ? description(node.contentDesc) : EXACT;
    if (!text || described === NONE) return described;
    const own = Math.max(text(node.password ? undefined : node.text), text(node.contentDesc), text(node.hint));
    if (line?.spot !== spot) return Math.min(described, own);
    const labels = labelsOf(line);
    const whole = labels.length > 1 ? text(labels.join(' ')) : NONE;
    // A partial match within one label belongs to that label, which is where the tap should land.
    const merged = whole === PARTIAL && labels.some(text) ? NONE : whole;
    return Math.min(described, Math.max(own, merged, text(line.hint) === EXACT ? HINTED : NONE));
  };

  let best = PARTIAL;
  const matches = new Map<Spot, Match>();
  for (const spot of scene.spots) {
    const score = areaOf(spot.rect) > 0 ? grade(spot) : NONE;
    if (score < best) continue;
    if (score > best) matches.clear();
    best = score;
    const match = matchOf(scene, spot);
    if (!matches.get(match.owner)?.spot.visible) matches.set(match.owner, match);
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
