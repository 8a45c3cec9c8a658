import { type ConnectedPhone, forUser } from './connected-phone.js';
import { complaintIn } from './packages.js';
import { FIND_ROOT } from './root.js';
import { sh } from './script.js';

/** Android's shared stores of messages, contacts and events. */

const TIMEOUT_MS = 120_000;
const MESSAGES = ['content://sms', 'content://mms'];
const STORES = [...MESSAGES, 'content://com.android.contacts/raw_contacts', 'content://com.android.calendar/events'];
const USE_ANY_ROOT = sh`{ ${FIND_ROOT}; } || root=`;

/**
 * The telephony store runs in the phone process, which `pm clear` does not stop, and which goes on serving the files
 * that were deleted under it. So the messages are deleted through the store first, while it can still write.
 */
export async function deleteMessages(phone: ConnectedPhone): Promise<void> {
  const user = forUser(phone);
  const mayWrite = (mode: string) => sh`appops set ${user} com.android.shell WRITE_SMS ${mode}`;
  const deletions = MESSAGES.map((uri) => sh`$root content delete ${user} --uri ${uri}`);
  const scripts = [USE_ANY_ROOT, mayWrite('allow'), ...deletions, mayWrite('ignore')];
  await phone.adb.askSlow(scripts, TIMEOUT_MS, 'Deleting the messages');
}

/** Asks each store for its rows' ids. `content` exits 0 whatever happens. A phone may lack a store. */
export async function inspectStores(phone: ConnectedPhone): Promise<{ filled: string[]; unreadable: string[] }> {
  const queries = STORES.map((uri) => sh`$root content query ${forUser(phone)} --uri ${uri} --projection _id`);
  const [, ...answers] = await phone.adb.askSlow([USE_ANY_ROOT, ...queries], TIMEOUT_MS, 'Checking the stores');
  const [filled, unreadable]: [string[], string[]] = [[], []];
  for (const [index, { text }] of answers.entries()) {
    if (/^Row: /m.test(text)) filled.push(`${STORES[index]} still has rows: restart the phone`);
    else if (!/No result found|Could not find provider/.test(text)) {
      unreadable.push(`${STORES[index]} cannot be checked (${complaintIn(text)})`);
    }
  }
  return { filled, unreadable };
}
