import { recordAuthorityEvent } from './authority.js';
import {
  asStopper,
  endEverySession,
  endLockedSession,
  type SessionKey,
  type Stopper,
  stopDetail,
} from './end-sessions.js';
import { revokeLockedToken } from './end-tokens.js';
import { lockFabric, lockTree } from './locks.js';
import type { Store } from './store.js';

/** The operator's brakes: kill, halt and pause. */

export function killSession(
  { db, keyring }: Store,
  stopper: Stopper | string,
  session: SessionKey & { token_id: string; owner: string },
  { revoke = false } = {},
) {
  const by = asStopper(stopper);
  return db.transaction(async (tx) => {
    lockTree(tx, session.root_id);
    const killed = await endLockedSession(tx, session.id, 'operator', by);
    const revoked = revoke
      ? await revokeLockedToken(tx, { id: session.token_id, root_id: session.root_id }, by)
      : { tokens_revoked: 0, sessions_ended: 0 };
    const counts = { ...revoked, sessions_ended: killed + revoked.sessions_ended };
    if (counts.sessions_ended + counts.tokens_revoked > 0) {
      const detail = { ...counts, token_id: session.token_id, ...stopDetail(by) };
      await recordAuthorityEvent(tx, keyring, {
        actor: by.actor,
        action: 'kill',
        target: session.id,
        owner: session.owner,
        detail,
      });
    }
    return counts;
  });
}

export function haltFabric({ db, keyring }: Store, stopper: Stopper | string, { pause = false } = {}) {
  const by = asStopper(stopper);
  return db.transaction(async (tx) => {
    lockFabric(tx);
    const [sessions_ended, { paused }] = await Promise.all([
      endEverySession(tx, by),
      tx.one<{ paused: boolean }>('UPDATE fabric SET paused = paused OR $1 RETURNING paused', [pause]),
    ]);
    const detail = { sessions_ended, paused, ...stopDetail(by) };
    await recordAuthorityEvent(tx, keyring, { actor: by.actor, action: 'halt', detail });
    return { sessions_ended, paused };
  });
}

export function setPaused({ db, keyring }: Store, actor: string, paused: boolean): Promise<void> {
  return db.transaction(async (tx) => {
    lockFabric(tx);
    tx.send('UPDATE fabric SET paused = $1', [paused]);
    await recordAuthorityEvent(tx, keyring, { actor, action: paused ? 'pause' : 'resume' });
  });
}
