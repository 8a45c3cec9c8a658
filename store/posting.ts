import type { LastScreen } from '../core/api/resources.js';
import type { Outcome } from '../core/plan.js';
import type { RefTable } from '../core/screen/view.js';
import { type AuditEntry, auditFields } from './audit.js';
import { newHead, rowMac } from './chain.js';
import { outcomesContext } from './commands.js';
import { prepared, type Queryable, type Statement, type Transaction } from './database.js';
import type { Keyring } from './keyring.js';
import { type Lease, lookContext } from './ledger.js';

/** Appending to a session's books. */

export interface Posting {
  /** The counters after this posting. */
  books: Lease;
  entries: AuditEntry[];
  /** Charged to every token on the lease's path. */
  debit?: number;
  command: { id: string; outcomes?: Outcome[]; finished: boolean };
  look?: { refs: RefTable; screen: LastScreen };
  /** A worker whose step is being settled for it. */
  suspect?: number;
  /** Posts only if the lease, under its locks, is still as it was read and stays clear of exhaustion. */
  ifUnchanged?: boolean;
}

/** A step's settlement and the next step's admission, as one. */
export function combinePostings(settlement: Posting, admission: Posting): Posting {
  return { ...admission, entries: [...settlement.entries, ...admission.entries], command: settlement.command };
}

// A posting has a handful of shapes. Each is prepared without the parts that it does not use, which cost even so.
const statements = new Map<string, Statement>();

function statementFor(keyring: Keyring, posting: Posting, macs: Buffer[], head: { before: Buffer; after: Buffer }) {
  const { books, entries, debit, command, look, suspect, ifUnchanged } = posting;
  const values: unknown[] = [];
  const $ = (value: unknown, type: string) => `$${values.push(value)}::${type}`;
  const [id, commandId] = [$(books.id, 'uuid'), $(command.id, 'uuid')];
  const [path, cost] = debit || ifUnchanged ? [$(books.path, 'uuid[]'), $(debit ?? 0, 'bigint')] : [];
  const sealed = (value: unknown, context: string) => $(keyring.encrypt(value, context), 'bytea');
  const rowOf = (it: AuditEntry, mac: Buffer | undefined) => `
    SELECT id, ${$(it.seq, 'integer')}, ${$(it.settles, 'boolean')}, ${$(it.type, 'text')}, ${$(it.target, 'text')},
      ${$(it.cost, 'integer')}, ${$(it.outcome, 'text')}, ${$(it.detail, 'text')}, ${$(it.request_id, 'text')},
      ${$(it.at.toISOString(), 'timestamptz')}, ${$(mac, 'bytea')} FROM session`;

  // Either way the command's row is locked before the session's, so that two runs of it cannot deadlock.
  const proof = ifUnchanged
    ? `lock_and_confirm_lease(${id}, ${commandId}, ${path}, ${cost}, ${$(books.principals_version, 'bigint')})`
    : `(SELECT 0 FROM commands WHERE id = ${commandId} FOR NO KEY UPDATE)`;
  const parts = [
    `proof AS MATERIALIZED (SELECT ${proof} AS budget_left)`,
    `session AS (
      UPDATE sessions SET audit_head = ${$(head.after, 'bytea')}, seq = ${$(books.seq, 'integer')},
        actions_used = ${$(books.actions_used, 'integer')}, denials = ${$(books.denials, 'integer')},
        next_ref = ${$(books.next_ref, 'bigint')}, typed = ${$(books.typed, 'text[]')}, open_step = ${$(books.open_step, 'jsonb')}
        ${books.open_step ? ', admitted_at = clock_timestamp()' : ''}
        ${suspect === undefined ? '' : `, suspect_workers = suspect_workers || ${$(suspect, 'integer')}`}
      FROM proof WHERE id = ${id} AND audit_head = ${$(head.before, 'bytea')} AND budget_left IS NOT NULL
      RETURNING id, expires_at, end_reason, budget_left)`,
    `entries AS (INSERT INTO audit ${entries.map((entry, index) => rowOf(entry, macs[index])).join(' UNION ALL ')})`,
    `command AS (
      UPDATE commands c SET admitted = true ${command.finished ? ', finished = true, plan = NULL' : ''}
        ${command.outcomes ? `, outcomes = ${sealed(command.outcomes, outcomesContext(command.id))}` : ''}
      FROM session WHERE c.id = ${commandId} AND NOT finished ${command.outcomes ? '' : 'AND NOT admitted'})`,
    debit &&
      `debit AS (
        UPDATE balances SET budget_remaining = budget_remaining - ${cost}, uses_remaining = uses_remaining - 1
        FROM session WHERE token_id = ANY (${path}))`,
    look &&
      `look AS (
        INSERT INTO looks SELECT id, ${sealed(look.refs, lookContext(books.id))}, ${sealed(look.screen, lookContext(books.id))},
          expires_at + interval '1 day' FROM session
        ON CONFLICT (session_id) DO UPDATE SET refs = excluded.refs, screen = excluded.screen)`,
  ];
  // The phone of a session that ended in mid-step has been waiting for this.
  const text = `WITH ${parts.filter(Boolean).join(', ')}
    SELECT budget_left, CASE WHEN end_reason IS NOT NULL THEN pg_notify('chores', '') END FROM session`;
  const statement = statements.get(text) ?? prepared(text);
  statements.set(text, statement);
  return { statement, values };
}

/**
 * One statement that appends to the trail, and moves the counters, the balances and the command with it.
 * It writes nothing if someone else has posted since the chain's head was `before`, so the first writer wins.
 */
export function preparePosting(keyring: Keyring, before: Buffer, posting: Posting) {
  let head = before;
  const macs = posting.entries.map((entry) => {
    const mac = rowMac(keyring, head, auditFields(posting.books.id, entry));
    head = newHead(keyring, 'steps', mac);
    return mac;
  });
  const { statement, values } = statementFor(keyring, posting, macs, { before, after: head });
  return {
    head,
    /** Under the tree's lock, with no step open, no one else can post. */
    send: (tx: Transaction) => tx.send(statement, values),
    /** Undefined if nothing was written. With `ifUnchanged`, it has what was left before the debit. */
    post: async (db: Queryable) => (await db.query<{ budget_left: number }>(statement, values))[0],
  };
}
