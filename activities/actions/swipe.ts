import type { ActionOf, Direction } from '../../core/actions.js';
import { type Point, SYSTEM_UI } from '../../core/screen/model.js';
import { startsAtEdge, swipeAcross } from '../../core/screen/swipe-geometry.js';
import { describeTarget, scalePoint } from '../../core/screen/targets.js';
import { findTarget } from '../confinement/find-target.js';
import { refuseTouchOnHidden } from '../confinement/guard-hidden-fields.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule } from './action.js';

const DEFAULT_DURATION_MS = 200;

const pointOf = (position: Point | [number, number]): Point =>
  Array.isArray(position) ? { x: position[0], y: position[1] } : position;

export const swipe: ActionModule<ActionOf<'swipe'>> = {
  async prepare(context, { direction, target, from, to, of, duration: durationMs = DEFAULT_DURATION_MS }) {
    context.draft.detail = direction ?? null;
    const { screen, found } = await findTarget(context, from ? { ...pointOf(from), of } : target, 'swipe', {
      direction,
    });
    const { layout, foreground: before } = screen;
    if (!to) {
      const path = swipeAcross(layout, found.bounds, direction as Direction);
      refuseTouchOnHidden(context, layout, path.from, null);
      return { effect: { input: { type: 'swipe', ...path, durationMs }, before } };
    }
    const end = scalePoint(layout, pointOf(to), of);
    context.draft.detail = `from ${describeTarget(found.at)} to ${describeTarget(end)}`;
    if (startsAtEdge(layout, found.at)) context.declare({ apps: [SYSTEM_UI] });
    // A short swipe is a tap, and it could land on a widget that the lease cannot see.
    if (before.role === 'launcher' && screen.withheld) context.declare({ apps: [before.package] });
    return { effect: { input: { type: 'swipe', from: found.at, to: end, durationMs }, before } };
  },
  execute: performInput,
};
