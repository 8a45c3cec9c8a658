import { prepared, type Queryable } from './database.js';

/** Returns false if the session has no unfinished call under this key. */
export async function cancelCommand(db: Queryable, sessionId: string, key: string): Promise<boolean> {
  const cancelled = await db.query(
    'UPDATE commands SET cancelled = true WHERE key_scope = $1 AND idempotency_key = $2 AND NOT finished RETURNING 1',
    [sessionId, key],
  );
  return cancelled.length > 0;
}

const IS_CANCELLED = prepared('command_is_cancelled', 'SELECT FROM commands WHERE id = $1 AND cancelled');

export async function isCancelled(db: Queryable, commandId: string): Promise<boolean> {
  return (await db.query(IS_CANCELLED, [commandId])).length > 0;
}
