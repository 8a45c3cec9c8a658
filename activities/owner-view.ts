import { createHash } from 'node:crypto';
import type { RecordedStep, StepScreen } from '../core/api/resources.js';
import { meaningOf } from '../core/approval.js';
import { appInFront } from '../core/confine.js';
import { FabricError } from '../core/errors.js';
import { flowHints } from '../core/flows/recording.js';
import { isHidden } from '../core/hidden-fields.js';
import type { Hold } from '../core/owner-requests.js';
import { type Task, traitsOf } from '../core/plan.js';
import { renderText } from '../core/screen/text.js';
import { buildView } from '../core/screen/view.js';
import type { RequestSummary } from '../store/owner-requests.js';
import type { StepContext } from './actions/action.js';
import { CrashInFront } from './confinement/crashes.js';
import { photograph } from './confinement/photograph.js';
import { readScreen } from './confinement/read-screen.js';

/** A step as its owner is shown it, in a request or a recording. */

const PICTURE_SIDE = 1280;

/** Ties an approval to this input on this screen. How the agent named the target does not matter. */
export async function approvalHold(context: StepContext, task: Task, effect: unknown): Promise<Hold> {
  const onScreen = traitsOf(task).changes === 'screen';
  const screen = onScreen ? (context.notes.screen ?? (await readScreen(context))) : undefined;
  const meaning = screen
    ? [effect, context.notes.found?.bounds, meaningOf(screen.layout)]
    : [task, context.draft.target];
  return holdOn('approval', [task.type, meaning]);
}

/** The hash has no key, so that an open request outlasts a rotation of the fabric's secret. It is stored encrypted. */
export function holdOn(kind: Hold['kind'], meaning: unknown): Hold {
  const hash = createHash('sha256').update(JSON.stringify([kind, meaning]));
  return { kind, fingerprint: hash.digest('base64') };
}

/** A step that did not read the screen reads it now. If the lease may not see it, the step has no screen. */
export async function viewOfStep(context: StepContext, task: Task, withPicture: boolean): Promise<RecordedStep> {
  const { notes, draft } = context;
  const { found } = notes;
  // The text of a step that found no field may have been meant for a password field.
  const isPrivate = !found?.node || found.node.password || isHidden(notes.hidden, found.node);
  const action = task.type === 'type' && isPrivate ? { ...task, text: undefined } : { ...task };
  const screen = await screenOf(context, withPicture).catch(unreadable);
  const isRecorded = context.session.caveats.phone_record !== undefined;
  const flow = isRecorded && notes.screen ? flowHints(notes.screen.layout, task, found, context.refs) : undefined;
  return { action, target: found?.label ?? draft.target, screen, flow };
}

async function screenOf(context: StepContext, withPicture: boolean): Promise<StepScreen> {
  const read = context.notes.screen ?? (await readScreen(context));
  const screen = { ...read, ...read.forOwner() };
  const { layout, foreground } = screen;
  const { found } = context.notes;
  const view = buildView(layout, { firstRef: 1, format: 'text' });
  const picture = withPicture
    ? await photograph(context, screen, { maxSide: PICTURE_SIDE, readAgain: false }).catch(unreadable)
    : null;
  return {
    ...{ package: foreground.package, screen: foreground.screen, width: layout.width, height: layout.height },
    tree: view.tree,
    text: renderText(view),
    mark: found
      ? { at: found.at, bounds: [found.bounds.left, found.bounds.top, found.bounds.right, found.bounds.bottom] }
      : null,
    ...(picture && 'screenshot' in picture && picture),
  };
}

function unreadable(error: unknown): null {
  if (error instanceof FabricError || error instanceof CrashInFront) return null;
  throw error;
}

export function summaryOf({ notes }: StepContext, { action, target }: RecordedStep): RequestSummary {
  const app = notes.screen && appInFront(notes.screen.foreground);
  const typed = notes.typed.fields
    .filter((it) => it.app === app)
    .map(({ field, text, secret }) => ({ field, text, secret }));
  return notes.ask
    ? { action: null, target: null, message: notes.ask.message, typed }
    : { action, target, message: null, typed };
}
