import { endReasonOf } from '../core/admission.js';
import { unavailable } from '../core/errors.js';
import { sessionEnded } from '../core/lifecycle.js';
import { recordAuthorityEvent } from './authority.js';
import type { Transaction } from './database.js';
import type { SessionKey } from './end-sessions.js';
import { lockTree } from './locks.js';
import { readCurrentRequest, recordVerdict, withdrawRequest } from './owner-requests.js';
import { setTtlState } from './session-clock.js';
import { readSessionState, type SessionState } from './session-state.js';
import type { Store } from './store.js';

/** The owner taking a session's phone from its agent, and handing it back. Both are safe to repeat. */

const HANDED_BACK = 'Your owner has handed the phone back. Look at the screen.';

async function lockLiveSession(tx: Transaction, { id, root_id }: SessionKey): Promise<SessionState> {
  lockTree(tx, root_id);
  const session = (await readSessionState(tx, id)) as SessionState;
  const ended = endReasonOf(session);
  if (ended) throw sessionEnded(ended);
  return session;
}

export function beginTakeover({ db, keyring }: Store, key: SessionKey): Promise<void> {
  return db.transaction(async (tx) => {
    const { id, owner, seq, request_id, taken_over } = await lockLiveSession(tx, key);
    if (taken_over) return;
    if (seq === 0) throw unavailable('The session is still starting.');
    // None of the agent's calls may go on, even once the phone has been handed back.
    tx.send('UPDATE commands SET stopped = true WHERE session_id = $1 AND NOT finished', [id]);
    if ((await readCurrentRequest(tx, keyring, request_id))?.kind === 'approval') withdrawRequest(tx, id);
    await setTtlState(tx, id, 'takeover');
    await recordAuthorityEvent(tx, keyring, { actor: owner, action: 'takeover', target: id, owner });
  });
}

export function endTakeover({ db, keyring }: Store, key: SessionKey, note = HANDED_BACK): Promise<void> {
  return db.transaction(async (tx) => {
    const { id, owner, request_id, taken_over } = await lockLiveSession(tx, key);
    if (!taken_over) return;
    // The owner's calls that have not run yet go, and so do the refs of the last screen that the owner saw.
    tx.send('UPDATE commands SET stopped = true WHERE session_id = $1 AND NOT finished', [id]);
    tx.send('UPDATE looks SET refs = NULL WHERE session_id = $1', [id]);
    if (request_id) await recordVerdict(tx, keyring, request_id, { status: 'answered', actor: owner, reply: note });
    await setTtlState(tx, id, 'running', { endsTakeover: true });
    await recordAuthorityEvent(tx, keyring, { actor: owner, action: 'handback', target: id, owner });
  });
}
