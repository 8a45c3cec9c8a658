import { deviceError } from './adb-connection.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { isFabricPackage } from './fabric-packages.js';
import { complaintIn, HOME, launchablePackagesIn, packagesIn, queryActivities } from './packages.js';
import { sh } from './script.js';

export interface InstalledPackage {
  name: string;
  path: string;
  installer: string;
  /** Installed or updated by someone, rather than part of the read-only system. */
  isReplaceable: boolean;
}

export interface Inventory {
  packages: InstalledPackage[];
  /** What a user can open or has installed, as against the system's own machinery. */
  userApps: string[];
  keyboards: string[];
  /** The apps that have a home screen. Settings has one, which Android shows while it starts. */
  homeApps: string[];
}

const isSystemPath = (path: string) => !/^\/(data|mnt)\//.test(path);

export const inventoryQueries = (phone: ConnectedPhone) =>
  [
    sh`pm list packages -f -i ${forUser(phone)}`,
    sh`pm list packages -3 ${forUser(phone)}`,
    queryActivities(phone),
    queryActivities(phone, HOME),
    sh`ime list -a -s`,
  ] as const;

/** The phone's packages, less the fabric's own. */
export async function takeInventory(phone: ConnectedPhone): Promise<Inventory> {
  const [all, thirdParty, launchable, homes, keyboards] = await phone.adb.ask(inventoryQueries(phone));
  const packages = [...all.text.matchAll(/^package:(.*)=([\w.]+) +installer=(\S+)/gm)]
    .map(([, path = '', name = '', installer = '']) => ({ name, path, installer, isReplaceable: !isSystemPath(path) }))
    .filter(({ name }) => !isFabricPackage(name));
  const failed = packages.length === 0 ? all : [all, thirdParty, launchable, homes].find(({ status }) => status !== 0);
  if (failed) throw deviceError(`The phone's package manager did not list its apps (${complaintIn(failed.text)}).`);
  const userApps = new Set([...packagesIn(thirdParty.text), ...launchablePackagesIn(launchable.text)]);
  return {
    packages,
    userApps: [...userApps].filter((name) => !isFabricPackage(name)),
    keyboards: keyboards.text.match(/^[\w.]+(?=\/)/gm) ?? [],
    homeApps: launchablePackagesIn(homes.text),
  };
}
