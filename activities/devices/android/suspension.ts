import { deviceError } from './adb-connection.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { takeInventory } from './inventory.js';
import { sh } from './script.js';

const TIMEOUT_MS = 120_000;

/**
 * Spares the apps with a home screen, without which a phone that restarts would never finish starting. Android itself
 * skips a few that it needs, such as the dialer. The checks around each step still cover all of those.
 */
export async function suspendAllBut(phone: ConnectedPhone, allowedApps: readonly string[]): Promise<void> {
  const { userApps, keyboards, homeApps } = await takeInventory(phone);
  const spared = new Set([...allowedApps, ...keyboards, ...homeApps, phone.home.package]);
  const apps = userApps.filter((app) => !spared.has(app));
  await phone.state.update({ suspended: apps });
  const scripts = apps.map((app) => sh`pm suspend ${forUser(phone)} ${app}`);
  await phone.adb.askSlow(scripts, TIMEOUT_MS, 'Suspending the other apps');
}

export async function undoSuspension(phone: ConnectedPhone): Promise<void> {
  const { suspended } = await phone.state.read();
  if (suspended.length === 0) return;
  const user = forUser(phone);
  // `pm unsuspend` exits 0 whatever happened. An app that has gone needs nothing undone.
  const results = await phone.adb.askSlow(
    suspended.map((app) => sh`[[ $(pm unsuspend ${user} ${app}) = *'state: false'* ]] || ! pm path ${user} ${app}`),
    TIMEOUT_MS,
    'Undoing the suspension of apps',
  );
  const stuck = suspended.filter((_, index) => results[index]?.status !== 0);
  await phone.state.update({ suspended: stuck });
  if (stuck.length > 0) throw deviceError(`These apps are still suspended: ${stuck.join(', ')}.`);
}
