import { offline } from './adb-connection.js';
import type { ConnectedPhone } from './connected-phone.js';
import { FIND_ROOT } from './root.js';
import { sh } from './script.js';

const POLLS = 6;
const RESTART_TIMEOUT_MS = 60_000;
const NOT_LISTED = 'its accounts could not be listed';

const mustBeRemoved = (types: string[]) => `an account (${types.join(', ')}) must be removed in Settings`;
const hasRoot = async ({ adb }: ConnectedPhone) => (await adb.ask([FIND_ROOT]))[0].status === 0;

/** Android keeps accounts in memory, so it is stopped while their databases go. */
function purge(user: number) {
  const databases = [`/data/system_ce/${user}/accounts_ce.db`, `/data/system_de/${user}/accounts_de.db`];
  const files = databases.flatMap((path) => ['', '-journal', '-wal', '-shm'].map((suffix) => path + suffix));
  return sh`$root stop; $root rm -f ${files}; $root setprop sys.boot_completed 0; $root start`;
}

/** Each type of account that the user in front has, with the app behind it. Null if that cannot be told. */
async function listAccounts({ adb, user }: ConnectedPhone): Promise<{ type: string; app?: string }[] | null> {
  const [dump] = await adb.ask([sh`dumpsys account`]);
  const text = dump.text.split(/^(?=User UserInfo\{)/m).find((it) => it.startsWith(`User UserInfo{${user}:`)) ?? '';
  const count = text.match(/^\s*Accounts: (\d+)/m)?.[1];
  const types = new Set(text.match(/(?<=^\s*Account \{.*, type=)[^\s,{}]+(?=\}$)/gm));
  if (count === undefined || (count !== '0' && types.size === 0)) return null;
  const authenticators = text.matchAll(/AuthenticatorDescription \{type=(\S+)\}, ComponentInfo\{([\w.]+)\//g);
  const apps = new Map([...authenticators].map(([, type, app]) => [type, app]));
  return [...types].map((type) => ({ type, app: apps.get(type) }));
}

/** Says, without changing anything, which accounts would outlast a cleaning that uninstalls these apps. */
export async function lastingAccounts(phone: ConnectedPhone, uninstalled: string[]): Promise<string[]> {
  const accounts = await listAccounts(phone);
  if (!accounts) return [NOT_LISTED];
  const lasting = accounts.filter(({ app }) => !app || !uninstalled.includes(app));
  return lasting.length === 0 || (await hasRoot(phone)) ? [] : [mustBeRemoved(lasting.map(({ type }) => type))];
}

/**
 * Says what is left. Only root can remove the account of an app that stays, and that takes a restart of Android:
 * this then fails with `device_offline`, and the cleaning that follows looks again.
 */
export async function removeAccounts(phone: ConnectedPhone): Promise<string[]> {
  const { adb, state, user } = phone;
  let accounts = await listAccounts(phone);
  // An account goes a moment after its app.
  for (let poll = 1; poll < POLLS && accounts?.length; poll++) {
    await adb.ask([sh`sleep 1`]);
    accounts = await listAccounts(phone);
  }
  const { accountsPurged } = await state.read();
  if (accountsPurged) await state.update({ accountsPurged: false });
  if (!accounts) return [NOT_LISTED];
  if (accounts.length === 0) return [];
  if (accountsPurged || !(await hasRoot(phone))) return [mustBeRemoved(accounts.map(({ type }) => type))];
  await state.update({ accountsPurged: true });
  await adb.ask([sh`${FIND_ROOT} && { ${purge(user)}; }`], RESTART_TIMEOUT_MS);
  throw offline('it is restarting to forget its accounts');
}
