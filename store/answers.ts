import { randomBytes } from 'node:crypto';
import type { Outcome } from '../core/plan.js';
import { outcomesContext } from './commands.js';
import { prepared } from './database.js';
import { Listener } from './listener.js';
import type { Store } from './store.js';

/**
 * A worker tells the API node that is waiting as soon as a command's last step has committed, so the caller does not
 * wait for Temporal to record the Update as well. This only saves time: the answer is in the command's row regardless.
 */

// PostgreSQL allows 8,000.
const MAX_NOTICE_BYTES = 7900;
const NOTIFY = prepared('SELECT pg_notify($1, $2)');

/** Sent apart from the step's commit, because commits that notify take turns across the whole database. */
export function announceAnswer({ db, keyring }: Store, channel: string, id: string, outcomes: Outcome[]): void {
  const notice = `${id} ${keyring.encrypt(outcomes, outcomesContext(id)).toString('base64')}`;
  db.query(NOTIFY, [channel, notice.length <= MAX_NOTICE_BYTES ? notice : id]).catch(() => {});
}

export const newAnswerChannel = () => `answers_${randomBytes(8).toString('hex')}`;

/** `read` gives the outcomes, or undefined when they have to be read from the row. */
export function listenForAnswers(
  { db, keyring }: Store,
  channel: string,
  onAnswer: (id: string, read: () => Outcome[] | undefined) => void,
): Promise<Listener> {
  return Listener.start(db.url, {
    channel,
    onNotice(notice) {
      const [id = '', sealed] = notice?.split(' ') ?? [];
      onAnswer(id, () => {
        try {
          return sealed ? keyring.decrypt(Buffer.from(sealed, 'base64'), outcomesContext(id)) : undefined;
        } catch {
          return undefined;
        }
      });
    },
  });
}
