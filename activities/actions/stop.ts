import type { ActionOf } from '../../core/actions.js';
import { performInput } from '../confinement/perform-input.js';
import type { ActionModule } from './action.js';

export const stop: ActionModule<ActionOf<'stop' | 'uninstall'>> = {
  async prepare({ phone, declare }, task) {
    const app = (task.package ?? task.target) as string;
    declare({ apps: [app] });
    return { effect: { input: { type: task.type, package: app }, before: await phone.foreground() } };
  },
  execute: performInput,
};
