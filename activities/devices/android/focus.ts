import type { Foreground } from '../../../core/screen/model.js';
import type { Activity } from '../phone.js';
import type { FocusedActivity, ManagedWindow, WindowDump } from './window-dump.js';

const PERMISSION_CONTROLLER = /^com(\.google)?\.android\.(permissioncontroller|packageinstaller)$/;
const CRASH_DIALOG_TITLE = /^Application (?:Error|Not Responding): ([\w.]+)/;
// The kinds of window that belong to an activity, and so must agree with the focused one.
const ACTIVITY_WINDOW =
  /^(BASE_APPLICATION|DRAWN_APPLICATION|APPLICATION(_STARTING|_PANEL|_ATTACHED_DIALOG|_SUB_PANEL)?)$/;

const UNKNOWN_FOREGROUND: Foreground = { package: null, screen: 'unknown', role: 'app' };

const shortName = (activity: { name: string }) => activity.name.slice(activity.name.lastIndexOf('.') + 1);

/** The one window that takes input, if the dump names exactly one. */
export function focusedWindow(dump: WindowDump): ManagedWindow | undefined {
  const [id, ...others] = dump.focusedWindowIds;
  return others.length > 0 || dump.focusIsElsewhere ? undefined : dump.windows.find((window) => window.id === id);
}

function activityForeground(activity: FocusedActivity, home: Activity): Foreground {
  const screen = shortName(activity);
  if (activity.package === home.package && screen === shortName(home)) {
    return { package: activity.package, screen: 'home', role: 'launcher' };
  }
  if (PERMISSION_CONTROLLER.test(activity.package) && screen === 'GrantPermissionsActivity' && activity.launchedFrom) {
    return { package: activity.package, screen, role: 'permission_dialog', about: activity.launchedFrom };
  }
  return { package: activity.package, screen, role: 'app' };
}

/** The focused window's owner decides, since the focused activity stays the same under the shade or an overlay. */
export function foregroundOf(dump: WindowDump, home: Activity): Foreground {
  const window = focusedWindow(dump);
  if (!window?.owner) return UNKNOWN_FOREGROUND;
  const crashed = window.owner === 'android' && window.title.match(CRASH_DIALOG_TITLE)?.[1];
  if (crashed) return { package: 'android', screen: 'crash', role: 'crash_dialog', about: crashed };

  const [activity, ...others] = dump.focusedActivities;
  if (!activity || !ACTIVITY_WINDOW.test(window.type)) return { package: window.owner, screen: 'window', role: 'app' };
  if (others.length > 0 || activity.package !== window.owner) return UNKNOWN_FOREGROUND;
  return activityForeground(activity, home);
}
