import type { ActionOf } from '../../core/actions.js';
import { shorten } from '../../core/screen/labels.js';
import { MAX_LABEL_LENGTH } from '../../core/screen/resolved.js';
import { performInput } from '../confinement/perform-input.js';
import type { Input } from '../devices/phone.js';
import type { ActionModule } from './action.js';
import { launcherActivity } from './launch.js';

/** Only an app that can be launched is changed, so that no token can reset one of Android's own services. */
export const appState: ActionModule<ActionOf<'clear_data' | 'permissions'>> = {
  async prepare(context, task) {
    const app = (task.type === 'clear_data' ? (task.package ?? task.target) : task.package) as string;
    await launcherActivity(context, app);
    const input: Input = task.type === 'clear_data' ? { type: task.type, package: app } : task;
    if (task.type === 'permissions') {
      const changes = Object.entries(task.permissions).map(
        ([name, grants]) => `${grants ? 'grant' : 'revoke'} ${name}`,
      );
      context.draft.detail = shorten(changes.join(', ').replaceAll('android.permission.', ''), MAX_LABEL_LENGTH);
    }
    return { effect: { input, before: await context.phone.foreground() } };
  },
  execute: performInput,
};
