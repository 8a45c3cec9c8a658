import type { Hidden } from '../core/hidden-fields.js';
import type { Plan } from '../core/plan.js';
import type { StepRecord } from '../core/step-record.js';
import type { TypedText } from '../core/typed-text.js';
import { auditFields } from './audit.js';
import { newHead, rowMac } from './chain.js';
import { type Progress, planContext, resultsContext } from './commands.js';
import { prepared, type Queryable, type Transaction } from './database.js';
import type { Keyring } from './keyring.js';
import { hiddenContext, lookContext, type SessionState, typedContext } from './session-state.js';

/** What a worker writes about a step. */

// The command's row is locked before the session's, as it is in admission, so that two runs of it cannot deadlock.
const RECORD_STEP = prepared(
  'record_step',
  `WITH locked AS MATERIALIZED (SELECT FROM commands WHERE id = $2 FOR NO KEY UPDATE),
   session AS (
     UPDATE sessions SET audit_head = $4, seq = $5, actions_used = $6, denials = $7, free_errors = $8, next_ref = $9,
       open_step = $10, admitted_at = CASE WHEN $10::jsonb IS NULL THEN admitted_at ELSE clock_timestamp() END,
       suspect_workers = suspect_workers || $11::integer[]
     FROM locked WHERE id = $1 AND audit_head = $3 RETURNING id, expires_at, end_reason
   ), appended AS (
     INSERT INTO audit SELECT row.* FROM session, json_populate_recordset(NULL::audit, $12) row
   ), debited AS (
     -- Given the array itself, PostgreSQL would plan the statement again for each length.
     UPDATE balances SET budget_remaining = budget_remaining - $20, uses_remaining = uses_remaining - 1
     FROM session WHERE $20 > 0 AND token_id = ANY ((SELECT $21::uuid[])::uuid[])
   ), command AS (
     UPDATE commands c SET admitted = admitted OR NOT $17, finished = $13, outcomes = coalesce($14, outcomes),
       plan = CASE WHEN NOT $13 THEN coalesce($18, plan) END,
       idempotency_key = CASE WHEN NOT $19 THEN idempotency_key END
     FROM session WHERE c.id = $2
   ), look AS (
     INSERT INTO looks (session_id, refs, screen, purge_at)
     SELECT id, $15, $16, expires_at + interval '1 day' FROM session WHERE $15::bytea IS NOT NULL
     ON CONFLICT (session_id) DO UPDATE SET refs = excluded.refs, screen = coalesce(excluded.screen, looks.screen)
   )
   -- If the session ended in mid-step, its phone has been waiting for this before it can be cleaned.
   SELECT CASE WHEN NOT EXISTS (SELECT FROM session) THEN raise_version_conflict()
     WHEN (SELECT end_reason FROM session) IS NOT NULL THEN pg_notify('chores', '') END`,
);

export interface StepWrite extends Pick<StepRecord, 'rows' | 'look' | 'result'> {
  /** The session with its new counters, and with the head of its audit chain as it was read. */
  session: SessionState;
  command: Progress & { id: string; requestId: string; actor?: string };
  /** What to take from the budget of the session's token, and of each token above it. */
  debit?: number;
  /** The step is waiting for its owner, so the call can still be withdrawn as if it had never come. */
  held?: boolean;
  /** Present when the command's plan has changed. */
  plan?: Plan;
  at: Date;
  /** A worker whose step is being settled for it, and which might still act late. */
  suspectWorker?: number;
}

/**
 * The statement that appends audit rows and moves the budgets, the counters and the command with them, and the chain's
 * head after it. The statement fails with `VersionConflict` if someone else has appended since the session was read.
 */
export function recordStepStatement(keyring: Keyring, write: StepWrite) {
  const { session, command, look, at } = write;
  let head = session.audit_head;
  const rows = write.rows.map((row) => {
    const entry = { ...row, request_id: command.requestId, actor: command.actor ?? null, at };
    const mac = rowMac(keyring, head, auditFields(session.id, entry));
    head = newHead(keyring, 'steps', mac);
    return { ...entry, session_id: session.id, mac: `\\x${mac.toString('hex')}` };
  });
  // `unavailable` tells the caller to send the call again, and under the same key that must not repeat this answer.
  const [first] = command.results;
  const freeKey = first?.ok === false && first.error === 'unavailable';
  const values = [
    ...[session.id, command.id, session.audit_head, head],
    ...[session.seq, session.actions_used, session.denials, session.free_errors, session.next_ref, session.open_step],
    write.suspectWorker === undefined ? [] : [write.suspectWorker],
    JSON.stringify(rows),
    command.finished,
    write.result && keyring.encrypt(command.results, resultsContext(command.id)),
    look && keyring.encrypt(look.refs, lookContext(session.id)),
    // What an owner sees in a takeover is not kept.
    look && !command.actor ? keyring.encrypt(look.screen, lookContext(session.id)) : null,
    write.held ?? false,
    write.plan && keyring.encrypt(write.plan, planContext(command.id, session.id)),
    freeKey,
    ...[write.debit ?? 0, session.path],
  ];
  return { statement: RECORD_STEP, values, head };
}

const SAVE_TYPED = prepared(
  'save_typed_text',
  `INSERT INTO looks (session_id, typed, purge_at) VALUES ($1, $2, $3::timestamptz + interval '1 day')
   ON CONFLICT (session_id) DO UPDATE SET typed = excluded.typed`,
);

export function saveTypedText(tx: Transaction, keyring: Keyring, session: SessionState, typed: TypedText): void {
  tx.send(SAVE_TYPED, [session.id, keyring.encrypt(typed, typedContext(session.id)), session.expires_at]);
}

export function saveHiddenFields(tx: Transaction, keyring: Keyring, deviceId: string, hidden: Hidden): void {
  tx.send('UPDATE devices SET hidden = $2 WHERE id = $1', [deviceId, keyring.encrypt(hidden, hiddenContext(deviceId))]);
}

/** Ends a command with a last result that is not a step. With `freeKey`, the same idempotency key can be used afresh. */
export function closeCommand(
  tx: Transaction,
  keyring: Keyring,
  id: string,
  results: Progress['results'],
  freeKey: boolean,
): void {
  tx.send(
    `UPDATE commands SET finished = true, plan = NULL, outcomes = $2, idempotency_key = CASE WHEN NOT $3 THEN idempotency_key END,
       purge_at = CASE WHEN $3 THEN now() ELSE purge_at END WHERE id = $1`,
    [id, keyring.encrypt(results, resultsContext(id)), freeKey],
  );
}

export function deleteCommand(tx: Transaction, id: string): void {
  tx.send('DELETE FROM commands WHERE id = $1', [id]);
}

export function markCommandWaiting(tx: Transaction, id: string, until: Date): void {
  tx.send('UPDATE commands SET waits_until = $2 WHERE id = $1', [id, until]);
}

export function markShadowRecorded(tx: Transaction, sessionId: string): void {
  tx.send('UPDATE sessions SET shadow_recorded = true WHERE id = $1', [sessionId]);
}

export async function adoptOpenStep(db: Queryable, session: SessionState, worker: number): Promise<void> {
  const sql = 'UPDATE sessions SET open_step = $3 WHERE id = $1 AND audit_head = $2';
  await db.query(sql, [session.id, session.audit_head, { ...session.open_step, worker }]);
}
