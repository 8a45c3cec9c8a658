import type { PointTarget, Selector, Target } from '../actions.js';
import { FabricError } from '../errors.js';
import { matchFlowSelector } from '../flows/match.js';
import { choose } from './choose.js';
import { lineOf } from './elements.js';
import type { PlacedNode } from './placed-nodes.js';
import { findAgain, type RefTable } from './refs.js';
import { isInSight, type ScreenIndex } from './screen-index.js';
import { matchSelector, selectorFor } from './selectors.js';

/** Finds the node that a ref, an id, a label or a selector names. */

export type NamedTarget = Exclude<Target, PointTarget>;

const REF = /^\s*(?:node-)?(\d+)\s*$/i;

export function refOf(target: NamedTarget): number | undefined {
  const digits = typeof target === 'object' ? undefined : REF.exec(String(target))?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** Returns null for the ref of the screen as a whole. Among equal matches, one that `suits` passes is taken. */
export function findNamed(
  screen: ScreenIndex,
  target: NamedTarget,
  refs: RefTable | null,
  suits: (placed: PlacedNode) => unknown,
): PlacedNode | null {
  const ref = refOf(target);
  if (ref === undefined) return choose(screen, selectorOf(screen, target), suits);
  const identity = identityOf(ref, refs);
  if (!identity) return null;
  const element = findAgain(screen, identity);
  if (!element) throw elementNotFound(ref, 'has gone from the screen, or it or the text around it has changed');
  if (element.outOfView) throw elementNotFound(ref, 'is scrolled out of view');
  return element;
}

/** Several equal matches count as being in sight. A ref that is not from the latest look is an error. */
export function isNamedInSight(screen: ScreenIndex, target: NamedTarget, refs: RefTable | null): boolean {
  const ref = refOf(target);
  if (ref === undefined) {
    const selector = selectorOf(screen, target);
    if (selector.match) return matchFlowSelector(screen, selector.match).some(isInSight);
    const best = matchSelector(screen, selector);
    // A tap would go for the best match, so a looser one in sight does not stand in for a control that is covered.
    const isSettled = best.some((match) => isInSight(match) || lineOf(match)?.actionable);
    const matches = isSettled ? best : matchSelector({ nodes: screen.nodes.filter(isInSight) }, selector);
    return matches.filter(isInSight).length > (selector.nth ?? 0);
  }
  const identity = identityOf(ref, refs);
  const element = identity && findAgain(screen, identity);
  return element === null || (element !== undefined && isInSight(element));
}

function selectorOf(screen: ScreenIndex, target: NamedTarget): Selector {
  return typeof target === 'object' ? target : selectorFor(screen, String(target));
}

function identityOf(ref: number, refs: RefTable | null): RefTable[string] {
  const identity = refs?.[ref];
  if (identity === undefined) throw elementNotFound(ref, 'is not from the latest look at the screen');
  // An earlier release stored identities as arrays, which say too little to act on.
  if (Array.isArray(identity)) throw elementNotFound(ref, 'is from before the fabric was upgraded');
  return identity;
}

function elementNotFound(ref: number, cause: string): FabricError {
  return new FabricError('ElementNotFound', `Ref ${ref} ${cause}. Look again and use a new ref.`, { ref });
}
