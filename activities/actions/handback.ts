import type { TaskOf } from '../../core/plan.js';
import type { Foreground } from '../../core/screen/model.js';
import { readScreen } from '../confinement/read-screen.js';
import type { ActionModule } from './action.js';

/** The last step of a takeover. Like each of the owner's reads, this one hides the fields that the owner has filled. */
export const handback: ActionModule<TaskOf<'handback'>, { foreground: Foreground }> = {
  prepare: async (context) => ({ effect: { foreground: (await readScreen(context)).foreground } }),
  async execute({ phone }, { foreground }, fences) {
    await phone.clearTraces(fences.admitted);
    return { foreground };
  },
};
