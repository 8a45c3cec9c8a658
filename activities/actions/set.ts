import type { ActionOf } from '../../core/actions.js';
import { tapRisk } from '../../core/approval.js';
import { FabricError } from '../../core/errors.js';
import type { Layout } from '../../core/screen/model.js';
import { isChoiceRow } from '../../core/screen/roles.js';
import { dragSlider } from '../../core/screen/swipe-geometry.js';
import { type Resolved, resolveTarget } from '../../core/screen/targets.js';
import { covered } from '../../core/screen/touch-point.js';
import { findTarget } from '../confinement/find-target.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule } from './action.js';

const durationMs = 400;

const cannot = (message: string) => new FabricError('not_editable', message);

export const set: ActionModule<ActionOf<'set'>> = {
  async prepare(context, { target, value }) {
    context.draft.detail = String(value);
    const { screen, found } = await findTarget(context, target, 'set');
    const { layout, foreground } = screen;
    const { control, at } = found;
    if (control?.checked === value) return { outcome: { foreground } };
    if (control?.disabled) throw cannot('That control is disabled.');
    if (control?.role === 'slider') {
      if (typeof value !== 'number') throw cannot('A slider takes a value from 0 to 1.');
      return { effect: { input: { type: 'swipe', ...dragOf(layout, found, value), durationMs }, before: foreground } };
    }
    if (typeof value !== 'boolean') throw cannot('A switch, checkbox or radio button takes true or false.');
    // A list's row may be called a radio button and still be one of several choices, which a tap does clear.
    if (control?.role === 'radio' && !value && !isChoiceRow(control))
      throw cannot('A radio button is cleared by setting another in its group.');
    context.notes.risk = tapRisk(layout, found);
    return { effect: { input: { type: 'tap', at }, before: foreground } };
  },
  execute: performInput,
};

function dragOf(layout: Layout, { node, rightToLeft = false }: Resolved, value: number) {
  const path = node && dragSlider(layout, node.bounds, value, rightToLeft);
  if (!path) throw cannot('This slider shows only its thumb, so its ends are not known. Swipe from point to point.');
  if (resolveTarget(layout, path.from, { purpose: 'swipe', refs: null }).node !== node) throw covered('other controls');
  return path;
}
