import type { Target } from '../../core/actions.js';
import { shortId } from '../../core/screen/labels.js';
import { isPoint, type Purpose, type Resolved, resolveTarget } from '../../core/screen/targets.js';
import type { StepContext } from '../actions/action.js';
import { readScreen } from './read-screen.js';

// An id of this form was compiled into the app, so it cannot hold typed text.
const COMPILED_ID = /^[\w.]+:id\/\w+$/;

/** Reads the screen, finds the target on it, and declares which app the input would reach. */
export async function findTarget(context: StepContext, target: Target | undefined, purpose: Purpose) {
  const { draft, refs, declare } = context;
  const screen = await readScreen(context);
  const { foreground, layout, withheld } = screen;
  declare({ usesPoint: isPoint(target) });

  // On a launcher that is partly withheld, anything but a known icon could be another app's widget.
  const presses = purpose !== 'scroll' && purpose !== 'swipe';
  const iconsOnly = presses && withheld && foreground.role === 'launcher';
  let found: Resolved | undefined;
  try {
    found = resolveTarget(layout, target, { purpose, refs });
    draft.target = auditedLabel(context, found);
    const app = (presses && found.opens) || found.package;
    if (app !== foreground.package) declare({ apps: [app] });
    return { screen, found };
  } finally {
    if (iconsOnly && !found?.opens) declare({ apps: [foreground.package] });
  }
}

/** A masked label gets its control's id, so that an agent cannot hide a tap on Send by typing "Send" first. */
function auditedLabel({ mask }: StepContext, { label, node }: Resolved): string {
  const masked = mask(label);
  const id = node?.resourceId ?? '';
  return masked !== label && COMPILED_ID.test(id) ? `${masked} (${shortId(id)})` : masked;
}
