import type { ActionOf, Direction, Target } from '../../core/actions.js';
import { allowsAnyApp, allowsApp } from '../../core/caveats.js';
import { appDenial, Denial } from '../../core/checks.js';
import { confine, mayBeInFront } from '../../core/confine.js';
import { FabricError } from '../../core/errors.js';
import { EVERYDAY_KEYS, type KeyName, keyAllowed, keyNamed } from '../../core/keys.js';
import type { Point } from '../../core/screen/model.js';
import {
  describeTarget,
  isPoint,
  isPresent,
  type Purpose,
  resolveTarget,
  scalePoint,
} from '../../core/screen/targets.js';
import { OPPOSITE, startsAtEdge, strokeAcross } from '../../core/strokes.js';
import type { Input } from '../devices/phone.js';
import { action, afterInput, perform } from './landing.js';
import type { Proposal, StepContext } from './proposal.js';
import { checkForeground, type Sight, see } from './sight.js';
import { auditedTarget, hashOfTyped } from './typed-text.js';

/** Actions on whatever is on the screen. */

const SWIPE_MS = 200;
// Slow enough that the list does not fling past what it should reveal.
const SCROLL_MS = 500;
const MAX_SCROLLS = 50;
const SYSTEM_UI = 'com.android.systemui';

function refuseBlindPoints({ lease }: StepContext): void {
  if (!lease.caveats.phone_no_screenshot) return;
  throw new Denial('coordinates_not_allowed', null, 'This lease takes no points. Use a ref or a selector.');
}

async function aim(context: StepContext, target: Target | undefined, purpose: Purpose) {
  const { lease, draft } = context;
  const sight = await see(context);
  if (isPoint(target)) refuseBlindPoints(context);

  const presses = purpose !== 'scroll' && purpose !== 'swipe';
  const iconsOnly =
    sight.foreground.role === 'launcher' && presses && !allowsApp(lease.caveats, sight.foreground.package);
  const notAnIcon = () => appDenial(lease.caveats, sight.foreground.package);
  const resolve = () => resolveTarget(sight.layout, target, { purpose, refs: context.refs() });
  let found: ReturnType<typeof resolve>;
  try {
    found = resolve();
  } catch (error) {
    throw iconsOnly && sight.withheld ? notAnIcon() : error;
  }
  draft.target = found.label;
  const owner = (presses && found.opens) || found.package;
  if (owner !== sight.foreground.package && !allowsApp(lease.caveats, owner)) throw appDenial(lease.caveats, owner);
  if (iconsOnly && !found.opens && sight.withheld) throw notAnIcon();
  return { sight, found };
}

export async function proposeTap(
  context: StepContext,
  { type, target }: ActionOf<'tap' | 'long_press'>,
): Promise<Proposal> {
  const { sight, found } = await aim(context, target, type);
  return action(context, { type, at: found.at }, sight.foreground);
}

export async function proposeTyping(context: StepContext, request: ActionOf<'type'>): Promise<Proposal> {
  const { text, target, replace = false, submit = false } = request;
  context.draft.typed = hashOfTyped(context, text);
  context.draft.detail = `length ${[...text].length}, hmac ${context.draft.typed}`;
  const { sight, found } = await aim(context, target, 'type');
  if (!(await context.phone.canType(text))) {
    throw new FabricError(
      'unsupported_text',
      'This phone cannot type some of those characters, so nothing was typed. Use printable ASCII, and the keys tab and enter.',
    );
  }
  return action(
    context,
    { type: 'type', at: found.at, focused: found.focused, text, replace, submit },
    sight.foreground,
  );
}

async function stroke(
  context: StepContext,
  purpose: 'swipe' | 'scroll',
  target: Target | undefined,
  direction: Direction,
) {
  const { sight, found } = await aim(context, target, purpose);
  const [finger, durationMs] = purpose === 'swipe' ? [direction, SWIPE_MS] : [OPPOSITE[direction], SCROLL_MS];
  const input: Input = { type: 'swipe', ...strokeAcross(sight.layout, found.bounds, finger), durationMs };
  return { sight, input };
}

const pointOf = (position: Point | [number, number]): Point =>
  Array.isArray(position) ? { x: position[0], y: position[1] } : position;

export async function proposeSwipe(context: StepContext, request: ActionOf<'swipe'>): Promise<Proposal> {
  const { caveats } = context.lease;
  if (request.from && request.to) {
    const { sight, found } = await aim(context, { ...pointOf(request.from), of: request.of }, 'swipe');
    const to = scalePoint(sight.layout, pointOf(request.to), request.of);
    context.draft.detail = `from ${describeTarget(found.at)} to ${describeTarget(to)}`;
    if (startsAtEdge(sight.layout, found.at) && !allowsApp(caveats, SYSTEM_UI)) throw appDenial(caveats, SYSTEM_UI);
    // A short swipe is a tap, and it could land on a widget that the lease cannot see.
    if (sight.foreground.role === 'launcher' && sight.withheld) throw appDenial(caveats, sight.foreground.package);
    return action(context, { type: 'swipe', from: found.at, to, durationMs: SWIPE_MS }, sight.foreground);
  }
  const direction = request.direction as Direction;
  context.draft.detail = direction;
  const { sight, input } = await stroke(context, 'swipe', request.target, direction);
  return action(context, input, sight.foreground);
}

export async function proposeScroll(
  context: StepContext,
  { direction, target, until }: ActionOf<'scroll'>,
): Promise<Proposal> {
  context.draft.detail = until ? `${direction} until ${auditedTarget(context, until)}` : direction;
  const { sight, input } = await stroke(context, 'scroll', target, direction);
  if (!until) return action(context, input, sight.foreground);
  const shows = ({ layout }: Pick<Sight, 'layout'>) => isPresent(layout, until, null);
  if (shows(sight)) return { price: 'look', ending: { foreground: sight.foreground } };
  return {
    price: 'action',
    async run(fences) {
      const ending = await perform(context, input, sight.foreground, fences);
      if (!('foreground' in ending)) return ending;
      const after = confine(await afterInput(context.phone.read({ settled: true })), context.lease.caveats);
      if (shows(after)) return ending;
      const atEnd = JSON.stringify(after.layout) === JSON.stringify(sight.layout);
      if (!atEnd && context.repeats + 1 < MAX_SCROLLS) return { ...ending, again: true };
      const where = atEnd ? 'by the end of the list' : `within ${MAX_SCROLLS} swipes`;
      const message = `${describeTarget(until)} did not appear ${where}. Try the other direction, or another label.`;
      return { failure: new FabricError('SelectorNotFound', message, { selector: until }) };
    },
  };
}

const ACTIVATING_KEYS: KeyName[] = ['enter', 'center', 'space'];

export async function proposeKey(context: StepContext, given: string | number): Promise<Proposal> {
  const { phone, lease, draft } = context;
  const key = keyNamed(given);
  draft.target = key ?? draft.target;
  const before = await phone.foreground();
  // Home leaves any app, and back leaves a permission dialog without answering it.
  const leaves =
    key === 'home' || (key === 'back' && before.role === 'permission_dialog' && mayBeInFront(lease.caveats, before));
  if (!leaves) checkForeground(context, before);
  if (!key || !keyAllowed(key, allowsAnyApp(lease.caveats))) {
    const message = `That key is unknown, or could reach beyond this lease. Use type for characters, or one of: ${EVERYDAY_KEYS.join(', ')}.`;
    throw new Denial('key_not_allowed', draft.target, message);
  }
  if (before.role === 'launcher' && ACTIVATING_KEYS.includes(key) && (await see(context)).withheld) {
    throw appDenial(lease.caveats, before.package);
  }
  return action(context, { type: 'key', key }, before);
}
