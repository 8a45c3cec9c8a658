import { deviceError, type Link } from './link.js';
import { LAUNCHABLE_QUERY, launchablePackagesIn } from './packages.js';
import { isServerPackage } from './resident-server.js';
import { sh } from './script.js';

export interface InstalledPackage {
  name: string;
  path: string;
  installer: string;
  /** Installed or updated by someone, rather than part of the read-only system. */
  isReplaceable: boolean;
}

interface Inventory {
  packages: InstalledPackage[];
  /** What a user can open or has installed, as against the system's own machinery. */
  userApps: string[];
  keyboards: string[];
}

/** The phone's packages, less the fabric's own. */
export async function takeInventory(link: Link): Promise<Inventory> {
  const [all, thirdParty, launchable, keyboards] = await link.ask([
    sh`pm list packages -f -i`,
    sh`pm list packages -3`,
    LAUNCHABLE_QUERY,
    sh`ime list -a -s`,
  ]);
  const packages = [...all.text.matchAll(/^package:(.*)=([\w.]+) +installer=(\S+)/gm)]
    .map(([, path = '', name = '', installer = '']) => ({ name, path, installer, isReplaceable: !isSystemPath(path) }))
    .filter(({ name }) => !isServerPackage(name));
  if (packages.length === 0 || thirdParty.status !== 0 || launchable.status !== 0) {
    throw deviceError("The phone's package manager did not list its apps.");
  }
  const installed = [...thirdParty.text.matchAll(/^package:(\S+)/gm)].map(([, name = '']) => name);
  return {
    packages,
    userApps: [...new Set([...installed, ...launchablePackagesIn(launchable.text)])].filter(
      (it) => !isServerPackage(it),
    ),
    keyboards: keyboards.text.match(/^[\w.]+(?=\/)/gm) ?? [],
  };
}

const isSystemPath = (path: string) => !/^\/(data|mnt)\//.test(path);
