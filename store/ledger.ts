import type { LastScreen } from '../core/api/resources.js';
import type { EndReason } from '../core/lifecycle.js';
import type { Outcome, Plan } from '../core/plan.js';
import type { RefTable } from '../core/screen/view.js';
import { type AuditEntry, auditFields } from './audit.js';
import { newHead, rowMac } from './chain.js';
import { outcomesContext, type Progress, planContext, progressOf } from './commands.js';
import { prepared, type Queryable, type Transaction } from './database.js';
import type { Keyring } from './keyring.js';
import type { Store } from './store.js';
import { AUTHORITY_COLUMNS, AUTHORITY_JOIN, type Authority } from './tokens.js';

/** A worker's side of a session: reading its lease, and appending to its books. */

export interface OpenStep {
  type: string;
  command_id: string;
  worker: number;
}

/** A session's counters. `audit_head` changes with each write, so it doubles as their version. */
export interface Books {
  id: string;
  audit_head: Buffer;
  seq: number;
  actions_used: number;
  denials: number;
  next_ref: number;
  typed: string[];
  open_step: OpenStep | null;
}

export interface Lease extends Books, Authority {
  token_id: string;
  root_id: string;
  owner: string;
  agent: string;
  device_id: string;
  epoch: number;
  admitted_at: Date | null;
  expires_at: Date;
  lapse_reason: EndReason;
  end_reason: EndReason | null;
  interrupted: boolean;
  shadow_recorded: boolean;
  /** The database's clock when this was read. */
  now: Date;
}

const LEASE_COLUMNS = `
  s.id, s.audit_head, s.seq, s.actions_used, s.denials, s.next_ref, s.typed, s.open_step, s.token_id, s.root_id, s.owner, s.agent,
  s.device_id, s.epoch, s.admitted_at, s.expires_at, s.lapse_reason, s.end_reason, s.interrupted, s.shadow_recorded,
  ${AUTHORITY_COLUMNS}, clock_timestamp() AS now`;
const LEASE_TABLES = `sessions s JOIN tokens t ON t.id = s.token_id ${AUTHORITY_JOIN}`;

const LOAD = prepared(`
  SELECT ${LEASE_COLUMNS}, c.plan, c.outcomes, c.finished, (SELECT refs FROM looks WHERE session_id = s.id)
  FROM ${LEASE_TABLES} JOIN commands c ON c.session_id = s.id WHERE s.id = $1 AND c.id = $2`);

export interface LoadedCommand extends Progress {
  lease: Lease;
  /** Erased once the command has finished. */
  plan: Plan | null;
  refs(): RefTable | null;
}

const lookContext = (sessionId: string) => `look ${sessionId}`;

/** Undefined when this session has no such command: it was withdrawn, or never came from the API. */
export async function loadCommand(
  { db, keyring }: Store,
  sessionId: string,
  id: string,
): Promise<LoadedCommand | undefined> {
  type Row = Lease & { finished: boolean } & Record<'plan' | 'outcomes' | 'refs', Buffer | null>;
  const [row] = await db.query<Row>(LOAD, [sessionId, id]);
  if (!row) return undefined;
  return {
    ...progressOf(keyring, id, row),
    lease: row,
    plan: row.plan && keyring.decrypt<Plan>(row.plan, planContext(id, sessionId)),
    refs: () => row.refs && keyring.decrypt<RefTable>(row.refs, lookContext(sessionId)),
  };
}

const PROVE = prepared(`
  SELECT ${LEASE_COLUMNS}, NOT c.stopped AND c.wanted_until > clock_timestamp() AS wanted, c.admitted
  FROM ${LEASE_TABLES} JOIN commands c ON c.session_id = s.id WHERE s.id = $1 AND c.id = $2 AND NOT c.finished
  FOR UPDATE OF c`);

/** Reads the lease afresh and locks the command, so that the API cannot withdraw it. Take the tree's lock first. */
export async function proveLease(tx: Transaction, sessionId: string, commandId: string) {
  return (await tx.query<Lease & { wanted: boolean; admitted: boolean }>(PROVE, [sessionId, commandId]))[0];
}

const READ_LEASE = prepared(`SELECT ${LEASE_COLUMNS} FROM ${LEASE_TABLES} WHERE s.id = $1`);

export async function readLease(db: Queryable, sessionId: string) {
  return (await db.query<Lease>(READ_LEASE, [sessionId]))[0];
}

export interface Posting {
  /** The counters after this posting, with the head from before it. */
  books: Books;
  entries: AuditEntry[];
  debit?: { path: string[]; cost: number };
  command: { id: string; outcomes?: Outcome[]; finished?: boolean };
  look?: { refs: RefTable; screen: LastScreen };
  /** A worker whose step is being settled for it. */
  suspect?: number;
}

const POST = prepared(`
  WITH session AS (
    UPDATE sessions SET audit_head = $3, seq = $4, actions_used = $5, denials = $6, next_ref = $7, open_step = $8, typed = $18,
      admitted_at = CASE WHEN $8::jsonb IS NULL THEN admitted_at ELSE clock_timestamp() END,
      suspect_workers = CASE WHEN $9::integer IS NULL THEN suspect_workers ELSE suspect_workers || $9::integer END
    WHERE id = $1 AND audit_head = $2 RETURNING id, expires_at, end_reason
  ), entries AS (
    INSERT INTO audit SELECT session.id, e.seq, e.settles, e.type, e.target, e.cost, e.outcome, e.detail, e.request_id, e.at, e.mac
    FROM session, json_populate_recordset(NULL::audit, $10) e
  ), debit AS (
    UPDATE balances SET budget_remaining = budget_remaining - $12, uses_remaining = uses_remaining - 1
    FROM session WHERE token_id = ANY ($11)
  ), command AS (
    UPDATE commands c SET admitted = true, outcomes = coalesce($14, outcomes), finished = $15,
      plan = CASE WHEN NOT $15 THEN plan END
    FROM session WHERE c.id = $13 AND NOT finished
  ), look AS (
    INSERT INTO looks SELECT id, $16, $17, expires_at + interval '1 day' FROM session WHERE $16::bytea IS NOT NULL
    ON CONFLICT (session_id) DO UPDATE SET refs = excluded.refs, screen = excluded.screen
  )
  SELECT CASE WHEN end_reason IS NOT NULL THEN pg_notify('chores', '') END FROM session`);

/**
 * One statement that appends to the trail, and moves the counters, the balances and the command with it.
 * It writes nothing if someone else has posted since `books` was read, so the first writer wins.
 */
export function preparePosting(keyring: Keyring, { books, entries, debit, command, look, suspect }: Posting) {
  let head = books.audit_head;
  const rows = entries.map((entry) => {
    const mac = rowMac(keyring, head, auditFields(books.id, entry));
    head = newHead(keyring, 'steps', mac);
    return { ...entry, mac: `\\x${mac.toString('hex')}` };
  });
  const context = lookContext(books.id);
  const values = [
    ...[
      books.id,
      books.audit_head,
      head,
      books.seq,
      books.actions_used,
      books.denials,
      books.next_ref,
      books.open_step,
    ],
    ...[suspect, JSON.stringify(rows), debit?.path, debit?.cost, command.id],
    ...[command.outcomes && keyring.encrypt(command.outcomes, outcomesContext(command.id)), command.finished ?? false],
    ...[look && keyring.encrypt(look.refs, context), look && keyring.encrypt(look.screen, context), books.typed],
  ];
  return {
    head,
    /** Under the tree's lock, with no step open, no one else can post. */
    send: (tx: Transaction) => tx.send(POST, values),
    post: async (db: Queryable) => (await db.query(POST, values)).length > 0,
  };
}

/** Ends a command with an outcome that is not a step. */
export function finishCommand(tx: Transaction, keyring: Keyring, id: string, outcomes: Outcome[]): void {
  const sealed = keyring.encrypt(outcomes, outcomesContext(id));
  tx.send('UPDATE commands SET finished = true, plan = NULL, outcomes = $2 WHERE id = $1', [id, sealed]);
}

export function dropCommand(tx: Transaction, id: string): void {
  tx.send('DELETE FROM commands WHERE id = $1', [id]);
}

export function markShadowRecorded(tx: Transaction, sessionId: string): void {
  tx.send('UPDATE sessions SET shadow_recorded = true WHERE id = $1', [sessionId]);
}

export async function adoptOpenStep(db: Queryable, books: Books, worker: number): Promise<void> {
  const step = { ...books.open_step, worker };
  await db.query('UPDATE sessions SET open_step = $3 WHERE id = $1 AND audit_head = $2', [
    books.id,
    books.audit_head,
    step,
  ]);
}

export async function readLastScreen({ db, keyring }: Store, sessionId: string): Promise<LastScreen | null> {
  const [row] = await db.query<{ screen: Buffer }>('SELECT screen FROM looks WHERE session_id = $1', [sessionId]);
  return row ? keyring.decrypt(row.screen, lookContext(sessionId)) : null;
}
