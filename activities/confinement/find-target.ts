import type { PointTarget, Target } from '../../core/actions.js';
import { allowsApp } from '../../core/caveats.js';
import { shortId } from '../../core/screen/labels.js';
import type { Layout } from '../../core/screen/model.js';
import { SYSTEM_UI } from '../../core/screen/model.js';
import {
  isPoint,
  type Purpose,
  type Resolved,
  resolveTarget,
  scalePoint,
  type TargetOptions,
} from '../../core/screen/targets.js';
import type { StepContext } from '../actions/action.js';
import { refuseTouchOnHidden } from './guard-hidden-fields.js';
import { readScreen } from './read-screen.js';

// An id of this form was compiled into the app, so it cannot hold typed text.
export const COMPILED_ID = /^[\w.]+:id\/\w+$/;

/** Reads the screen, finds the target on it, and declares which app the input would reach. */
export async function findTarget(
  context: StepContext,
  target: Target | undefined,
  purpose: Purpose,
  options: Pick<TargetOptions, 'direction' | 'list'> = {},
) {
  const { draft, refs, declare } = context;
  const screen = await readScreen(context);
  const { foreground, layout, withheld } = screen;
  declare({ usesPoint: isPoint(target) });

  // On a launcher that is partly withheld, anything but a known icon could be another app's widget.
  const presses = purpose !== 'scroll' && purpose !== 'swipe';
  const iconsOnly = presses && withheld && foreground.role === 'launcher';
  // A swipe from a bar opens the shade or the recent apps.
  const systemBars = purpose === 'swipe' && allowsApp(context.session.caveats, SYSTEM_UI);
  let found: Resolved | undefined;
  try {
    const anywhere = context.byOwner && isPoint(target) && purpose !== 'type';
    found = anywhere
      ? bareHit(layout, target)
      : resolveTarget(layout, target, { ...options, purpose, refs, app: foreground.package, systemBars });
    context.notes.found = found;
    draft.target = auditedLabel(context, found);
    const app = (presses && found.opens) || found.package;
    if (app !== foreground.package) declare({ apps: [app] });
    if (purpose !== 'type' && !(purpose === 'scroll' && found.node?.scrollable && !found.node.editable))
      refuseTouchOnHidden(context, layout, found.at, presses ? found.node : null);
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

/** An owner's finger goes where it is put, on a keyboard or a system bar too. */
function bareHit(layout: Layout, point: PointTarget): Resolved {
  const bounds = { left: 0, top: 0, right: layout.width, bottom: layout.height };
  return {
    at: scalePoint(layout, point, point.of),
    bounds,
    node: null,
    control: null,
    package: 'android',
    label: '',
    focused: false,
  };
}
