import type { ActionOf } from '../../core/actions.js';
import { FabricError } from '../../core/errors.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule } from './action.js';

export const launch: ActionModule<ActionOf<'launch'>> = {
  async prepare({ phone, declare }, task) {
    const app = (task.package ?? task.target) as string;
    declare({ apps: [app] });
    const activity = await phone.resolve({ package: app });
    if (activity) return { effect: { input: { type: 'start', activity }, before: await phone.foreground() } };
    const message = `${app} is not installed, or cannot be launched. List the apps to see which can.`;
    throw new FabricError('no_launcher_activity', message);
  },
  execute: performInput,
};
