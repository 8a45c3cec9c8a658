import { allowsApp } from '../../core/caveats.js';
import type { TaskOf } from '../../core/plan.js';
import { readingModule } from './action.js';

export const apps = readingModule<TaskOf<'apps'>>(async ({ phone, session }) => {
  const allowed = (await phone.apps()).filter((app) => allowsApp(session.caveats, app.package));
  return { foreground: await phone.foreground(), answer: { apps: allowed } };
});
