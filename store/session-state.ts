import type { SessionAuthority } from '../core/admission.js';
import type { LastScreen } from '../core/api/resources.js';
import { type Hidden, NOTHING_HIDDEN } from '../core/hidden-fields.js';
import type { Plan } from '../core/plan.js';
import type { RefTable } from '../core/screen/view.js';
import type { SessionCounters } from '../core/step-record.js';
import { NOTHING_TYPED, type TypedText } from '../core/typed-text.js';
import { type Progress, planContext, progressOf } from './commands.js';
import { prepared, type Queryable, type Transaction } from './database.js';
import { TREE_LOCKS } from './locks.js';
import type { Store } from './store.js';
import { AUTHORITY_COLUMNS, AUTHORITY_JOIN } from './tokens.js';

/** What a worker reads of a session and its commands. */

export interface SessionState extends SessionAuthority, SessionCounters {
  id: string;
  token_id: string;
  root_id: string;
  path: string[];
  owner: string;
  agent: string;
  device_id: string;
  epoch: number;
  /** This changes with each audit row, so it is also the version that a write must match. */
  audit_head: Buffer;
  /** The step that is admitted and not yet settled. */
  open_step: { type: string; command_id: string; worker: number } | null;
  admitted_at: Date | null;
  /** A brake came after the token was exhausted, so even the wait that spent the last unit must stop. */
  interrupted: boolean;
  shadow_recorded: boolean;
  request_id: string | null;
}

const COLUMNS = `
  s.id, s.audit_head, s.seq, s.actions_used, s.denials, s.free_errors, s.next_ref, s.open_step, s.token_id, s.root_id,
  s.owner, s.agent, s.device_id, s.epoch, s.admitted_at, s.expires_at, s.lapse_reason, s.end_reason, s.interrupted,
  s.shadow_recorded, s.request_id, s.requests_opened, s.taken_over_at IS NOT NULL AS taken_over, ${AUTHORITY_COLUMNS}, clock_timestamp() AS now`;

const READ = prepared(
  'read_session_state',
  `SELECT ${COLUMNS} FROM sessions s JOIN tokens t ON t.id = s.token_id ${AUTHORITY_JOIN} WHERE s.id = $1`,
);

export async function readSessionState(db: Queryable, sessionId: string): Promise<SessionState | undefined> {
  return (await db.query<SessionState>(READ, [sessionId]))[0];
}

// A row is locked only after the join has produced it, and is then read as it stands.
const LOCK_FOR_ADMISSION = prepared(
  'lock_for_admission',
  `WITH tree AS MATERIALIZED (${TREE_LOCKS})
   SELECT NOT stopped AND wanted_until > clock_timestamp() AS wanted, cancelled, admitted, waits_until
   FROM tree, commands WHERE id = $2 AND NOT finished FOR UPDATE OF commands`,
);

/**
 * Takes the token tree's lock and then the command's, so that no brake and no withdrawal can come before the commit.
 * Returns undefined if the command has finished or gone, and may then hold neither.
 */
export async function lockForAdmission(tx: Transaction, rootId: string, id: string) {
  type Row = { wanted: boolean; cancelled: boolean; admitted: boolean; waits_until: Date | null };
  return (await tx.query<Row>(LOCK_FOR_ADMISSION, [rootId, id]))[0];
}

/** A stored call and its session. The worker keeps it up to date as it records each step. */
export interface Command extends Progress {
  id: string;
  /** The plan is erased when the command finishes. */
  plan: Plan | null;
  session: SessionState;
  /** The moment of `performance.now()` at which the database's clock said `session.now`, or a little later. */
  readAtMs: number;
  refs: RefTable | null;
  typed: TypedText;
  hidden: Hidden;
}

export const lookContext = (sessionId: string) => `look ${sessionId}`;
export const typedContext = (sessionId: string) => `typed ${sessionId}`;
export const hiddenContext = (deviceId: string) => `hidden ${deviceId}`;

const LOAD_COMMAND = prepared(
  'load_command',
  `SELECT ${COLUMNS}, c.plan, c.outcomes, c.finished, l.refs, l.typed,
     (SELECT hidden FROM devices WHERE id = s.device_id)
   FROM sessions s JOIN tokens t ON t.id = s.token_id ${AUTHORITY_JOIN}
   JOIN commands c ON c.session_id = s.id LEFT JOIN looks l ON l.session_id = s.id WHERE s.id = $1 AND c.id = $2`,
);

/** Returns undefined when the session has no such command: it was withdrawn, or never came from the API. */
export async function loadCommand({ db, keyring }: Store, sessionId: string, id: string): Promise<Command | undefined> {
  type Row = SessionState & { finished: boolean } & Record<
      'plan' | 'outcomes' | 'refs' | 'typed' | 'hidden',
      Buffer | null
    >;
  const [row] = await db.query<Row>(LOAD_COMMAND, [sessionId, id]);
  if (!row) return undefined;
  return {
    ...progressOf(keyring, id, row),
    id,
    plan: row.plan && keyring.decrypt(row.plan, planContext(id, sessionId)),
    session: row,
    readAtMs: performance.now(),
    refs: row.refs && keyring.decrypt(row.refs, lookContext(sessionId)),
    typed: row.typed ? keyring.decrypt(row.typed, typedContext(sessionId)) : NOTHING_TYPED,
    hidden: row.hidden ? keyring.decrypt(row.hidden, hiddenContext(row.device_id)) : NOTHING_HIDDEN,
  };
}

export async function readLastScreen({ db, keyring }: Store, sessionId: string): Promise<LastScreen | null> {
  const [row] = await db.query<{ screen: Buffer | null }>('SELECT screen FROM looks WHERE session_id = $1', [
    sessionId,
  ]);
  return row?.screen ? keyring.decrypt(row.screen, lookContext(sessionId)) : null;
}
