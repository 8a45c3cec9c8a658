import type { LifecycleEvent } from '../core/api/resources.js';
import { END_STATUS, type EndReason } from '../core/lifecycle.js';
import type { Queryable } from './database.js';

/** Lifecycle events. The database emits them itself, once each, in the commit that starts or ends a session or a request. */

type Row = Omit<LifecycleEvent, 'at' | 'status' | 'end_reason'> & {
  at: Date;
  end_reason: EndReason | null;
  request: object | null;
};

async function select(db: Queryable, rest: string, values: unknown[]): Promise<LifecycleEvent[]> {
  const rows = await db.query<Row>(
    `SELECT e.id::text, e.type, e.session_id, s.token_id, s.owner, s.agent, s.device_id,
       CASE e.type WHEN 'PhoneSessionStarted' THEN s.started_at WHEN 'PhoneSessionEnded' THEN s.ended_at
         WHEN 'PhoneRequestOpened' THEN r.created_at ELSE r.decided_at END AS at,
       CASE WHEN e.type = 'PhoneSessionEnded' THEN s.end_reason END AS end_reason,
       CASE WHEN r.id IS NOT NULL THEN json_build_object('request_id', r.id, 'request_kind', r.kind,
         'request_status', CASE WHEN e.type = 'PhoneRequestOpened' THEN 'pending' ELSE r.status END) END AS request
     FROM events e JOIN sessions s ON s.id = e.session_id LEFT JOIN owner_requests r ON r.id = e.request_id ${rest}`,
    values,
  );
  return rows.map(({ request, ...row }) => ({
    ...row,
    ...request,
    at: row.at.toISOString(),
    status: row.end_reason ? END_STATUS[row.end_reason] : 'active',
  }));
}

export function eventsAfter(db: Queryable, owner: string, afterId: string, limit: number) {
  return select(db, 'WHERE e.owner = $1 AND e.id > $2 ORDER BY e.id LIMIT $3', [owner, afterId, limit]);
}

export async function readEvent(db: Queryable, id: string): Promise<LifecycleEvent | undefined> {
  return (await select(db, 'WHERE e.id = $1', [id]))[0];
}

export async function latestEventId(db: Queryable, owner: string): Promise<string> {
  return (await db.one<{ id: string }>('SELECT coalesce(max(id), 0)::text AS id FROM events WHERE owner = $1', [owner]))
    .id;
}

export function dueWebhooks(db: Queryable, limit: number) {
  return select(db, 'WHERE e.webhook_due ORDER BY e.id LIMIT $1', [limit]);
}
