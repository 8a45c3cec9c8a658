import { recordAuthorityEvent } from './authority.js';
import type { Transaction } from './database.js';
import { asStopper, endSessionsUnder, type Stopper, stopDetail } from './end-sessions.js';
import { lockTree } from './locks.js';
import type { Store } from './store.js';

/**
 * Revoking and exhausting tokens, with their descendants and their sessions. Neither touches a descendant's row, so the
 * locks are held as briefly for a tree of 100,000 tokens as for one, and an agent cannot use its tree to delay a halt.
 */

const REVOKE = `
  WITH target AS (
    SELECT t.path, b.unrevoked_tokens AS count FROM tokens t JOIN balances b ON b.token_id = t.id
    WHERE t.id = $1 AND NOT EXISTS (SELECT FROM balances WHERE token_id = ANY (t.path) AND terminal_status = 'revoked')
  ), marked AS (
    UPDATE balances b SET unrevoked_tokens = unrevoked_tokens - target.count,
      terminal_status = CASE WHEN b.token_id = $1 THEN 'revoked' ELSE terminal_status END
    FROM target WHERE b.token_id = ANY (target.path)
  )
  SELECT coalesce((SELECT count FROM target), 0) AS count`;

/** The caller holds the tree's lock. */
export async function revokeLockedToken(tx: Transaction, token: { id: string; root_id: string }, by?: Stopper) {
  const [{ count }, sessions_ended] = await Promise.all([
    tx.one<{ count: number }>(REVOKE, [token.id]),
    endSessionsUnder(tx, token.root_id, [token.id], 'token_revoked', by),
  ]);
  return { tokens_revoked: count, sessions_ended };
}

/** Exhausts the tokens on `path` that have no use left, or less than `needed` budget. The caller holds the tree's lock. */
export async function exhaustTokens(tx: Transaction, rootId: string, path: string[], needed: number): Promise<void> {
  const spent = await tx.query<{ token_id: string }>(
    `UPDATE balances SET terminal_status = coalesce(terminal_status, 'exhausted')
     WHERE token_id = ANY ($1) AND (budget_remaining < $2 OR uses_remaining = 0) RETURNING token_id`,
    [path, needed],
  );
  const ids = spent.map((row) => row.token_id);
  await endSessionsUnder(tx, rootId, ids, 'token_exhausted');
}

export function revokeToken(
  { db, keyring }: Store,
  stopper: Stopper | string,
  token: { id: string; root_id: string; issuer: string },
) {
  const by = asStopper(stopper);
  return db.transaction(async (tx) => {
    lockTree(tx, token.root_id);
    const counts = await revokeLockedToken(tx, token, by);
    if (counts.tokens_revoked > 0) {
      const event = { actor: by.actor, action: 'revoke', target: token.id, owner: token.issuer };
      // Attenuating and revoking are free, so an agent's reason is kept only when it ended a session, which is not.
      const note = by.role === 'agent' && counts.sessions_ended === 0 ? undefined : by.note;
      await recordAuthorityEvent(tx, keyring, { ...event, detail: { ...counts, ...stopDetail({ ...by, note }) } });
    }
    return counts;
  });
}
