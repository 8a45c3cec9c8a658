import { type Check, demand } from '../checks.js';
import { lastingAccounts } from './accounts.js';
import type { AndroidPhone } from './android-phone.js';
import { obstaclesToClearing } from './cleaning.js';
import { inspectClipboard } from './clipboard.js';
import type { ConnectedPhone } from './connected-phone.js';
import { inspectStores } from './content-stores.js';
import { takeInventory } from './inventory.js';
import { listRecentTasks } from './recent-tasks.js';
import { sh } from './script.js';
import { storageRoots } from './shared-storage.js';
import { readSystem } from './system-state.js';

function requireNone(obstacles: string[]): undefined {
  demand(obstacles.length === 0, `it cannot be enrolled for wiping: ${obstacles.join('; ')}`);
}

const QUESTIONS: Record<string, (phone: ConnectedPhone) => Promise<string | undefined>> = {
  async inventory(phone) {
    const { packages, userApps } = await takeInventory(phone);
    return `${packages.length} packages, ${userApps.length} of them apps`;
  },
  accounts: async (phone) => requireNone(await lastingAccounts(phone, [])),
  'app data': async (phone) => requireNone(await obstaclesToClearing(phone)),
  stores: async (phone) => requireNone((await inspectStores(phone)).unreadable),
  async settings(phone) {
    const { settings, users, networks } = await readSystem(phone);
    return `settings: ${Object.keys(settings).length}, users: ${users.length}, networks: ${networks.length}`;
  },
  'recent tasks': async (phone) => `tasks: ${(await listRecentTasks(phone)).length}`,
  async storage(phone) {
    const roots = await storageRoots(phone);
    const [listing] = await phone.adb.ask([sh`find ${roots} -maxdepth 0`]);
    demand(listing.status === 0, 'the shared storage cannot be opened');
    return roots.join(', ');
  },
  clipboard: async (phone) =>
    requireNone((await inspectClipboard(phone)) === 'unknown' ? ['its clipboard cannot be checked'] : []),
};

/** Asks everything that a cleaning goes by, and changes nothing. A dedicated phone is never cleaned, so these only warn. */
export function cleaningChecks(phone: AndroidPhone): Check[] {
  return Object.entries(QUESTIONS).map(([name, ask]) => ({
    name: `cleaning: ${name}`,
    needs: 'probe',
    onlyWarns: true,
    run: async () => ask(await phone.recognise()),
  }));
}
