import { checkDailyStorage } from '../core/mint-policy.js';
import { prepared, type Transaction } from './database.js';

const GROW_DAY = prepared(
  'grow_token_storage',
  `INSERT INTO token_storage AS stored (owner, by_agents, day, bytes) VALUES ($1, $2, (now() AT TIME ZONE 'UTC')::date, $3)
   ON CONFLICT (owner, by_agents) DO UPDATE
     SET day = excluded.day, bytes = excluded.bytes + CASE WHEN stored.day = excluded.day THEN stored.bytes ELSE 0 END
   RETURNING bytes`,
);

/** Counts permanent rows that no budget pays for. It throws past the day's allowance, which rolls the transaction back. */
export async function countDailyStorage(
  tx: Transaction,
  { owner, byAgents }: { owner: string; byAgents: boolean },
  bytes: number,
): Promise<void> {
  checkDailyStorage((await tx.one<{ bytes: number }>(GROW_DAY, [owner, byAgents, bytes])).bytes);
}
