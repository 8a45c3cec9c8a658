import type { Queryable } from './database.js';

const EXPIRED = [
  {
    table: 'commands',
    when: `purge_at < now() AND wanted_until < now() - interval '1 minute' AND (finished OR NOT EXISTS (
    SELECT FROM sessions WHERE id = session_id AND open_step IS NOT NULL))`,
    rowsAtOnce: 2000,
  },
  { table: 'looks', when: 'purge_at < now()', rowsAtOnce: 2000 },
  { table: 'uploads', when: 'purge_at < now()', rowsAtOnce: 1 },
  { table: 'workers', when: `seen_at < now() - interval '2 days'`, rowsAtOnce: 2000 },
];
const MAX_ROUNDS = 50;

/** Deletes short-lived data that is past its time. Tokens, sessions, events and the audit trail are kept. */
export async function purgeExpired(db: Queryable): Promise<void> {
  for (const { table, when, rowsAtOnce } of EXPIRED) {
    const sql = `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(SELECT ctid FROM ${table} WHERE ${when} LIMIT ${rowsAtOnce})) RETURNING 1`;
    for (let round = 0; round < MAX_ROUNDS; round++) if ((await db.query(sql)).length < rowsAtOnce) break;
  }
}
