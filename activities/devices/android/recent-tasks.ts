import { deviceError } from './adb-connection.js';
import type { ConnectedPhone } from './connected-phone.js';
import { sh } from './script.js';

// Their data is not a lease's to lose, and their closed dialogs never show among the recent apps.
const PLATFORM = ['android', 'com.android.systemui'];

/** Up to Android 11 a task is removed with its stack, and a closed one has none. Later it is its own stack. */
type RecentTask = { stack: string } | { app: string };

/** The tasks in `dumpsys activity recents` that a lease may have left. */
function tasksIn(dump: string, launcher: string): RecentTask[] {
  const entries = dump.split(/^ *\* Recent #\d+: /m).slice(1);
  return entries.flatMap((entry): RecentTask[] => {
    const [header = ''] = entry.split('\n');
    const app = entry.match(/^ *(?:mActivityComponent|realActivity)=([\w.]+)\//m)?.[1] ?? '';
    // Up to Android 10 the type is a number, further down.
    if (/ type=(home|recents)\b/.test(header) || / activityType=[23]\b/.test(entry) || app === launcher) return [];
    const stack = (header.match(/ StackId=(-?\d+)/) ?? header.match(/\{\w+ #(\d+)/))?.[1] ?? '-1';
    if (stack !== '-1') return [{ stack }];
    return PLATFORM.includes(app) ? [] : [{ app }];
  });
}

export async function listRecentTasks({ adb, home }: ConnectedPhone): Promise<RecentTask[]> {
  const [dump] = await adb.ask([sh`dumpsys activity recents`]);
  if (!dump.text.includes('RECENT TASKS')) throw deviceError("The phone's recent tasks could not be listed.");
  return tasksIn(dump.text, home.package);
}
