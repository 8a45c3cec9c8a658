import type { ActionOf } from '../../core/actions.js';
import { performInput } from '../confinement/perform-input.js';
import { checkForeground } from '../confinement/read-screen.js';
import type { ActionModule } from './action.js';

/** Android restarts the activity in front when the display turns, so this counts as an input to that app. */
export const rotate: ActionModule<ActionOf<'rotate'>> = {
  async prepare(context, { orientation }) {
    context.draft.detail = orientation;
    const before = await context.phone.foreground();
    checkForeground(context, before);
    return { effect: { input: { type: 'rotate', orientation }, before } };
  },
  execute: performInput,
};
