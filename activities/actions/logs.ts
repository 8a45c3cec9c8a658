import type { ActionOf } from '../../core/actions.js';
import { formatLog } from '../../core/app-log.js';
import { readingModule } from './action.js';

export const logs = readingModule<ActionOf<'logs'>>(async ({ phone, declare, notes }, task) => {
  const app = (task.package ?? task.target) as string;
  declare({ apps: [app] });
  const log = formatLog(notes.hidden, app, await phone.logs(app));
  return { foreground: await phone.foreground(), answer: { log } };
});
