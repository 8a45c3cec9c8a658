import type { ActionOf, Selector } from '../../core/actions.js';
import { scrollRisk } from '../../core/approval.js';
import { FabricError } from '../../core/errors.js';
import type { Layout } from '../../core/screen/model.js';
import { OPPOSITE, swipeAcross } from '../../core/screen/swipe-geometry.js';
import { describeTarget, isPresent } from '../../core/screen/targets.js';
import { findTarget } from '../confinement/find-target.js';
import { refuseTouchOnHidden } from '../confinement/guard-hidden-fields.js';
import { afterInput, performInput } from '../confinement/perform-input.js';
import { confineScreen } from '../confinement/read-screen.js';
import type { ActionModule, InputEffect } from './action.js';

// The finger is slow, so that the list does not fling past what it should reveal.
const durationMs = 500;
const MAX_SWIPES = 50;

export const scroll: ActionModule<ActionOf<'scroll'>, InputEffect & { until?: Selector; layout: Layout }> = {
  async prepare(context, { direction, target, until }) {
    context.draft.detail = until ? `${direction} until ${context.auditedTarget(until)}` : direction;
    const { screen, found } = await findTarget(context, target, 'scroll');
    const { layout, foreground } = screen;
    if (until && isPresent(layout, until, null)) return { outcome: { foreground } };
    const path = swipeAcross(layout, found.bounds, OPPOSITE[direction]);
    context.notes.risk = scrollRisk(found.node, path);
    if (context.notes.risk !== 'safe') refuseTouchOnHidden(context, layout, path.from, null);
    return { effect: { input: { type: 'swipe', ...path, durationMs }, before: foreground, until, layout } };
  },

  async execute(context, { until, layout, ...effect }, fences) {
    const outcome = await performInput(context, effect, fences);
    if (!until || !('foreground' in outcome)) return outcome;
    const after = confineScreen(context, await afterInput(context.phone.read({ settled: true })));
    if (isPresent(after.layout, until, null)) return outcome;
    const atEnd = JSON.stringify(after.layout) === JSON.stringify(layout);
    if (!atEnd && context.repeats + 1 < MAX_SWIPES) return { ...outcome, again: true };
    const where = atEnd ? 'by the end of the list' : `within ${MAX_SWIPES} swipes`;
    const message = `${describeTarget(until)} did not appear ${where}. Try the other direction, or another label.`;
    throw new FabricError('SelectorNotFound', message, { selector: until });
  },
};
