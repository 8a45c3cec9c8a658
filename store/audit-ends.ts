import { type AuditEntry, auditFields } from './audit.js';
import { newHead, rowMac } from './chain.js';
import type { Store } from './store.js';

/**
 * The last row of a session's trail records how it ended, so that a later change to that can be found. It is written
 * just after the end rather than with it: a step may still have to be settled, and a halt should not wait to sign rows.
 */

const BATCH_ROWS = 200;

export interface SessionEnding {
  end_reason: string | null;
  ended_at: Date | null;
  ended_by: string | null;
  ended_as: string | null;
  end_note: string | null;
}

/** This row settles the lease, which is seq 0, as a step's second row settles its first. */
export function endEntry({ end_reason, ended_at, ended_by, ended_as, end_note }: SessionEnding): AuditEntry {
  return {
    seq: 0,
    settles: true,
    type: 'end',
    target: end_reason,
    cost: 0,
    outcome: 'ok',
    detail: JSON.stringify({ ended_by, ended_as, end_note }),
    request_id: null,
    at: ended_at ?? new Date(0),
  };
}

const AWAITING = `
  SELECT id, audit_head, end_reason, ended_at, ended_by, ended_as, end_note FROM sessions
  WHERE end_reason IS NOT NULL AND NOT end_audited AND open_step IS NULL
  ORDER BY number DESC LIMIT ${BATCH_ROWS} FOR NO KEY UPDATE SKIP LOCKED`;

// A trail that has its last row already keeps it, and its head: clearing the flag must not get a changed end signed.
const APPEND = `
  WITH ends AS (
    SELECT * FROM unnest($1::uuid[], $2::text[], $3::text[], $4::timestamptz[], $5::bytea[], $6::bytea[])
      AS given (id, target, detail, at, mac, head)
  ), added AS (
    INSERT INTO audit (session_id, seq, settles, type, target, cost, outcome, detail, at, mac)
    SELECT id, 0, true, 'end', target, 0, 'ok', detail, at, mac FROM ends ON CONFLICT DO NOTHING RETURNING session_id
  )
  UPDATE sessions s SET end_audited = true,
    audit_head = CASE WHEN s.id IN (SELECT session_id FROM added) THEN ends.head ELSE audit_head END
  FROM ends WHERE s.id = ends.id AND s.id = ANY ($1)`;

/** Closes the trails of a batch of ended sessions, the newest first. Returns whether more may be waiting. */
export function auditEndedSessions({ db, keyring }: Store): Promise<boolean> {
  return db.transaction(async (tx) => {
    const sessions = await tx.query<SessionEnding & { id: string; audit_head: Buffer }>(AWAITING);
    const rows = sessions.map((session) => {
      const entry = endEntry(session);
      const mac = rowMac(keyring, session.audit_head, auditFields(session.id, entry));
      return { ...entry, id: session.id, mac, head: newHead(keyring, 'steps', mac) };
    });
    const columns = (['id', 'target', 'detail', 'at', 'mac', 'head'] as const).map((name) =>
      rows.map((it) => it[name]),
    );
    if (rows.length > 0) tx.send(APPEND, columns);
    return rows.length === BATCH_ROWS;
  });
}
