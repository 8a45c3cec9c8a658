import { allowsAnyApp } from '../../core/caveats.js';
import type { TaskOf } from '../../core/plan.js';
import type { ActionModule } from './action.js';

export const start: ActionModule<TaskOf<'start'>, { apps: string[] | 'any' }> = {
  async prepare({ session: { device_id, caveats }, draft }) {
    draft.target = device_id;
    return { effect: { apps: allowsAnyApp(caveats) ? 'any' : caveats.phone_allowed_apps } };
  },
  async execute({ phone }, { apps }, fences) {
    const foreground = await phone.beginLease(apps, fences.admitted);
    return { foreground };
  },
};
