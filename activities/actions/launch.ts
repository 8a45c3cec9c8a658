import type { ActionOf } from '../../core/actions.js';
import { allowsApp } from '../../core/caveats.js';
import { FabricError } from '../../core/errors.js';
import { packageName } from '../../core/fields.js';
import { clean, fold } from '../../core/screen/labels.js';
import { performInput } from '../confinement/perform-input.js';
import type { Activity } from '../devices/phone.js';
import type { ActionModule, StepContext } from './action.js';

// Anything else may be an app's name, such as Notes or Booking.com.
const PLAIN_PACKAGE = /^[a-z]\w*(\.[A-Za-z]\w*)+$/;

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
    const given = (task.package ?? task.target) as string;
    const app = PLAIN_PACKAGE.test(given) ? given : await packageNamed(context, given);
    const activity = await launcherActivity(context, app);
    return { effect: { input: { type: 'start', activity }, before: await context.phone.foreground() } };
  },
  execute: performInput,
};

/** Only the lease's own apps are searched, so that a name cannot be used to learn what else is installed. */
async function packageNamed({ phone, session, draft, mask }: StepContext, name: string): Promise<string> {
  draft.target = mask(clean(name));
  const apps = (await phone.apps()).filter((app) => allowsApp(session.caveats, app.package));
  const packages = apps.filter((app) => app.name && fold(app.name) === fold(name)).map((app) => app.package);
  const [only, second] = packages;
  if (second) {
    const message = `Several apps have that name. Launch one by its package: ${packages.join(', ')}.`;
    throw new FabricError('SelectorAmbiguous', message, { packages });
  }
  if (only) draft.target = only;
  // A denial would write the name into the trail, so one that the session has typed is not tried as a package.
  if (only || (packageName.safeParse(name).success && mask(name) === name)) return only ?? name;
  throw new FabricError('no_launcher_activity', 'No app of this lease has that name. List the apps to see which do.');
}
