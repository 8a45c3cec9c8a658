import type { ActionOf } from '../../core/actions.js';
import { findTarget } from '../confinement/find-target.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule } from './action.js';

export const tap: ActionModule<ActionOf<'tap' | 'long_press'>> = {
  async prepare(context, { type, target }) {
    const { screen, found } = await findTarget(context, target, type);
    return { effect: { input: { type, at: found.at }, before: screen.foreground } };
  },
  execute: performInput,
};
