import { allowsAnyApp } from '../../core/caveats.js';
import { ceilingDenial, Denial, permissionDenial } from '../../core/checks.js';
import { type ErrorCode, FabricError } from '../../core/errors.js';
import type { Task } from '../../core/plan.js';
import { clean } from '../../core/screen/labels.js';
import { proposeInstall, proposeIntent, proposeOnPackage, proposeUrl } from './apps.js';
import { proposeKey, proposeScroll, proposeSwipe, proposeTap, proposeTyping } from './gestures.js';
import { proposeAppList, proposeLook } from './looks.js';
import type { Proposal, StepContext } from './proposal.js';
import { CrashInFront, reportCrash } from './sight.js';
import { auditedTarget } from './typed-text.js';
import { proposeWait } from './wait.js';

const NOT_ACTIONS: Task['type'][] = ['start', 'observe', 'apps', 'wait'];
// These tell the caller nothing of the screen, so they are not charged.
const FREE: ErrorCode[] = ['device_offline', 'device_locked', 'device_error', 'invalid_request'];

function proposeLease({ phone, lease, draft }: StepContext): Proposal {
  draft.target = lease.device_id;
  const apps = allowsAnyApp(lease.caveats) ? 'any' : lease.caveats.phone_allowed_apps;
  return { price: 'start', run: async (fences) => ({ foreground: await phone.beginLease(apps, fences.admitted) }) };
}

/** What the task aims at, as the caller put it. A step that gets further names what it found instead. */
function targetOf(context: StepContext, task: Task): string | null {
  if ('target' in task && task.target !== undefined) return auditedTarget(context, task.target);
  if ('key' in task) return clean(String(task.key));
  return ('package' in task && task.package) || null;
}

function workOut(context: StepContext, task: Task): Proposal | Promise<Proposal> {
  switch (task.type) {
    case 'start':
      return proposeLease(context);
    case 'observe':
      return proposeLook(context, task);
    case 'apps':
      return proposeAppList(context);
    case 'wait':
      return proposeWait(context, task);
    case 'launch':
    case 'stop':
    case 'uninstall':
      return proposeOnPackage(context, task);
    case 'tap':
    case 'long_press':
      return proposeTap(context, task);
    case 'type':
      return proposeTyping(context, task);
    case 'swipe':
      return proposeSwipe(context, task);
    case 'scroll':
      return proposeScroll(context, task);
    case 'key':
      return proposeKey(context, task.key);
    case 'back':
    case 'home':
      return proposeKey(context, task.type);
    case 'open_url':
      return proposeUrl(context, task);
    case 'intent':
      return proposeIntent(context, task);
    case 'install':
      return proposeInstall(context, task);
  }
}

/** Runs the checks in their fixed order, and says what the step would do and cost. */
export async function propose(context: StepContext, task: Task): Promise<Proposal> {
  const { lease, draft } = context;
  const ceiling = NOT_ACTIONS.includes(task.type) ? undefined : ceilingDenial(lease.caveats, lease.actions_used);
  const denial = permissionDenial(lease, context.mode) ?? ceiling;
  draft.target = targetOf(context, task);
  if (denial) return { denial };
  try {
    return await workOut(context, task);
  } catch (error) {
    if (error instanceof Denial) return { denial: error };
    if (error instanceof CrashInFront)
      return { price: 'look', run: (fences) => reportCrash(context, error.app, fences.admitted) };
    if (!(error instanceof FabricError)) throw error;
    return { price: FREE.includes(error.code) ? 'free' : 'look', ending: { failure: error } };
  }
}
