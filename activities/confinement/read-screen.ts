import { appDenial } from '../../core/caveats.js';
import { appInFront, confine, lacksTree, mayBeInFront } from '../../core/confine.js';
import { FabricError } from '../../core/errors.js';
import { fieldsOf, hide, isFilled, maskHidden, updateHidden } from '../../core/hidden-fields.js';
import type { Foreground, Screen, UiNode } from '../../core/screen/model.js';
import type { ConfinedScreen, StepContext } from '../actions/action.js';
import { CrashInFront } from './crashes.js';

export class MissingTree extends FabricError {
  constructor() {
    super('device_error', 'The phone gave no tree for the app in front, which may still be drawing. Try again.');
  }
}

/** Gives a fresh screen with only what the lease may see, or a denial. */
export async function readScreen(context: StepContext, options?: { settled?: boolean }): Promise<ConfinedScreen> {
  const screen = await context.phone.read(options);
  checkForeground(context, screen.foreground);
  // An owner can work from the picture alone.
  if (lacksTree(screen) && !context.byOwner) throw new MissingTree();
  context.notes.screen = confineScreen(context, screen);
  return context.notes.screen;
}

/** Every read passes through here before anything is matched against it. */
export function confineScreen({ session, notes, byOwner }: StepContext, screen: Screen): ConfinedScreen {
  const { foreground } = screen;
  const { layout, withheld } = confine(screen, session.caveats);
  const isAgents = (field: UiNode) =>
    notes.typed.fields.some(({ app, text }) => app === field.package && text === field.text);
  const forOwner = () => maskHidden(notes.hidden, layout, isAgents);
  if (!byOwner) {
    notes.hidden = updateHidden(notes.hidden, layout);
    return { foreground, withheld, forOwner, ...maskHidden(notes.hidden, layout) };
  }
  // The owner may type on the phone's own keyboard, so whatever the agent did not put in a field is taken for theirs.
  for (const field of fieldsOf(layout).filter(isFilled)) {
    if (!isAgents(field)) notes.hidden = hide(notes.hidden, field, { untilEmpty: !field.password });
  }
  return { foreground, withheld, forOwner, layout, blanked: [] };
}

export function checkForeground({ session: { caveats }, declare, notes }: StepContext, foreground: Foreground): void {
  if (!mayBeInFront(caveats, foreground)) throw appDenial(caveats, appInFront(foreground));
  if (foreground.role === 'permission_dialog') declare({ needs: ['phone.grant'] });
  if (foreground.role === 'crash_dialog' && foreground.about) throw new CrashInFront(foreground.about);
  notes.foreground = foreground;
}
