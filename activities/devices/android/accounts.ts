import { type Link, offline } from './link.js';
import type { Notes } from './notes.js';
import { FIND_ROOT } from './root.js';
import { sh } from './script.js';

const POLLS = 6;
const RESTART_TIMEOUT_MS = 60_000;
const DATABASES = ['/data/system_ce/0/accounts_ce.db', '/data/system_de/0/accounts_de.db'].flatMap((path) =>
  ['', '-journal', '-wal', '-shm'].map((suffix) => path + suffix),
);
// Android keeps accounts in memory, so it is stopped while their databases go.
const PURGE = sh`$root stop; $root rm -f ${DATABASES}; $root setprop sys.boot_completed 0; $root start`;

/** The types of the accounts that are left, or null if that cannot be told. One goes a moment after its app. */
async function accountsLeft(link: Link): Promise<string[] | null> {
  for (let poll = 1; ; poll++) {
    const [, { text }] = await link.ask([poll > 1 ? sh`sleep 1` : sh`:`, sh`dumpsys account`]);
    const counts = [...text.matchAll(/^\s*Accounts: (\d+)/gm)].map(([, count]) => Number(count));
    if (counts.length === 0) return null;
    if (counts.every((count) => count === 0)) return [];
    const types = [...text.matchAll(/^\s*Account \{.*, type=([\w.]+)\}$/gm)].map(([, type = '']) => type);
    if (poll === POLLS) return types.length > 0 ? [...new Set(types)] : null;
  }
}

/**
 * Says what is left. Only root can remove the account of an app that stays, and that takes a restart of Android:
 * this then fails with `device_offline`, and the cleaning that follows looks again.
 */
export async function removeAccounts(link: Link, notes: Notes): Promise<string[]> {
  const types = await accountsLeft(link);
  const { accountsPurged } = await notes.read();
  if (accountsPurged) await notes.update({ accountsPurged: false });
  if (!types) return ['its accounts could not be listed'];
  if (types.length === 0) return [];
  if (accountsPurged || (await link.ask([FIND_ROOT]))[0].status !== 0) {
    return [`an account (${types.join(', ')}) must be removed in Settings`];
  }
  await notes.update({ accountsPurged: true });
  await link.ask([sh`${FIND_ROOT} && { ${PURGE}; }`], RESTART_TIMEOUT_MS);
  throw offline('it is restarting to forget its accounts');
}
