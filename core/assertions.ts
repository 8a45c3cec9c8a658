import type { ActionOf } from './actions.js';
import { FabricError } from './errors.js';
import { wholeTextMatchers } from './flows/pattern.js';
import { labelsOf, lineOf } from './screen/elements.js';
import { clean, shorten } from './screen/labels.js';
import type { Layout } from './screen/model.js';
import { findNamed, isNamedInSight, type NamedTarget } from './screen/named-targets.js';
import type { PlacedNode } from './screen/placed-nodes.js';
import type { RefTable } from './screen/refs.js';
import { indexScreen, isInSight, type ScreenIndex } from './screen/screen-index.js';
import { describeTarget } from './screen/targets.js';

const MAX_QUOTED_LENGTH = 500;
const MAX_FOUND_LENGTH = 10_000;
const NOT_THERE = ['SelectorNotFound', 'ElementNotFound'];

export type Assertion = ActionOf<'assert'>;

/** What an assertion found. A hidden field has no text. */
export interface Found {
  text: string | null;
  bounds: number[];
  enabled: boolean;
  checked?: boolean;
}

export interface Verdict {
  placed?: PlacedNode;
  found?: Found;
  /** Absent when the assertion holds. */
  failure?: FabricError;
}

/** A field's text is its contents. A row with no text of its own reads as its line does. */
function textOf(placed: PlacedNode): string | null {
  const { node } = placed;
  if (node.password) return node.filled ? null : '';
  if (node.editable) return node.text ?? '';
  const line = lineOf(placed);
  return node.text || node.contentDesc || (line === placed ? labelsOf(line).join(' ') : '');
}

function describe(placed: PlacedNode): Found {
  const line = lineOf(placed);
  const toggle = placed.node.checkable ? placed : line?.toggle;
  const { left, top, right, bottom } = placed.rect;
  return {
    text: textOf(placed),
    bounds: [left, top, right, bottom],
    enabled: ![placed, line, toggle].some((it) => it?.node.disabled),
    ...(toggle && { checked: Boolean(toggle.node.checked) }),
  };
}

function lookUp(screen: ScreenIndex, target: NamedTarget, refs: RefTable | null, suits: (it: PlacedNode) => unknown) {
  try {
    return { placed: findNamed(screen, target, refs, suits) ?? undefined };
  } catch (error) {
    if (error instanceof FabricError && [...NOT_THERE, 'SelectorAmbiguous'].includes(error.code)) return { error };
    throw error;
  }
}

/** How what was found differs from what was asked for, if it does. */
function difference({ equals, matches, checked, enabled }: Assertion, found: Found): string | undefined {
  if (enabled !== undefined) return found.enabled === enabled ? undefined : `is ${enabled ? 'disabled' : 'enabled'}`;
  if (checked !== undefined) {
    if (found.checked === undefined) return 'is not a switch, checkbox or radio button';
    return found.checked === checked ? undefined : `is ${checked ? 'not checked' : 'checked'}`;
  }
  if (found.text === null) return 'holds hidden text, which cannot be compared';
  const text = clean(found.text);
  const holds =
    matches === undefined ? text === clean(equals) : wholeTextMatchers()(matches, { exactCase: true })(text);
  const wanted = matches === undefined ? `not ${JSON.stringify(equals)}` : `which does not match /${matches}/ whole`;
  return holds ? undefined : `says ${JSON.stringify(shorten(text, MAX_QUOTED_LENGTH))}, ${wanted}`;
}

export function checkAssertion(layout: Layout, assertion: Assertion, refs: RefTable | null): Verdict {
  const { visible, checked } = assertion;
  const target = assertion.target as NamedTarget;
  const screen = indexScreen(layout);
  const { placed, error } = lookUp(screen, target, refs, (it) => checked === undefined || lineOf(it)?.toggle);
  const whole = placed && isInSight(placed) ? describe(placed) : undefined;
  const found = whole && { ...whole, text: whole.text?.slice(0, MAX_FOUND_LENGTH) ?? null };
  const verdict = (problem: string | undefined): Verdict => {
    const details = { ...(found ? { found } : { nearest: error?.details?.nearest }) };
    const message = `${describeTarget(target)} ${problem}.`;
    return { placed, found, ...(problem && { failure: new FabricError('AssertionFailed', message, details) }) };
  };

  const nearest = (error?.details?.nearest as string[] | undefined)?.map((label) => JSON.stringify(label)).join(', ');
  const absence = placed
    ? 'is covered by something else'
    : `is not on the screen${nearest ? `. Nearest: ${nearest}` : ''}`;
  if (visible !== undefined) {
    if (isNamedInSight(screen, target, refs) === visible) return verdict(undefined);
    return verdict(visible ? absence : 'is on the screen');
  }
  if (error && !NOT_THERE.includes(error.code)) throw error;
  return verdict(whole ? difference(assertion, whole) : absence);
}
