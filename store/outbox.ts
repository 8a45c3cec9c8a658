import type { EndReason } from '../core/lifecycle.js';
import type { Queryable } from './database.js';

/** The outbox: ended sessions whose workflows have not been told. */
export function sessionsToTell(db: Queryable, limit: number) {
  return db.query<{ id: string; end_reason: EndReason }>(
    'SELECT id, end_reason FROM sessions WHERE end_reason IS NOT NULL AND NOT workflow_told ORDER BY number LIMIT $1',
    [limit],
  );
}

export async function markTold(db: Queryable, ids: string[]): Promise<void> {
  await db.query('UPDATE sessions SET workflow_told = true WHERE id = ANY ($1)', [ids]);
}
