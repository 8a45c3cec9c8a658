import { allowsAnyApp, allowsApp, appDenial } from '../../core/caveats.js';
import { hasPermission, lacking } from '../../core/checks.js';
import { appInFront, mayBeInFront } from '../../core/confine.js';
import { FabricError, outcomeUnknown } from '../../core/errors.js';
import type { Foreground } from '../../core/screen/model.js';
import type { StepOutcome } from '../../core/step.js';
import type { Fences, InputEffect, StepContext } from '../actions/action.js';
import type { Input } from '../devices/phone.js';
import { crashed } from './crashes.js';

const MAX_BACK_PRESSES = 3;
const MAY_STOP_AN_APP: Input['type'][] = ['stop', 'uninstall', 'install', 'clear_data', 'permissions'];

/** Sends an input. Where a tap leads cannot be known beforehand, so every input is followed by a check of that. */
export async function performInput(context: StepContext, effect: InputEffect, fences: Fences): Promise<StepOutcome> {
  const { phone, readFollows } = context;
  const after = await phone.perform(effect.input, fences.admitted, { readFollows }).catch((error) => {
    if (effect.input.type === 'type' && error instanceof FabricError && error.code === 'device_error') return error;
    throw error;
  });
  if (!(after instanceof FabricError)) return afterInput(checkDestination(context, effect, after, fences));
  // Typing stops if the tap that focuses the field leads elsewhere, and that entry is checked like any other.
  const outcome = await afterInput(phone.foreground().then((now) => checkDestination(context, effect, now, fences)));
  return 'foreground' in outcome ? { failure: after.toFailure() } : outcome;
}

/** Once an input has gone in, a phone that drops out must not be reported as if nothing had happened. */
export function afterInput<Result>(check: Promise<Result>): Promise<Result> {
  return check.catch((error) => {
    const saysNothingRan = error instanceof FabricError && error.status === 503;
    throw saysNothingRan ? outcomeUnknown('The phone took the input, and then could not be read.') : error;
  });
}

async function checkDestination(
  context: StepContext,
  effect: InputEffect,
  reached: Foreground,
  fences: Fences,
): Promise<StepOutcome> {
  const { phone, session } = context;
  const { input, before } = effect;
  const crash = await findCrash(context, appActedOn(effect), reached, fences);
  const after = crash ? await phone.foreground() : reached;

  const into = appInFront(after);
  const moved = after.package !== before.package || into !== appInFront(before);
  if (!mayBeInFront(session.caveats, after) && !allowsAnyApp(session.caveats)) {
    if (moved && into !== null) await backOut(context, input, fences);
    if (!crash && (moved || input.type === 'start'))
      return { violation: appDenial(session.caveats, into).toRefusal(), into };
  }
  if (crash) return crash;
  if (after.role === 'permission_dialog' && moved && !hasPermission(session, 'phone.grant')) {
    return { violation: lacking('phone.grant').toRefusal(), into: after.package };
  }
  return { foreground: after };
}

const isKey = (input: Input, key: string) => input.type === 'key' && input.key === key;

/** The app whose crash would explain the phone being somewhere else now. */
function appActedOn({ input, before }: InputEffect): string | null {
  if (input.type === 'start') return input.activity.package;
  if (MAY_STOP_AN_APP.includes(input.type) || isKey(input, 'home')) return null;
  return before.role === 'launcher' ? null : appInFront(before);
}

async function findCrash(context: StepContext, app: string | null, after: Foreground, fences: Fences) {
  const { phone, session } = context;
  const dialogAbout = after.role === 'crash_dialog' ? after.about : undefined;
  const suspect = dialogAbout ?? (appInFront(after) === app ? null : app);
  if (suspect === null || !allowsApp(session.caveats, suspect)) return undefined;
  const log = await phone.takeCrash(suspect, fences.fresh());
  return log !== null || dialogAbout ? crashed(context, suspect, log) : undefined;
}

async function backOut({ phone, session }: StepContext, input: Input, fences: Fences): Promise<void> {
  // What going back or stopping an app uncovered was there before, and is not ours to close.
  const opened = !isKey(input, 'back') && !MAY_STOP_AN_APP.includes(input.type);
  try {
    for (let presses = 0; opened && presses < MAX_BACK_PRESSES; presses++) {
      if (mayBeInFront(session.caveats, await phone.perform({ type: 'key', key: 'back' }, fences.fresh()))) return;
    }
    await phone.perform({ type: 'key', key: 'home' }, fences.fresh());
  } catch (error) {
    // The entry is audited all the same, and the app stays withheld for as long as it is in front.
    if (!(error instanceof FabricError)) throw error;
  }
}
