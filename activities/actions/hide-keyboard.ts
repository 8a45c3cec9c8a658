import type { ActionOf } from '../../core/actions.js';
import { performInput } from '../confinement/perform-input.js';
import { checkForeground } from '../confinement/read-screen.js';
import type { ActionModule } from './action.js';

/** The phone itself checks for a keyboard as it takes the input, since one may close at any moment after a read. */
export const hideKeyboard: ActionModule<ActionOf<'hide_keyboard'>> = {
  async prepare(context) {
    const before = await context.phone.foreground();
    checkForeground(context, before);
    return { effect: { input: { type: 'hide_keyboard' }, before } };
  },
  execute: performInput,
};
