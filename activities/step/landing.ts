import { allowsAnyApp, allowsApp } from '../../core/caveats.js';
import { appDenial, hasPermission, lacking } from '../../core/checks.js';
import { appInFront, mayBeInFront } from '../../core/confine.js';
import { FabricError, outcomeUnknown } from '../../core/errors.js';
import type { Foreground } from '../../core/screen/model.js';
import type { Input } from '../devices/phone.js';
import type { Ending, Fences, Proposal, StepContext } from './proposal.js';
import { crashed } from './sight.js';

/** A tap's destination cannot be known beforehand, so every input is followed by a check of where it led. */

const MAX_BACK_PRESSES = 3;

const isKey = (input: Input, key: string) => input.type === 'key' && input.key === key;

/** The app whose crash would explain the phone being somewhere else now. */
function appActedOn(input: Input, before: Foreground): string | null {
  if (input.type === 'start') return input.activity.package;
  if (['stop', 'uninstall', 'install'].includes(input.type) || isKey(input, 'home')) return null;
  return before.role === 'launcher' ? null : appInFront(before);
}

async function backOut({ phone, lease }: StepContext, input: Input, fences: Fences): Promise<void> {
  // What going back or stopping an app uncovered was there before, and is not ours to close.
  const opened = !isKey(input, 'back') && input.type !== 'stop' && input.type !== 'uninstall';
  try {
    for (let presses = 0; opened && presses < MAX_BACK_PRESSES; presses++) {
      if (mayBeInFront(lease.caveats, await phone.perform({ type: 'key', key: 'back' }, fences.fresh()))) return;
    }
    await phone.perform({ type: 'key', key: 'home' }, fences.fresh());
  } catch (error) {
    // The entry is audited all the same, and the app stays withheld for as long as it is in front.
    if (!(error instanceof FabricError)) throw error;
  }
}

async function crashOf({ phone, lease }: StepContext, app: string | null, after: Foreground, fences: Fences) {
  const dialogAbout = after.role === 'crash_dialog' ? after.about : undefined;
  const suspect = dialogAbout ?? (appInFront(after) === app ? null : app);
  if (suspect === null || !allowsApp(lease.caveats, suspect)) return undefined;
  const log = await phone.takeCrash(suspect, fences.fresh());
  return log !== null || dialogAbout ? crashed(suspect, log) : undefined;
}

async function land(
  context: StepContext,
  input: Input,
  before: Foreground,
  landed: Foreground,
  fences: Fences,
): Promise<Ending> {
  const { phone, lease } = context;
  let after = landed;
  const crash = await crashOf(context, appActedOn(input, before), after, fences);
  if (crash) after = await phone.foreground();

  const into = appInFront(after);
  const moved = after.package !== before.package || into !== appInFront(before);
  if (!mayBeInFront(lease.caveats, after) && !allowsAnyApp(lease.caveats)) {
    if (moved && into !== null) await backOut(context, input, fences);
    if (!crash && (moved || input.type === 'start')) return { trespass: appDenial(lease.caveats, into), into };
  }
  if (crash) return { failure: crash };
  if (after.role === 'permission_dialog' && moved && !hasPermission(lease, 'phone.grant')) {
    return { trespass: lacking('phone.grant'), into: after.package };
  }
  return { foreground: after };
}

/** Once an input has gone in, a phone that drops out must not be reported as if nothing had happened. */
export function afterInput<Result>(check: Promise<Result>): Promise<Result> {
  return check.catch((error) => {
    const saysNothingRan = error instanceof FabricError && error.status === 503;
    throw saysNothingRan ? outcomeUnknown('The phone took the input, and then could not be read.') : error;
  });
}

export async function perform(context: StepContext, input: Input, before: Foreground, fences: Fences): Promise<Ending> {
  const { phone } = context;
  const landed = await phone.perform(input, fences.admitted).catch((error) => {
    if (input.type !== 'type' || !(error instanceof FabricError) || error.code !== 'device_error') throw error;
    return error;
  });
  if (!(landed instanceof FabricError)) return afterInput(land(context, input, before, landed, fences));
  // Typing stops if the tap that focuses the field leads elsewhere, and that entry is checked like any other.
  const ending = await afterInput(phone.foreground().then((after) => land(context, input, before, after, fences)));
  return 'foreground' in ending ? { failure: landed } : ending;
}

export function action(context: StepContext, input: Input, before: Foreground): Proposal {
  return { price: 'action', run: (fences) => perform(context, input, before, fences) };
}
