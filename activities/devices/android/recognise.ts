import { type AdbConnection, deviceError, offline } from './adb-connection.js';
import type { ConnectedPhone } from './connected-phone.js';
import type { DriverState } from './driver-state.js';
import { activitiesIn, HOME } from './packages.js';
import { sh } from './script.js';

const OLDEST_API = 28;
const TIMEOUT_MS = 8000;
const FALLBACK_HOME_APP = 'com.android.settings';
const QUESTIONS = [
  sh`getprop sys.boot_completed`,
  sh`getprop ro.build.version.sdk`,
  sh`u=$(am get-current-user); echo "$u"`,
  sh`cmd package resolve-activity --brief --user "$u" ${HOME}`,
  sh`settings get secure android_id`,
  sh`settings get secure default_input_method`,
] as const;

export const ANOTHER_PHONE =
  'This is not the phone that was enrolled, or it has been reset. Remove it and add it again.';

/** Asks the phone what it is. Fails unless it has started and is the one that was enrolled. */
export async function recognise(adb: AdbConnection, state: DriverState): Promise<ConnectedPhone> {
  const [[booted, sdk, currentUser, launcher, id, keyboard], stored] = await Promise.all([
    adb.ask(QUESTIONS, TIMEOUT_MS),
    state.read(),
  ]);
  const [home] = activitiesIn(launcher.text);
  const androidId = id.status === 0 ? id.text.match(/^\w+$/m)?.[0] : undefined;
  if (booted.text.trim() !== '1' || !home || home.name.endsWith('.FallbackHome')) {
    // Android starts through a home screen of Settings, which a lease in the stored state may have suspended.
    if (stored.suspended.includes(FALLBACK_HOME_APP) && androidId === stored.androidId) {
      await adb.ask([sh`pm unsuspend ${FALLBACK_HOME_APP}`], TIMEOUT_MS);
    }
    throw offline('it is still starting, or has not been unlocked since it started');
  }
  const apiLevel = Number(sdk.text);
  if (!(apiLevel >= OLDEST_API)) throw offline('the fabric needs Android 9 or later');
  const user = currentUser.text.match(/^\d+$/m)?.[0];
  if (!androidId || !user) throw offline('it did not say which phone it is');
  // `emulator-5554` is whichever emulator started first, and an address can pass to someone's own phone.
  if (androidId !== (stored.androidId ?? androidId)) throw deviceError(ANOTHER_PHONE);
  return { adb, state, apiLevel, androidId, user: Number(user), home, keyboard: keyboard.text.trim() };
}
