import { createHash } from 'node:crypto';
import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { resolve } from '../../../activities/devices/mock/machine.js';
import { freshApp } from '../../../activities/devices/mock/state.js';
import type { Activity, Intent } from '../../../activities/devices/phone.js';
import { readIdentity } from '../../../api/apk.js';
import { keyboardBroadcast, snapshot } from './helpers.js';
import type { Context } from './programs.js';
import type { Result } from './shell.js';
import {
  HOME_ACTIVITY,
  installedAt,
  KEYBOARD_HELPER,
  MOCK_SETTINGS,
  type PhoneState,
  SERVER,
  SNAPSHOT_HELPER,
} from './state.js';
import { TIMES } from './times.js';

const MAIN = 'android.intent.action.MAIN';
const MATCH = 'priority=0 preferredOrder=0 match=0x108000 specificIndex=-1 isDefault=true';
const EXTRAS: Record<string, (value: string) => string | number | boolean> = {
  '--es': String,
  '--ez': (value) => value === 'true',
  '--ei': (value) => Number(value) | 0,
  '--el': (value) => Number(BigInt(value)),
  '--ef': (value) => Math.fround(Number(value)),
};

const HOME = 'android.intent.category.HOME';
const FALLBACK_HOME = `${MOCK_SETTINGS}/.FallbackHome`;

const isTool = (name: string) => name.startsWith(SERVER) || [SNAPSHOT_HELPER, KEYBOARD_HELPER].includes(name);

const component = ({ package: app, name }: Activity) => `${app}/${name.replace(app, '')}`;

/** Reads intent arguments as `am` and `cmd package` do. */
function parseIntent(args: string[]) {
  const options: Record<string, string | undefined> = {};
  const extras: [string, string | number | boolean][] = [];
  for (const rest = [...args]; rest.length > 0; ) {
    const flag = rest.shift() as string;
    const read = EXTRAS[flag];
    if (read) extras.push([rest.shift() as string, read(rest.shift() as string)]);
    else if (/^-[adcnpf]$/.test(flag)) options[flag] = rest.shift();
    else if (!['-W', '--brief'].includes(flag)) throw new Error(`Unknown option: ${flag}`);
  }
  const intent: Intent = { action: options['-a'] as string, data: options['-d'], extras: Object.fromEntries(extras) };
  return { intent, app: options['-p'], category: options['-c'], component: options['-n'] };
}

function queryActivities(phone: PhoneState, args: string[]): Result {
  const { app, category } = parseIntent(args);
  const launchable = phone.machine.apps
    .filter((it) => (app ?? it.package) === it.package && !phone.disabled.has(it.package))
    .flatMap(({ package: name }) => [
      ...(phone.quirks.secondLauncherActivity ? [`${name}/leakcanary.internal.activity.LeakLauncherActivity`] : []),
      component(resolve(phone.machine, { package: name }) as Activity),
    ]);
  const found = category === HOME ? [HOME_ACTIVITY, FALLBACK_HOME] : launchable;
  const entries = found.map((name, index) => `  Activity #${index}:\n    ${MATCH}\n    ${name}`);
  return {
    out: found.length > 0 ? [`${found.length} activities found:`, ...entries].join('\n') : 'No activities found',
  };
}

function resolveActivity(phone: PhoneState, args: string[]): Result {
  const { intent, app, category } = parseIntent(args);
  phone.isStarting &&= phone.suspended.has(MOCK_SETTINGS);
  if (category === HOME) return { out: `${MATCH}\n${phone.isStarting ? FALLBACK_HOME : HOME_ACTIVITY}` };
  if (phone.quirks.ambiguousLinks && !app)
    return { out: `${MATCH}\nandroid/com.android.internal.app.ResolverActivity` };
  const activity = resolve(phone.machine, { package: app, intent });
  return { out: activity ? `${MATCH}\n${component(activity)}` : 'No activity found' };
}

const optionIn = (args: string[], name: string) => (args.includes(name) ? args[args.indexOf(name) + 1] : undefined);

async function receive({ caller }: Context, args: string[]): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let missing = Number(optionIn(args, '-S'));
  for await (const chunk of caller.stdin.iterator({ destroyOnReturn: false })) {
    chunks.push(chunk);
    missing -= chunk.length;
    if (missing <= 0) break;
  }
  return Buffer.concat(chunks);
}

async function identityOf({ folder }: Context, bytes: Buffer) {
  await writeFile(join(folder, 'staged.apk'), bytes);
  const staged = await open(join(folder, 'staged.apk'));
  return readIdentity(staged)
    .catch(() => undefined)
    .finally(() => staged.close());
}

async function installSession(context: Context, verb: string, args: string[]): Promise<Result> {
  const sessions = context.phone.installSessions;
  if (verb === 'install-create') {
    const id = String(1_000_000 + context.phone.commands.length);
    sessions.set(id, { package: optionIn(args, '--pkg'), parts: [] });
    return { out: `Success: created install session [${id}]` };
  }
  const id = args[verb === 'install-write' ? 2 : 0] ?? '';
  const session = sessions.get(id);
  if (!session) throw `java.lang.SecurityException: Caller has no access to session ${id}`;
  if (verb === 'install-write') {
    session.parts.push(await receive(context, args));
    return { out: `Success: streamed ${args[1]} bytes` };
  }
  sessions.delete(id);
  return verb === 'install-commit' ? install(context, session.parts, session.package) : { out: 'Success' };
}

async function install(context: Context, parts: Buffer[], expected: string | undefined): Promise<Result> {
  const { phone } = context;
  if (phone.quirks.refusesInstalls) {
    return { out: 'Failure [INSTALL_FAILED_USER_RESTRICTED: Install canceled by user]', status: 1 };
  }
  const identities = [];
  for (const part of parts) identities.push(await identityOf(context, part));
  const base = identities.findIndex((it) => it && !it.split);
  const [name, bytes] = [identities[base]?.package, parts[base] ?? ''];
  if (!name) return { out: 'Failure [INSTALL_PARSE_FAILED_NOT_APK: Failed to parse base.apk]', status: 1 };
  const splits = new Set(identities.map((it) => it?.split));
  if (splits.size < parts.length || identities.some((it) => it?.package !== (expected ?? name)))
    return { out: 'Failure [INSTALL_FAILED_INVALID_APK: inconsistent]', status: 1 };
  if (!isTool(name)) phone.apply({ type: 'install', apk: { package: name } });
  const { system } = phone.packages.get(name) ?? {};
  phone.packages.set(name, { ...installedAt(name, createHash('sha256').update(bytes).digest('hex')), system });
  return { out: 'Success' };
}

/** With a user named, the shell can remove a built-in app too. */
function uninstall({ phone, resident }: Context, name: string, namesUser: boolean): Result {
  if (name === SERVER) resident.stop();
  if ((phone.packages.get(name)?.system && !namesUser) || !phone.packages.delete(name)) {
    return { out: 'Failure [DELETE_FAILED_INTERNAL_ERROR]', status: 1 };
  }
  if (!isTool(name)) phone.apply({ type: 'uninstall', package: name });
  phone.suspended.delete(name);
  phone.accounts = phone.accounts.filter(({ type }) => type !== name);
  return { out: 'Success' };
}

function clear(phone: PhoneState, name: string): Result {
  if (phone.quirks.clearing === 'forbidden') {
    const permission = 'android.permission.CLEAR_APP_USER_DATA';
    throw `java.lang.SecurityException: PID 811 does not have permission ${permission} to clear data of package ${name}`;
  }
  if (!phone.packages.has(name)) return { err: 'Failed', status: 1 };
  // The telephony store keeps its rows, since its process lives on.
  if (name === phone.profile.contactsStore) phone.storeRows.delete('com.android.contacts');
  phone.apply({ type: 'stop', package: name });
  for (const [id, app] of phone.recents) if (app === name) phone.recents.delete(id);
  phone.machine = {
    ...phone.machine,
    apps: phone.machine.apps.map((app) => (app.package === name ? freshApp(name) : app)),
  };
  return { out: 'Success' };
}

function suspend(phone: PhoneState, name: string, wanted: boolean): Result {
  if (!phone.packages.has(name))
    return { err: `java.lang.IllegalArgumentException: Unknown target package: ${name}`, status: 1 };
  if (!wanted) phone.suspended.delete(name);
  else if (!phone.quirks.unsuspendable?.includes(name)) phone.suspended.add(name);
  return { out: `Package ${name} new suspended state: ${phone.suspended.has(name)}` };
}

/** With no user named it goes through them all, and fails on one that the shell may not enter. */
function list(phone: PhoneState, [what, ...flags]: string[], namesUser: boolean): Result {
  if (what === 'features') return { out: 'feature:android.hardware.touchscreen' };
  if (what === 'permissions') {
    const dangerous = ['CAMERA', 'READ_SMS', 'RECORD_AUDIO'].map((name) => `  permission:android.permission.${name}`);
    return { out: ['Dangerous Permissions:', '', 'group:android.permission-group.UNDEFINED', ...dangerous].join('\n') };
  }
  if (what === 'users') {
    return {
      out: ['Users:', ...[...phone.users].map(([id, name]) => `\tUserInfo{${id}:${name}:c13} running`)].join('\n'),
    };
  }
  const [closed] = Object.keys(phone.profile.otherUsers);
  if (closed && !namesUser)
    throw `java.lang.SecurityException: Shell does not have permission to access user ${closed}`;
  const lines = [...phone.packages]
    .filter(
      ([name, { system }]) => !(system && flags.includes('-3')) && (!flags.includes('-d') || phone.disabled.has(name)),
    )
    .map(([name, { path, installer = 'null' }]) => {
      return `package:${flags.includes('-f') ? `${path}=` : ''}${name}${flags.includes('-U') ? ` uid:${phone.uidOf(name)}` : ''}${flags.includes('-i') ? `  installer=${installer}` : ''}`;
    });
  return { out: lines.join('\n') };
}

const withoutUser = (words: string[]) =>
  words.filter((word, index) => word !== '--user' && words[index - 1] !== '--user');

export function pm(context: Context, words: string[]): Result | Promise<Result> {
  const { phone } = context;
  const namesUser = words.slice(0, 5).includes('--user');
  // Later words may be an intent's extras, which can be anything.
  const [verb = '', ...args] = [...withoutUser(words.slice(0, 6)), ...words.slice(6)];
  const [name = '', permission = ''] = args;
  if (verb === 'query-activities') return queryActivities(phone, args);
  if (verb === 'resolve-activity') return resolveActivity(phone, args);
  if (verb === 'install') return receive(context, args).then((apk) => install(context, [apk], optionIn(args, '--pkg')));
  if (verb.startsWith('install-')) return installSession(context, verb, args);
  if (verb === 'grant' || verb === 'revoke') {
    if (permission.endsWith('SMS'))
      throw `java.lang.SecurityException: Cannot change system fixed permission ${permission}`;
    phone.apply({ type: 'permissions', package: name, permissions: { [permission]: verb === 'grant' } });
    return {};
  }
  if (verb === 'uninstall') return uninstall(context, name, namesUser);
  if (verb === 'enable') return { out: phone.disabled.delete(name) ? `Package ${name} new state: enabled` : '' };
  if (verb === 'remove-user') return { out: phone.users.delete(Number(name)) ? 'Success: removed user' : 'Error' };
  if (verb === 'clear') return clear(phone, name);
  if (verb === 'suspend' || verb === 'unsuspend') return suspend(phone, name, verb === 'suspend');
  if (verb === 'list') return list(phone, args, namesUser);
  if (verb === 'path')
    return phone.packages.has(name) ? { out: `package:${phone.packages.get(name)?.path}` } : { status: 1 };
  throw new Error(`Unknown command: ${verb}`);
}

/** As on Android, a start that fails exits 0. */
function start(phone: PhoneState, args: string[]): Result {
  const { intent, component: target = '' } = parseIntent(args);
  const [app = '', name = ''] = target.split('/');
  const starting = `Starting: Intent { act=${intent.action} cmp=${target} }`;
  if (!name.startsWith(`${app}.`) || !phone.machine.apps.some((it) => it.package === app)) {
    const error = `Error type 3\nError: Activity class {${target}} does not exist.`;
    return args.includes('-W') ? { out: `${starting}\n${error}` } : { out: starting, err: error };
  }
  phone.intents.push(intent);
  phone.apply({ type: 'start', activity: { package: app, name }, intent: intent.action === MAIN ? undefined : intent });
  if (!args.includes('-W')) {
    const startMs = phone.quirks.appStartMs ?? TIMES.appStart;
    phone.appStart = { addsWindowAtMs: phone.clockMs + startMs / 2, drawsAtMs: phone.clockMs + startMs };
    return { out: starting };
  }
  return { out: `${starting}\nStatus: ok\nActivity: ${target}\nComplete` };
}

export function monkey(phone: PhoneState, [, app = '']: string[]): Result {
  phone.apply({ type: 'start', activity: resolve(phone.machine, { package: app }) as Activity });
  return { out: 'Events injected: 1' };
}

export async function am(context: Context, [verb, ...words]: string[]): Promise<Result> {
  const { phone, resident, caller } = context;
  if (verb === 'start') return start(phone, words);
  const args = withoutUser(words);
  if (verb === 'get-current-user') return { out: '0' };
  if (verb === 'broadcast' && args.includes(KEYBOARD_HELPER)) return keyboardBroadcast(phone, args);
  if (verb === 'instrument' && args.at(-1) === `${SNAPSHOT_HELPER}/.SnapshotInstrumentation`)
    return snapshot(context, args);
  if (verb === 'instrument') {
    if (!phone.packages.has(`${SERVER}.test`) || phone.quirks.brokenServer)
      return { out: 'INSTRUMENTATION_FAILED', status: 1 };
    await resident.instrument(caller.hungUp);
    return { out: 'INSTRUMENTATION_RESULT: shortMsg=Process crashed.' };
  }
  if (verb === 'stack' && args[0] === 'remove') {
    const hasStack = phone.apiLevel > 30 || !phone.closedTasks.has(phone.recents.get(Number(args[1])) ?? '');
    if (hasStack) phone.recents.delete(Number(args[1]));
  } else if (verb === 'broadcast' && args.at(-1) === 'android.intent.action.CLOSE_SYSTEM_DIALOGS') {
    phone.extraWindows = phone.extraWindows.filter(({ type }) => type !== 'SYSTEM_ERROR');
  } else if (verb !== 'force-stop') throw new Error(`Unknown command: ${verb}`);
  else if (args[0] === SERVER) resident.stop();
  else {
    phone.apply({ type: 'stop', package: args[0] ?? '' });
    phone.extraWindows = phone.extraWindows.filter(
      (it) => it.package !== args[0] && !it.title.endsWith(`: ${args[0]}`),
    );
  }
  return {};
}
