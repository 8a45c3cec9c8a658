import { allowsApp } from '../../core/caveats.js';
import type { TaskOf } from '../../core/plan.js';
import { listSecrets } from '../../store/secrets.js';
import { readingModule } from './action.js';

export const apps = readingModule<TaskOf<'apps'>>(async ({ phone, session, store }) => {
  const allowed = (await phone.apps()).filter((app) => allowsApp(session.caveats, app.package));
  const names = session.caveats.phone_secrets;
  const secrets =
    names && (await listSecrets(store.db, session.owner, names)).map(({ name, apps }) => ({ name, apps }));
  return { foreground: await phone.foreground(), answer: { apps: allowed, secrets } };
});
