import type { Fence } from '../phone.js';
import { lastingAccounts, removeAccounts } from './accounts.js';
import { deviceError, requireLive } from './adb-connection.js';
import { addedApps, baselineOf, damageTo } from './baseline.js';
import { clearClipboard } from './clipboard.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { deleteMessages, inspectStores } from './content-stores.js';
import { DUMP_FOLDER } from './dump-source.js';
import { takeInventory } from './inventory.js';
import { complaintIn } from './packages.js';
import { listRecentTasks } from './recent-tasks.js';
import { type Script, sh } from './script.js';
import { emptyStorage } from './shared-storage.js';
import { restoreSystem } from './system-state.js';

const TIMEOUT_MS = 300_000;
const CLEAR_TIMEOUT_SECONDS = 60;
// They have no icon, and hold what users make. Makers and Google ship some under their own names.
const STORE_APP = /\.providers\.(contacts|telephony|calendar|media|downloads|userdictionary|blockednumber)$/;
// The tip is a window of the system's, which would take the focus from any full-screen app.
const SKIP_FULL_SCREEN_TIP = sh`settings put secure immersive_mode_confirmations confirmed`;
const HUNG = 'timed out';
// `timeout` exits 124, or on older Android with 128 plus the signal that it sent.
const NOTE_HANG = sh`{ s=$?; (( hung = s == 124 || (s > 128 && s < 160) )) && echo ${HUNG}; }`;
const NO_SUCH_APP = 'invalid.phonefabric.absent';
const ALLOW_CLEARING =
  'in the developer options, turn on "Disable permission monitoring" or "USB debugging (Security settings)"';

/** Tries an app that does not exist, since Android checks the right to clear before it looks for the app. */
export async function obstaclesToClearing(phone: ConnectedPhone): Promise<string[]> {
  const [answer] = await phone.adb.ask([sh`timeout 10 pm clear ${forUser(phone)} ${NO_SUCH_APP}`]);
  const isForbidden = answer.text.includes('CLEAR_APP_USER_DATA');
  return isForbidden ? [`the phone's maker forbids clearing apps over adb (${ALLOW_CLEARING})`] : [];
}

/** What would make a cleaning fail, as far as can be told without changing anything. */
async function obstaclesToCleaning(phone: ConnectedPhone): Promise<string[]> {
  const [{ packages }, { baseline }] = await Promise.all([takeInventory(phone), phone.state.read()]);
  return [
    ...(await lastingAccounts(phone, addedApps(baseline, packages))),
    ...(await obstaclesToClearing(phone)),
    ...(await inspectStores(phone)).unreadable,
  ];
}

/** Takes away what a lease left, and then looks: each part gives what is still there. */
export class Cleaning {
  constructor(
    private readonly phone: ConnectedPhone,
    private readonly fence: Fence,
  ) {}

  async run(): Promise<void> {
    const obstacles = await obstaclesToCleaning(this.phone);
    if (obstacles.length > 0) {
      throw deviceError(`The phone cannot be cleaned, so nothing was erased: ${obstacles.join('; ')}.`);
    }
    const parts = [
      // First, since an app that a lease disabled is missing from the lists that the rest goes by.
      () => restoreSystem(this.phone),
      () => this.apps(),
      () => this.stores(),
      () => this.recentTasks(),
      () => emptyStorage(this.phone),
      () => this.clipboard(),
      () => removeAccounts(this.phone),
    ];
    const faults: string[] = [];
    for (const part of parts) {
      requireLive(this.fence);
      faults.push(...(await part()));
    }
    const clearLogs = sh`logcat -b main -b system -b crash -b events -c`;
    await this.ask([clearLogs, sh`rm -rf ${DUMP_FOLDER}`, SKIP_FULL_SCREEN_TIP], 'Clearing the logs');
    if (faults.length > 0) throw deviceError(`The phone could not be cleaned: ${faults.join('; ')}.`);
  }

  private async apps(): Promise<string[]> {
    const { phone } = this;
    let inventory = await takeInventory(phone);
    const baseline = await baselineOf(phone, inventory.packages);
    const removals = addedApps(baseline, inventory.packages).map((name) => sh`pm uninstall ${forUser(phone)} ${name}`);
    if (removals.length > 0) {
      await this.ask(removals, 'Uninstalling apps');
      inventory = await takeInventory(phone);
    }

    const { packages, userApps, keyboards } = inventory;
    const holdsData = new Set([...userApps, ...keyboards, phone.home.package]);
    await deleteMessages(phone);
    return [
      ...addedApps(baseline, packages).map((name) => `${name} could not be uninstalled`),
      ...(await this.clearData(
        packages.map(({ name }) => name).filter((it) => holdsData.has(it) || STORE_APP.test(it)),
      )),
      ...(await damageTo(baseline, phone, packages)),
    ];
  }

  /** Stops at the first that hangs, since each of the others might take as long. */
  private async clearData(apps: string[]): Promise<string[]> {
    const user = forUser(this.phone);
    const scripts = apps.map(
      (app) => sh`(( hung )) || timeout ${CLEAR_TIMEOUT_SECONDS} pm clear ${user} ${app} || ${NOTE_HANG}`,
    );
    const [, ...answers] = await this.ask([sh`hung=0`, ...scripts], "Clearing the apps' data");
    const printed = answers.map(({ text }) => text);
    const hung = apps[printed.findIndex((text) => text.endsWith(`${HUNG}\n`))];
    if (hung) return [`clearing ${hung} hung, as it does where the phone's maker or a policy protects an app`];
    return apps.flatMap((app, index) => {
      const text = printed[index] ?? '';
      return /^Success/m.test(text) ? [] : `${app} kept its data (${complaintIn(text)})`;
    });
  }

  private async stores(): Promise<string[]> {
    const { filled, unreadable } = await inspectStores(this.phone);
    return [...filled, ...unreadable];
  }

  private async recentTasks(): Promise<string[]> {
    const tasks = await listRecentTasks(this.phone);
    if (tasks.length === 0) return [];
    await this.ask(
      tasks.flatMap((task) => ('stack' in task ? sh`am stack remove ${task.stack}` : [])),
      'Removing recent tasks',
    );
    // Clearing an app's data also takes its tasks.
    const apps = tasks.flatMap((task) => ('app' in task ? task.app : []));
    if (apps.length > 0) await this.clearData(apps);
    return (await listRecentTasks(this.phone)).length > 0 ? ['recent tasks remain'] : [];
  }

  private async clipboard(): Promise<string[]> {
    return (await clearClipboard(this.phone)) === 'empty' ? [] : ['the clipboard is not known to be empty'];
  }

  private ask<const Scripts extends readonly Script[]>(scripts: Scripts, what: string) {
    requireLive(this.fence);
    return this.phone.adb.askSlow(scripts, TIMEOUT_MS, what);
  }
}
