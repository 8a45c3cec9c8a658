import { recordAuthorityEvent } from './authority.js';
import { endLockedSession, endSessions, type SessionKey } from './end-sessions.js';
import { endTokens } from './end-tokens.js';
import { lockFabric, lockTree } from './locks.js';
import type { Store } from './store.js';

/** The operator's brakes: kill, halt and pause. */

export function killSession(
  { db, keyring }: Store,
  actor: string,
  session: SessionKey & { token_id: string; owner: string },
  { revoke = false } = {},
) {
  return db.transaction(async (tx) => {
    lockTree(tx, session.root_id);
    const killed = await endLockedSession(tx, session.id, 'operator');
    const revoked = revoke
      ? await endTokens(tx, session.root_id, [session.token_id], 'revoked')
      : { tokens_revoked: 0, sessions_ended: 0 };
    const counts = { ...revoked, sessions_ended: killed + revoked.sessions_ended };
    if (counts.sessions_ended + counts.tokens_revoked > 0) {
      const detail = { ...counts, token_id: session.token_id };
      await recordAuthorityEvent(tx, keyring, {
        actor,
        action: 'kill',
        target: session.id,
        owner: session.owner,
        detail,
      });
    }
    return counts;
  });
}

export function haltFabric({ db, keyring }: Store, actor: string, { pause = false } = {}) {
  return db.transaction(async (tx) => {
    lockFabric(tx);
    const [sessions_ended, { paused }] = await Promise.all([
      endSessions(tx, 'global_halt', 'true', []),
      tx.one<{ paused: boolean }>('UPDATE fabric SET paused = paused OR $1 RETURNING paused', [pause]),
    ]);
    const detail = { sessions_ended, paused };
    await recordAuthorityEvent(tx, keyring, { actor, action: 'halt', detail });
    return detail;
  });
}

export function setPaused({ db, keyring }: Store, actor: string, paused: boolean): Promise<void> {
  return db.transaction(async (tx) => {
    lockFabric(tx);
    tx.send('UPDATE fabric SET paused = $1', [paused]);
    await recordAuthorityEvent(tx, keyring, { actor, action: paused ? 'pause' : 'resume' });
  });
}
