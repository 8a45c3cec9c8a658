import { takeInventory } from './inventory.js';
import { deviceError, type Link } from './link.js';
import type { Notes } from './notes.js';
import { sh } from './script.js';

const TIMEOUT_MS = 120_000;

/** Android skips a few apps that it needs, such as the dialer. The checks around each step still cover those. */
export async function suspendAllBut(link: Link, notes: Notes, usable: readonly string[]): Promise<void> {
  const { userApps, keyboards } = await takeInventory(link);
  const apps = userApps.filter((app) => !usable.includes(app) && !keyboards.includes(app));
  await notes.update({ suspended: apps });
  await link.ask(
    apps.map((app) => sh`pm suspend ${app}`),
    TIMEOUT_MS,
  );
}

export async function undoSuspension(link: Link, notes: Notes): Promise<void> {
  const { suspended } = await notes.read();
  if (suspended.length === 0) return;
  // `pm unsuspend` exits 0 whatever happened. An app that has gone needs nothing undone.
  const results = await link.ask(
    suspended.map((app) => sh`[[ $(pm unsuspend ${app}) = *'state: false'* ]] || ! pm path ${app}`),
    TIMEOUT_MS,
  );
  const stuck = suspended.filter((_, index) => results[index]?.status !== 0);
  await notes.update({ suspended: stuck });
  if (stuck.length > 0) throw deviceError(`These apps are still suspended: ${stuck.join(', ')}.`);
}
