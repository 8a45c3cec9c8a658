import type { InstalledPackage } from './inventory.js';
import { deviceError, type Link } from './link.js';
import type { Notes, PhoneNotes } from './notes.js';
import { sh } from './script.js';

const DIGEST_TIMEOUT_MS = 600_000;
const PLAY_STORE = 'com.android.vending';

type Baseline = NonNullable<PhoneNotes['baseline']>;

async function fingerprints(link: Link, packages: InstalledPackage[]): Promise<Baseline> {
  if (packages.length === 0) return {};
  const digests = await link.ask(
    packages.map(({ path }) => sh`sha256sum ${path}`),
    DIGEST_TIMEOUT_MS,
  );
  const entries = packages.map(({ name, path }, index) => {
    const sha256 = digests[index]?.text.match(/^[0-9a-f]{64}/)?.[0];
    if (!sha256) throw deviceError(`The APK of ${name} could not be read.`);
    return [name, { path, sha256 }];
  });
  return Object.fromEntries(entries);
}

/** The operator's apps: those that the phone had at its first cleaning. */
export async function baselineOf(link: Link, notes: Notes, packages: InstalledPackage[]): Promise<Baseline> {
  const stored = (await notes.read()).baseline;
  if (stored) return stored;
  const replaceable = packages.filter((it) => it.isReplaceable);
  const baseline = {
    ...Object.fromEntries(packages.map(({ name }) => [name, null])),
    ...(await fingerprints(link, replaceable)),
  };
  await notes.update({ baseline });
  return baseline;
}

/** What a lease did to the operator's apps that cleaning cannot undo. */
export async function damageTo(baseline: Baseline, link: Link, packages: InstalledPackage[]): Promise<string[]> {
  const present = new Set(packages.map(({ name }) => name));
  // Each install gets a new path, so only an app that has moved is read again. The store's updates are its maker's own.
  const moved = packages.filter(
    ({ name, path, installer, isReplaceable }) =>
      isReplaceable && Object.hasOwn(baseline, name) && baseline[name]?.path !== path && installer !== PLAY_STORE,
  );
  const now = await fingerprints(link, moved);
  const missing = Object.keys(baseline).filter((name) => !present.has(name));
  const replaced = moved.filter(({ name }) => now[name]?.sha256 !== baseline[name]?.sha256);
  return [...missing.map((name) => `${name} was uninstalled`), ...replaced.map(({ name }) => `${name} was replaced`)];
}
