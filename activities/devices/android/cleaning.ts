import type { Fence } from '../phone.js';
import { removeAccounts } from './accounts.js';
import { baselineOf, damageTo } from './baseline.js';
import { clearClipboard } from './clipboard.js';
import { DUMP_FOLDER } from './dump-source.js';
import { takeInventory } from './inventory.js';
import { deviceError, type Link, requireLive } from './link.js';
import type { Notes } from './notes.js';
import { removalOf, tasksIn } from './recent-tasks.js';
import { type Script, sh } from './script.js';

const TIMEOUT_MS = 300_000;
// They have no icon, and hold what users make.
const PROVIDERS = ['contacts', 'telephony', 'calendar', 'media', 'downloads', 'userdictionary', 'blockednumber'].map(
  (name) => `com.android.providers.${name}`,
);
// Android writes these again by itself.
const SYSTEM_FILE = /\/\.nomedia$|\/\.thumbnails\/\.database_uuid$/;
// The tip is a window of the system's, which would take the focus from any full-screen app.
const SKIP_FULL_SCREEN_TIP = sh`settings put secure immersive_mode_confirmations confirmed`;

/** Takes away what a lease left, and then looks: each part gives what is still there. */
export class Cleaning {
  constructor(
    private readonly link: Link,
    private readonly notes: Notes,
    private readonly phone: { apiLevel: number; launcher: string },
    private readonly fence: Fence,
  ) {}

  async run(): Promise<void> {
    const faults = [
      ...(await this.apps()),
      ...(await this.recentTasks()),
      ...(await this.storage()),
      ...(await this.clipboard()),
      ...(await this.accounts()),
    ];
    await this.ask([
      sh`logcat -b main -b system -b crash -b events -c`,
      sh`rm -rf ${DUMP_FOLDER}`,
      SKIP_FULL_SCREEN_TIP,
    ]);
    if (faults.length > 0) throw deviceError(`The phone could not be cleaned: ${faults.join('; ')}.`);
  }

  private async apps(): Promise<string[]> {
    const before = await takeInventory(this.link);
    const baseline = await baselineOf(this.link, this.notes, before.packages);
    const isAdded = (app: { name: string; isReplaceable: boolean }) =>
      app.isReplaceable && !Object.hasOwn(baseline, app.name);
    await this.ask(before.packages.filter(isAdded).map(({ name }) => sh`pm uninstall ${name}`));

    const { packages, userApps, keyboards } = await takeInventory(this.link);
    const holdsData = new Set([...userApps, ...keyboards, ...PROVIDERS, this.phone.launcher]);
    const toClear = packages.map(({ name }) => name).filter((name) => holdsData.has(name));
    const cleared = await this.ask(toClear.map((name) => sh`pm clear ${name}`));
    return [
      ...packages.filter(isAdded).map(({ name }) => `${name} could not be uninstalled`),
      ...toClear.filter((_, index) => !cleared[index]?.text.startsWith('Success')).map((it) => `${it} kept its data`),
      ...(await damageTo(baseline, this.link, packages)),
    ];
  }

  private async recentTasks(): Promise<string[]> {
    const list = async () => {
      const [dump] = await this.ask([sh`dumpsys activity recents`]);
      if (!dump.text.includes('RECENT TASKS')) throw deviceError("The phone's recent tasks could not be listed.");
      return tasksIn(dump.text, this.phone.launcher);
    };
    await this.ask((await list()).map(removalOf));
    return (await list()).length > 0 ? ['recent tasks remain'] : [];
  }

  private async storage(): Promise<string[]> {
    const [volumes] = await this.ask([sh`sm list-volumes public`]);
    const cards = [...volumes.text.matchAll(/ mounted ([\w-]+)$/gm)].map(([, uuid]) => `/storage/${uuid}/`);
    const roots = ['/sdcard/', ...cards];
    // Android/data and Android/obb went with each app's data, and the system's services keep writing there.
    const [, left] = await this.ask([
      sh`find ${roots} -mindepth 1 -delete`,
      sh`find ${roots} -path '*/Android/data' -prune -o -path '*/Android/obb' -prune -o -type f -print`,
    ]);
    const files = left.text.split('\n').filter((line) => line && !SYSTEM_FILE.test(line));
    return left.status !== 0 || files.length > 0 ? ['shared storage is not empty'] : [];
  }

  private async clipboard(): Promise<string[]> {
    requireLive(this.fence);
    const isEmpty = (await clearClipboard(this.link, this.phone.apiLevel)) === 'empty';
    return isEmpty ? [] : ['the clipboard is not known to be empty'];
  }

  private accounts(): Promise<string[]> {
    requireLive(this.fence);
    return removeAccounts(this.link, this.notes);
  }

  private ask<const Scripts extends readonly Script[]>(scripts: Scripts) {
    requireLive(this.fence);
    return this.link.ask(scripts, TIMEOUT_MS);
  }
}
