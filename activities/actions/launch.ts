import type { ActionOf } from '../../core/actions.js';
import { FabricError } from '../../core/errors.js';
import { performInput } from '../confinement/perform-input.js';
import type { Activity } from '../devices/phone.js';
import type { ActionModule, StepContext } from './action.js';

/** Declares that the step reaches the app, and finds the activity that its icon opens. */
export async function launcherActivity({ phone, declare }: StepContext, app: string): Promise<Activity> {
  declare({ apps: [app] });
  const activity = await phone.resolve({ package: app });
  if (activity) return activity;
  const message = `${app} is not installed, or cannot be launched. List the apps to see which can.`;
  throw new FabricError('no_launcher_activity', message);
}

export const launch: ActionModule<ActionOf<'launch'>> = {
  async prepare(context, task) {
    const activity = await launcherActivity(context, (task.package ?? task.target) as string);
    return { effect: { input: { type: 'start', activity }, before: await context.phone.foreground() } };
  },
  execute: performInput,
};
