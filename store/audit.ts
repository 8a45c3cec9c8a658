import type { TraceFilter } from '../core/api/requests.js';
import type { AuditRow } from '../core/api/resources.js';
import type { Queryable } from './database.js';
import { Conditions, type Paged, readPage } from './paging.js';

/** A row as stored. A step that runs has two: `pending` when admitted, and then one that `settles` it. */
export interface AuditEntry extends Omit<AuditRow, 'at' | 'actor'> {
  actor?: string | null;
  settles: boolean;
  at: Date;
}

export function auditFields(sessionId: string, entry: AuditEntry): unknown[] {
  const { seq, settles, type, target, cost, outcome, detail, request_id, at, actor } = entry;
  return [
    sessionId,
    seq,
    settles,
    type,
    target,
    cost,
    outcome,
    detail,
    request_id,
    at.getTime(),
    ...(actor ? [actor] : []),
  ];
}

export interface Lessee {
  number: number;
  token_id: string;
  owner: string;
  agent: string;
  device_id: string;
  started_at: Date;
}

/** Seq 0 ties a trail to who held which phone, and to the session before it. */
export function leaseEntry({ number, token_id, owner, agent, device_id, started_at }: Lessee): AuditEntry {
  const detail = JSON.stringify({ number, token_id, owner, agent });
  return {
    seq: 0,
    settles: false,
    type: 'lease',
    target: device_id,
    cost: 0,
    outcome: 'ok',
    detail,
    request_id: null,
    at: started_at,
  };
}

/** Steps `a` as readers see them: each one's two rows as one. */
export const STEPS = `
  SELECT a.seq, a.type, a.target, a.cost, coalesce(settled.outcome, a.outcome) AS outcome,
    nullif(concat_ws('; ', settled.detail, a.detail), '') AS detail,
    to_char(a.at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') AS at, a.request_id, a.actor
  FROM (SELECT * FROM audit WHERE NOT settles AND seq > 0) a
  LEFT JOIN audit settled ON (settled.session_id, settled.seq, settled.settles) = (a.session_id, a.seq, true)`;

export async function readTrace(db: Queryable, sessionId: string, page: TraceFilter): Promise<Paged<AuditRow>> {
  const where = new Conditions().add('a.session_id = ?', sessionId);
  if (page.denied) where.add(`a.seq IN (SELECT seq FROM audit WHERE session_id = ? AND outcome = 'denied')`, sessionId);
  const sql = `
    SELECT *, octet_length(concat(target, detail)) AS row_bytes FROM (${STEPS} ${where.paged('a.seq', 'ASC', page)}) steps`;
  return readPage(db, { sql, values: where.values, key: 'seq', order: 'ASC' }, page, (row: AuditRow) => row);
}
