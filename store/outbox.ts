import type { Queryable } from './database.js';

/** The outbox: what PostgreSQL has committed, and Temporal has yet to hear of. */

/** The ids of ended sessions whose workflows have not been told. */
export async function sessionsToTell(db: Queryable, limit: number): Promise<string[]> {
  const rows = await db.query<{ id: string }>(
    'SELECT id FROM sessions WHERE end_reason IS NOT NULL AND NOT workflow_told ORDER BY number LIMIT $1',
    [limit],
  );
  return rows.map((row) => row.id);
}

export async function markTold(db: Queryable, ids: string[]): Promise<void> {
  await db.query('UPDATE sessions SET workflow_told = true WHERE id = ANY ($1)', [ids]);
}

export async function markWebhooksStarted(db: Queryable, eventIds: string[]): Promise<void> {
  await db.query(
    'UPDATE events SET webhook_due = false, webhook_started_at = coalesce(webhook_started_at, now()) WHERE id = ANY ($1)',
    [eventIds],
  );
}

export async function markWebhookDone(db: Queryable, eventId: string): Promise<void> {
  await db.query('UPDATE events SET webhook_done = true WHERE id = $1', [eventId]);
}

/** Puts back the webhooks that are still within their week of retries, in case Temporal has lost their workflows. */
export async function requeueUndeliveredWebhooks(db: Queryable): Promise<void> {
  await db.query(
    `UPDATE events SET webhook_due = true WHERE NOT webhook_done AND webhook_started_at > now() - interval '7 days'`,
  );
}

/** What a session's workflow is started with. */
export function readWorkflowSubject(db: Queryable, sessionId: string) {
  return db.one<Record<'id' | 'host' | 'agent' | 'owner' | 'device', string> & { expiresAt: Date }>(
    'SELECT id, host, agent, owner, device_id AS device, expires_at AS "expiresAt" FROM sessions WHERE id = $1',
    [sessionId],
  );
}
