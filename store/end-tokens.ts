import { recordAuthorityEvent } from './authority.js';
import type { Transaction } from './database.js';
import { endSessions } from './end-sessions.js';
import { lockTree } from './locks.js';
import type { Store } from './store.js';

/** Revoking and exhausting tokens, with their descendants and their sessions. */

/** Marks these tokens and all their descendants, and ends their sessions. The caller holds the tree's lock. */
export async function endTokens(tx: Transaction, rootId: string, ids: string[], status: 'revoked' | 'exhausted') {
  const [tokens, sessions_ended] = await Promise.all([
    tx.one<{ count: number }>(
      `WITH marked AS (
         UPDATE balances b SET terminal_status = $2 FROM tokens t
         WHERE t.path && $1::uuid[] AND b.token_id = t.id AND (b.terminal_status IS NULL OR ($2 = 'revoked' AND b.terminal_status <> $2))
         RETURNING 1
       ) SELECT count(*) FROM marked`,
      [ids, status],
    ),
    endSessions(
      tx,
      `token_${status}`,
      's.root_id = $2 AND (SELECT path FROM tokens WHERE id = s.token_id) && $3::uuid[]',
      [rootId, ids],
    ),
  ]);
  return { tokens_revoked: tokens.count, sessions_ended };
}

/** Exhausts the tokens on `path` that have no use left, or less than `needed` budget. */
export async function exhaustTokens(tx: Transaction, rootId: string, path: string[], needed: number): Promise<void> {
  const spent = await tx.query<{ token_id: string }>(
    'SELECT token_id FROM balances WHERE token_id = ANY ($1) AND (budget_remaining < $2 OR uses_remaining = 0)',
    [path, needed],
  );
  await endTokens(
    tx,
    rootId,
    spent.map((row) => row.token_id),
    'exhausted',
  );
}

export function revokeToken(
  { db, keyring }: Store,
  actor: string,
  token: { id: string; root_id: string; issuer: string },
) {
  return db.transaction(async (tx) => {
    lockTree(tx, token.root_id);
    const detail = await endTokens(tx, token.root_id, [token.id], 'revoked');
    if (detail.tokens_revoked > 0) {
      await recordAuthorityEvent(tx, keyring, {
        actor,
        action: 'revoke',
        target: token.id,
        owner: token.issuer,
        detail,
      });
    }
    return detail;
  });
}
