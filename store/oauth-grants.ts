import type { Queryable } from './database.js';

/** Makes each OAuth code and refresh token good for one use. Neither is stored: each carries its generation. */

export async function addOAuthGrant(db: Queryable, tokenId: string): Promise<void> {
  await db.query('INSERT INTO oauth_grants (token_id) VALUES ($1)', [tokenId]);
}

/**
 * Moves the grant on from this generation, and returns false if it was used before. A refresh token may come again for
 * 30 seconds, because a client's parallel calls each refresh, and an answer can be lost.
 */
export async function redeemGeneration(db: Queryable, tokenId: string, generation: number): Promise<boolean> {
  const redeemed = await db.query(
    `UPDATE oauth_grants SET generation = $2 + 1, redeemed_at = CASE WHEN generation = $2 THEN now() ELSE redeemed_at END
     WHERE token_id = $1
       AND (generation = $2 OR ($2 > 0 AND generation = $2 + 1 AND redeemed_at > now() - interval '30 seconds'))
     RETURNING 1`,
    [tokenId, generation],
  );
  return redeemed.length > 0;
}
