import { FabricError } from '../../../core/errors.js';
import { packageName } from '../../../core/fields.js';
import type { Activity, ActivityQuery, Apk, Fence, Intent } from '../phone.js';
import { deviceError, requireLive } from './adb-connection.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { isFabricPackage } from './fabric-packages.js';
import { type Script, sh } from './script.js';
import type { Output } from './shell.js';
import { installParts, streamTo } from './split-install.js';

const INSTALL_TIMEOUT_MS = 300_000;
const LAUNCHER = sh`-a android.intent.action.MAIN -c android.intent.category.LAUNCHER`;
// NEW_TASK and RESET_TASK_IF_NEEDED, as a launcher sets them.
const LAUNCH_FLAGS = '0x10200000';
const ASKS_THE_USER = /\.(ResolverActivity|ChooserActivity)\w*$/;
// Debug builds list their tools' screens beside their own.
const DEBUG_TOOL = /leakcanary|chucker/i;

export const HOME = sh`-a android.intent.action.MAIN -c android.intent.category.HOME`;

export const queryActivities = (phone: ConnectedPhone, intent = LAUNCHER) =>
  sh`cmd package query-activities --brief ${forUser(phone)} ${intent}`;

export function activitiesIn(printed: string): Activity[] {
  return [...printed.matchAll(/^\s*([\w.]+)\/([\p{L}\p{N}_.$]+)\s*$/gmu)].map(([, app = '', name = '']) => ({
    package: app,
    name: name.startsWith('.') ? app + name : name,
  }));
}

/** The names in a plain `pm list packages`. */
export const packagesIn = (printed: string): string[] => printed.match(/(?<=^package:)\S+/gm) ?? [];

export function launchablePackagesIn(printed: string): string[] {
  return [...new Set(activitiesIn(printed).map((activity) => activity.package))].filter((app) => !isFabricPackage(app));
}

/** A package that an agent may name. Quoting alone would let `--user` through as an option. */
export function agentPackage(name: string): string {
  if (!packageName.safeParse(name).success) throw new FabricError('invalid_request', 'package: not a package name.');
  if (isFabricPackage(name)) {
    throw new FabricError('app_not_allowed', `${name} is part of the fabric itself. Choose another app.`, {
      package: name,
    });
  }
  return name;
}

function extraArguments([key, value]: [string, string | number | boolean]): Script {
  if (typeof value === 'string') return sh`--es ${key} ${value}`;
  if (typeof value === 'boolean') return sh`--ez ${key} ${String(value)}`;
  const flag = value === (value | 0) ? '--ei' : Number.isSafeInteger(value) ? '--el' : '--ef';
  return sh`${flag} ${key} ${value}`;
}

const filterArguments = ({ action, data }: Intent) => sh`-a ${action} ${data === undefined ? [] : ['-d', data]}`;

export async function resolveActivity(
  phone: ConnectedPhone,
  { package: app, intent }: ActivityQuery,
): Promise<Activity | null> {
  if (app !== undefined && isFabricPackage(app)) return null;
  const scope = app === undefined ? [] : ['-p', agentPackage(app)];
  const [found] = await phone.adb.ask([
    intent
      ? sh`cmd package resolve-activity --brief ${forUser(phone)} ${filterArguments(intent)} -c android.intent.category.DEFAULT ${scope}`
      : sh`${queryActivities(phone)} ${scope}`,
  ]);
  const usable = activitiesIn(found.text).filter(
    (it) => (app ?? it.package) === it.package && !ASKS_THE_USER.test(it.name) && !isFabricPackage(it.package),
  );
  return usable.find((activity) => !DEBUG_TOOL.test(activity.name)) ?? usable[0] ?? null;
}

interface Start {
  activity: Activity;
  intent?: Intent;
  /** The command returns only once the activity has drawn. */
  waits: boolean;
}

/** Names the component, so that the app that was checked is the one that opens. */
export function startScript({ activity, intent, waits }: Start): Script {
  const what = intent
    ? sh`${filterArguments(intent)} ${Object.entries(intent.extras ?? {}).map(extraArguments)}`
    : sh`${LAUNCHER} -f ${LAUNCH_FLAGS}`;
  return sh`am start ${waits ? ['-W'] : []} -n ${`${agentPackage(activity.package)}/${activity.name}`} ${what}`;
}

/** `am start` exits 0 on most errors, and what it prints repeats the intent's data. */
export function requireStarted({ text: printed, status }: Output, { activity, intent, waits }: Start): void {
  // Only a start that waits prints a status.
  if (waits ? /^Status: (ok|timeout)/m.test(printed) : status === 0 && !/^Error/m.test(printed)) return;
  const app = activity.package;
  if (/^Error.*(does not exist|unable to resolve)/m.test(printed)) {
    if (intent) throw deviceError(`${app} no longer has the activity that handles this. Check that it is installed.`);
    throw new FabricError('no_launcher_activity', `${app} has no activity to launch. Check that it is installed.`);
  }
  const isPrivate = /Permission Denial|do not have permission/.test(printed);
  throw deviceError(`Android refused to start ${app}${isPrivate ? ': that activity is not open to other apps' : ''}.`);
}

/** The first line in which Android says what went wrong, for an operator. Use it only where no app's text can be. */
export function complaintIn(printed: string): string {
  const line = printed.match(/\w*(?:Exception|Error): .*/)?.[0] ?? printed.trim().split('\n')[0];
  return line?.slice(0, 200) || 'no reason given';
}

export const failureCodeIn = (printed: string) =>
  printed.match(/\b(?:INSTALL|DELETE)_[A-Z_]+/)?.[0] ?? 'no reason given';

/** Naming a user would let the shell remove a built-in app too, so the script first makes sure that this is not one. */
export function uninstallScript(phone: ConnectedPhone, name: string): Script {
  const user = forUser(phone);
  return sh`[[ $(pm list packages -3 ${user}; echo .) = *${`package:${name}\n`}* ]] && pm uninstall ${user} ${name}`;
}

/** Sends an APK to the package manager, and gives what that printed. */
export async function streamInstall(phone: ConnectedPhone, apk: Apk, timeoutMs: number): Promise<string> {
  // With --pkg, Android itself refuses an APK that is not the package that was checked.
  const command = sh`cmd package install -r -t ${forUser(phone)} --pkg ${apk.package} -S ${apk.sizeBytes}`;
  return streamTo(phone, command, () => apk.open(), timeoutMs);
}

export async function install(phone: ConnectedPhone, apk: Apk, fence: Fence): Promise<void> {
  const name = agentPackage(apk.package);
  const open = () => {
    requireLive(fence);
    return apk.open();
  };
  requireLive(fence);
  const printed = apk.partSizes
    ? await installParts(phone, apk, fence, INSTALL_TIMEOUT_MS)
    : await streamInstall(phone, { package: name, sizeBytes: apk.sizeBytes, open }, INSTALL_TIMEOUT_MS);
  if (!/^Success/m.test(printed)) {
    throw new FabricError('install_failed', `Android refused ${name} (${failureCodeIn(printed)}). Check the APK.`);
  }
}
