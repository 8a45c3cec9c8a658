import type { LastScreen } from '../core/api/resources.js';
import type { EndReason } from '../core/lifecycle.js';
import type { Outcome, Plan } from '../core/plan.js';
import type { RefTable } from '../core/screen/view.js';
import { outcomesContext, type Progress, planContext, progressOf } from './commands.js';
import { prepared, type Queryable, type Transaction } from './database.js';
import type { Keyring } from './keyring.js';
import type { Store } from './store.js';
import { AUTHORITY_COLUMNS, AUTHORITY_JOIN, type Authority } from './tokens.js';

/** A worker's side of a session: reading its lease and its commands. */

export interface OpenStep {
  type: string;
  command_id: string;
  worker: number;
}

/** A session's counters. `audit_head` changes with each write, so it doubles as their version. */
interface Counters {
  id: string;
  audit_head: Buffer;
  seq: number;
  actions_used: number;
  denials: number;
  next_ref: number;
  typed: string[];
  open_step: OpenStep | null;
}

export interface Lease extends Counters, Authority {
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
  principals_version: number;
  /** The database's clock when this was read. */
  now: Date;
}

const LEASE_COLUMNS = `
  s.id, s.audit_head, s.seq, s.actions_used, s.denials, s.next_ref, s.typed, s.open_step, s.token_id, s.root_id, s.owner, s.agent,
  s.device_id, s.epoch, s.admitted_at, s.expires_at, s.lapse_reason, s.end_reason, s.interrupted, s.shadow_recorded,
  ${AUTHORITY_COLUMNS}, (SELECT principals_version FROM fabric), clock_timestamp() AS now`;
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

export const lookContext = (sessionId: string) => `look ${sessionId}`;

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

export async function adoptOpenStep(db: Queryable, books: Lease, worker: number): Promise<void> {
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
