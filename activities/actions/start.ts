import { allowsAnyApp } from '../../core/caveats.js';
import type { TaskOf } from '../../core/plan.js';
import type { ActionModule } from './action.js';

export const start: ActionModule<TaskOf<'start'>, { apps: string[] | 'any' }> = {
  async prepare({ session: { device_id, caveats }, draft }) {
    draft.target = device_id;
    return { effect: { apps: allowsAnyApp(caveats) ? 'any' : caveats.phone_allowed_apps } };
  },
  async execute({ phone, notes }, { apps }, fences) {
    const foreground = await phone.beginLease(apps, fences.admitted);
    // An earlier session on a kept phone may have ended in a takeover, with no handback.
    if (notes.hidden.fields.length > 0) await phone.clearTraces(fences.fresh());
    return { foreground };
  },
};
