import type { ActionOf } from '../../core/actions.js';
import { tapRisk } from '../../core/approval.js';
import { findTarget } from '../confinement/find-target.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule } from './action.js';

export const tap: ActionModule<ActionOf<'tap' | 'double_tap' | 'long_press'>> = {
  async prepare(context, { type, target }) {
    const { screen, found } = await findTarget(context, target, type);
    // A tap on an app's icon is a launch.
    if (type === 'tap') context.notes.risk = found.opens ? 'safe' : tapRisk(screen.layout, found);
    return { effect: { input: { type, at: found.at }, before: screen.foreground } };
  },
  execute: performInput,
};
