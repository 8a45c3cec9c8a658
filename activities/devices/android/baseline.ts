import { deviceError } from './adb-connection.js';
import type { ConnectedPhone } from './connected-phone.js';
import type { StoredState } from './driver-state.js';
import { isFabricPackage } from './fabric-packages.js';
import type { InstalledPackage } from './inventory.js';
import { sh } from './script.js';

const DIGEST_TIMEOUT_MS = 600_000;
/** Google's store and the phone makers' own, which update apps unasked and only with their publishers' builds. */
const APP_STORES = new Set([
  'com.android.vending',
  'com.sec.android.app.samsungapps',
  'com.samsung.android.app.updatecenter',
  'com.xiaomi.market',
  'com.xiaomi.mipicks',
  'com.xiaomi.discover',
  'com.heytap.market',
  'com.oppo.market',
  'com.bbk.appstore',
  'com.vivo.appstore',
  'com.huawei.appmarket',
  'com.hihonor.appmarket',
]);

export type Baseline = NonNullable<StoredState['baseline']>;

async function fingerprints({ adb }: ConnectedPhone, packages: InstalledPackage[]): Promise<Baseline> {
  if (packages.length === 0) return {};
  const scripts = packages.map(({ path }) => sh`sha256sum ${path}`);
  const digests = await adb.askSlow(scripts, DIGEST_TIMEOUT_MS, "Reading the apps' APKs");
  const entries = packages.map(({ name, path }, index) => {
    const sha256 = digests[index]?.text.match(/^[0-9a-f]{64}/)?.[0];
    if (!sha256) throw deviceError(`The APK of ${name} could not be read.`);
    return [name, { path, sha256 }];
  });
  return Object.fromEntries(entries);
}

/** The apps that leases added. Before the first cleaning there are none. */
export function addedApps(baseline: Baseline | undefined, packages: InstalledPackage[]): string[] {
  if (!baseline) return [];
  return packages.filter((it) => it.isReplaceable && !Object.hasOwn(baseline, it.name)).map(({ name }) => name);
}

/** The operator's apps: those that the phone had at its first cleaning. */
export async function baselineOf(phone: ConnectedPhone, packages: InstalledPackage[]): Promise<Baseline> {
  const stored = (await phone.state.read()).baseline;
  if (stored) return stored;
  const replaceable = packages.filter((it) => it.isReplaceable);
  const baseline = {
    ...Object.fromEntries(packages.map(({ name }) => [name, null])),
    ...(await fingerprints(phone, replaceable)),
  };
  await phone.state.update({ baseline });
  return baseline;
}

/** What a lease did to the operator's apps that cleaning cannot undo. */
export async function damageTo(baseline: Baseline, phone: ConnectedPhone, packages: InstalledPackage[]) {
  const present = new Set(packages.map(({ name }) => name));
  // Each install gets a new path, so only an app that has moved is read again.
  const moved = packages.filter(
    ({ name, path, installer, isReplaceable }) =>
      isReplaceable && Object.hasOwn(baseline, name) && baseline[name]?.path !== path && !APP_STORES.has(installer),
  );
  const now = await fingerprints(phone, moved);
  const missing = Object.keys(baseline).filter((name) => !present.has(name) && !isFabricPackage(name));
  const replaced = moved.filter(({ name }) => now[name]?.sha256 !== baseline[name]?.sha256);
  return [...missing.map((name) => `${name} was uninstalled`), ...replaced.map(({ name }) => `${name} was replaced`)];
}
