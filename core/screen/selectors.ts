import type { Selector } from '../actions.js';
import { labelsOf, lineOf } from './elements.js';
import { areaOf } from './geometry.js';
import { fold, shortId, unmarked } from './labels.js';
import type { PlacedNode } from './placed-nodes.js';
import { roleOf } from './roles.js';
import type { ScreenIndex } from './screen-index.js';

/** How well a label matches, from worst to best. An unmarked match differs in accents or vowel marks. */
const [NONE, UNMARKED_PARTIAL, PARTIAL, UNMARKED, HINTED, EXACT] = [0, 1, 2, 3, 4, 5];

/** The equally best matches, one for each line that a reader would tell apart, in reading order. */
export function matchSelector({ nodes }: Pick<ScreenIndex, 'nodes'>, selector: Selector): PlacedNode[] {
  const text = selector.text === undefined ? undefined : grader(selector.text);
  const description = selector.contentDesc === undefined ? undefined : grader(selector.contentDesc);
  const id = selector.resourceId === undefined ? undefined : squeeze(fold(selector.resourceId));
  const role = selector.role === undefined ? undefined : fold(selector.role);

  const grade = (placed: PlacedNode): number => {
    const { node } = placed;
    const line = lineOf(placed);
    if (role !== undefined && fold(roleOf(placed)) !== role && !(line && fold(line.role) === role)) return NONE;
    if (id !== undefined && !hasId(placed, id) && !((text || description) && line && hasId(line, id))) return NONE;
    const described = description ? description(node.contentDesc) : EXACT;
    if (!text || described === NONE) return described;
    const own = Math.max(text(node.password ? undefined : node.text), text(node.contentDesc), text(node.hint));
    if (line !== placed) return Math.min(described, own);
    const labels = labelsOf(line);
    const whole = labels.length > 1 ? text(labels.join(' ')) : NONE;
    // A partial match within one label belongs to that label, which is where the tap should land.
    const merged = whole > NONE && whole <= PARTIAL && labels.some(text) ? NONE : whole;
    // Asked for a role, a caption stands for its field or slider.
    const captioned = role === undefined ? NONE : text(line.caption?.labels[0]);
    return Math.min(described, Math.max(own, merged, captioned, text(line.hint) === EXACT ? HINTED : NONE));
  };

  let best = selector.exact ? UNMARKED : UNMARKED_PARTIAL;
  const matches = new Map<PlacedNode, PlacedNode>();
  for (const placed of nodes) {
    const score = areaOf(placed.rect) > 0 ? grade(placed) : NONE;
    if (score < best) continue;
    if (score > best) matches.clear();
    best = score;
    const line = lineOf(placed) ?? placed;
    if (!matches.get(line)?.visible) matches.set(line, placed);
  }
  return [...matches.values()];
}

/** A string target that is no ref is a resource id if a node on the screen has that id, and otherwise a label. */
export function selectorFor({ nodes }: ScreenIndex, target: string): Selector {
  // Unlike a selector's id, this one must be in the same case, so that "Title" is not taken for the id "title".
  const isId = ({ node: { resourceId }, rect }: PlacedNode) =>
    areaOf(rect) > 0 && resourceId !== undefined && idForms(resourceId).includes(target.trim());
  return /^[\w.]+:id\/\w+$/.test(target) || nodes.some(isId) ? { resourceId: target } : { text: target };
}

function idForms(resourceId: string): string[] {
  const short = shortId(resourceId);
  return [resourceId, short, `id/${short}`];
}

function hasId({ node: { resourceId } }: PlacedNode, id: string): boolean {
  return resourceId !== undefined && idForms(resourceId).some((form) => squeeze(fold(form)) === id);
}

function squeeze(folded: string): string {
  return folded.replaceAll(' ', '');
}

function grader(query: string): (label: string | undefined) => number {
  const wanted = squeeze(fold(query));
  const bareWanted = unmarked(wanted);
  return (label) => {
    if (!label) return NONE;
    if (wanted === '') return label === query ? EXACT : NONE;
    const folded = fold(label);
    const grade = compare(folded, wanted);
    const bare = unmarked(folded);
    if (grade === EXACT || (bare === folded && bareWanted === wanted) || bareWanted === '') return grade;
    const bareGrade = compare(bare, bareWanted);
    return Math.max(grade, bareGrade === EXACT ? UNMARKED : bareGrade === PARTIAL ? UNMARKED_PARTIAL : NONE);
  };
}

/** These words reverse what follows them. Labels are in upper case by the time that they are compared. */
const ENDS_IN_NEGATION = /(\bNOT|N'T|\bNEVER) $/;

/**
 * A partial match starts at the start of a word, splits no number and follows no negation. So `OK` does not find
 * `Book`, `1` does not find `10`, and `Allow` does not find `Don't allow`.
 */
function compare(folded: string, wanted: string): number {
  const squeezed = squeeze(folded);
  if (squeezed === wanted) return EXACT;
  if (!squeezed.includes(wanted)) return NONE;
  const positions: number[] = [];
  for (let at = 0; at < folded.length; at++) if (folded[at] !== ' ') positions.push(at);
  for (let at = squeezed.indexOf(wanted); at >= 0; at = squeezed.indexOf(wanted, at + 1)) {
    const [start, end] = [positions[at] ?? 0, (positions[at + wanted.length - 1] ?? 0) + 1];
    const splitsWord = start > 0 && /^\p{LC}{2}/u.test(folded.slice(start - 1, start + 1));
    const isNegated = ENDS_IN_NEGATION.test(folded.slice(Math.max(0, start - 7), start));
    if (!splitsWord && !isNegated && !splitsNumber(folded, start) && !splitsNumber(folded, end)) return PARTIAL;
  }
  return NONE;
}

/** A number's minus sign is part of it, and so are thousands that are set off by a space, as in `1 000`. */
function splitsNumber(text: string, at: number): boolean {
  const around = `${text.slice(Math.max(0, at - 2), at)}\n${text.slice(at, at + 5)}`;
  return /\p{N}(\n[.,٫٬]?|[.,٫٬]\n)\p{N}|\p{N}(\n | \n)\p{N}{3}(?!\p{N})|(^| )-\n\p{N}/u.test(around);
}
