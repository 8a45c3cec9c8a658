import type { Queryable } from './database.js';

/** Deletes short-lived data. Tokens, sessions, events and the audit trail are kept for good. */

const MAX_ROUNDS = 50;
const MAX_OWNER_BYTES = 256 * 1024 * 1024;

/** Each statement deletes at most $1 rows, so that none runs for long. */
const EXPIRED = [
  {
    rowsAtOnce: 2000,
    sql: `DELETE FROM commands WHERE id IN (
      SELECT id FROM commands WHERE purge_at < now() AND wanted_until < now() - interval '1 minute'
        -- A session's deadline can move, and a key must last as long as a retry could still act.
        AND (idempotency_key IS NULL OR (SELECT expires_at + interval '10 minutes' FROM sessions WHERE id = session_id) < now())
        AND (finished OR NOT EXISTS (SELECT FROM sessions WHERE id = session_id AND open_step IS NOT NULL))
      LIMIT $1) RETURNING 1`,
  },
  {
    rowsAtOnce: 2000,
    sql: `DELETE FROM looks WHERE session_id IN (
      SELECT id FROM looks JOIN sessions ON id = session_id WHERE purge_at < now() AND end_reason IS NOT NULL LIMIT $1) RETURNING 1`,
  },
  {
    rowsAtOnce: 500,
    sql: `DELETE FROM step_screens WHERE (session_id, seq) IN (
      SELECT session_id, seq FROM step_screens WHERE purge_at < now() LIMIT $1) RETURNING 1`,
  },
  {
    rowsAtOnce: 500,
    sql: `UPDATE owner_requests SET summary = NULL, screen = NULL, picture = NULL, reply = NULL, purge_at = NULL
      WHERE id IN (SELECT id FROM owner_requests WHERE purge_at < now() LIMIT $1) RETURNING 1`,
  },
  {
    rowsAtOnce: 2000,
    sql: `DELETE FROM mcp_connections WHERE (token_id, id) IN (
      SELECT token_id, id FROM mcp_connections WHERE seen_at < now() - interval '30 days' LIMIT $1) RETURNING 1`,
  },
  {
    rowsAtOnce: 1,
    sql: 'DELETE FROM uploads WHERE id IN (SELECT id FROM uploads WHERE purge_at < now() LIMIT $1) RETURNING 1',
  },
  {
    rowsAtOnce: 2000,
    sql: `DELETE FROM workers WHERE id IN (
      SELECT id FROM workers WHERE seen_at < now() - interval '2 days' LIMIT $1) RETURNING 1`,
  },
];

// Each of these drops an owner's oldest beyond $2 bytes. While the whole table is smaller than that, it reads no row.

// The key stays, so the call still never runs twice. An answer is left for a minute, for its caller to collect.
const DROP_OLD_ANSWERS = `
  UPDATE commands SET outcomes = NULL WHERE id IN (
    SELECT id FROM (
      SELECT c.id, c.wanted_until,
        sum(octet_length(c.outcomes)) OVER (PARTITION BY s.owner ORDER BY c.wanted_until DESC) AS bytes
      FROM commands c JOIN sessions s ON s.id = c.session_id
      WHERE c.finished AND c.outcomes IS NOT NULL AND (SELECT pg_table_size('commands')) > $2
    ) answers
    WHERE bytes > $2 AND wanted_until < now() - interval '1 minute' LIMIT $1) RETURNING 1`;

const DROP_OLD_SCREENS = `
  DELETE FROM looks WHERE session_id IN (
    SELECT id FROM (
      SELECT s.id, sum(coalesce(octet_length(refs), 0) + coalesce(octet_length(screen), 0) + coalesce(octet_length(l.typed), 0))
        OVER (PARTITION BY s.owner ORDER BY s.number DESC) AS bytes
      FROM looks l JOIN sessions s ON s.id = l.session_id
      WHERE s.end_reason IS NOT NULL AND s.open_step IS NULL AND (SELECT pg_table_size('looks')) > $2
    ) screens
    WHERE bytes > $2 LIMIT $1) RETURNING 1`;

// Asking is free. What an owner has decided on stays, so that an agent cannot push that out.
const DROP_OLD_UNDECIDED_REQUESTS = `
  UPDATE owner_requests SET summary = NULL, purge_at = NULL WHERE id IN (
    SELECT id FROM (
      SELECT id, sum(octet_length(summary)) OVER (PARTITION BY owner ORDER BY number DESC) AS bytes
      FROM owner_requests
      WHERE status = 'expired' AND decided_by IS NULL AND summary IS NOT NULL AND (SELECT pg_table_size('owner_requests')) > $2
    ) requests
    WHERE bytes > $2 LIMIT $1) RETURNING 1`;

const DROP_OLD_RECORDINGS = `
  DELETE FROM step_screens WHERE (session_id, seq) IN (
    SELECT session_id, seq FROM (
      SELECT session_id, seq,
        sum(coalesce(octet_length(content), 0) + coalesce(octet_length(picture), 0) + coalesce(octet_length(crash_log), 0))
          OVER (PARTITION BY owner ORDER BY purge_at DESC) AS bytes
      FROM step_screens WHERE (SELECT pg_table_size('step_screens')) > $2
    ) recordings
    WHERE bytes > $2 LIMIT $1) RETURNING 1`;
const RECORDING_SHARE = 16;

async function inRounds(db: Queryable, sql: string, rowsAtOnce: number, ...values: unknown[]): Promise<void> {
  for (let round = 0; round < MAX_ROUNDS; round++) {
    if ((await db.query(sql, [rowsAtOnce, ...values])).length < rowsAtOnce) return;
  }
}

/**
 * Deletes what is past its time, and then what takes an owner's stored answers, last screens or undecided requests past
 * `ownerBytes`. Recordings may take 16 times that.
 */
export async function purgeExpired(db: Queryable, ownerBytes = MAX_OWNER_BYTES): Promise<void> {
  for (const { sql, rowsAtOnce } of EXPIRED) await inRounds(db, sql, rowsAtOnce);
  for (const sql of [DROP_OLD_ANSWERS, DROP_OLD_SCREENS, DROP_OLD_UNDECIDED_REQUESTS])
    await inRounds(db, sql, 2000, ownerBytes);
  await inRounds(db, DROP_OLD_RECORDINGS, 500, ownerBytes * RECORDING_SHARE);
}
