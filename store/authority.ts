import type { AuthorityFilter } from '../core/api/requests.js';
import type { AuthorityRecord, Pause } from '../core/api/resources.js';
import { newHead, rowMac } from './chain.js';
import { prepared, type Queryable, type Transaction } from './database.js';
import type { Keyring } from './keyring.js';
import { Conditions, type Paged, readPage } from './paging.js';
import { search } from './search.js';

/** The record of authority: who granted or took away what. */

export interface AuthorityEvent {
  actor: string;
  action: string;
  target?: string;
  /** The owner who may read the record, beside admins. */
  owner?: string;
  detail?: Record<string, unknown>;
}

export type AuthorityRow = Omit<AuthorityRecord, 'at'> & { at: Date };

export const authorityFields = (row: AuthorityRow) => [
  row.id,
  row.at.getTime(),
  row.actor,
  row.action,
  row.target,
  row.owner,
  row.detail,
];

const LOCK_HEAD = prepared(
  'lock_chain_head',
  `SELECT length, head, clock_timestamp() AS now FROM chains WHERE name = 'authority' FOR UPDATE`,
);
const APPEND = prepared(
  'append_authority_event',
  `
  WITH moved AS (UPDATE chains SET length = $1, head = $9 WHERE name = 'authority')
  INSERT INTO authority (id, at, actor, action, target, owner, detail, mac) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
);

/** Call it last in its transaction: it holds the chain's head until the commit. */
export async function recordAuthorityEvent(tx: Transaction, keyring: Keyring, event: AuthorityEvent): Promise<void> {
  const chain = await tx.one<{ length: number; head: Buffer; now: Date }>(LOCK_HEAD);
  const { actor, action, target = null, owner = null, detail = {} } = event;
  const row = { id: chain.length + 1, at: chain.now, actor, action, target, owner, detail };
  const mac = rowMac(keyring, chain.head, authorityFields(row));
  const head = newHead(keyring, 'authority', mac);
  tx.send(APPEND, [row.id, row.at, actor, action, target, owner, JSON.stringify(detail), mac, head]);
}

// A halt is recorded once, for all owners, just after it has ended their sessions. A record's time is cut to the millisecond.
const HALTS_THAT_HIT = `
  SELECT id FROM (
    SELECT id, at + interval '1 ms' AS done, lag(at + interval '1 ms', 1, '-infinity') OVER (ORDER BY id) AS previous
    FROM authority WHERE action = 'halt'
  ) halt
  WHERE EXISTS (
    SELECT FROM sessions WHERE owner = $1 AND end_reason = 'global_halt' AND ended_at >= previous AND ended_at < done)`;

/** Every record, or those of one owner together with the halts that killed its sessions. */
export async function listAuthority(
  db: Queryable,
  owner: string | undefined,
  filter: AuthorityFilter,
): Promise<Paged<AuthorityRecord>> {
  const where = search(new Conditions(), filter.q, 'names');
  if (owner !== undefined) {
    const halts = (await db.query<{ id: number }>(HALTS_THAT_HIT, [owner])).map(({ id }) => id);
    where.add(halts.length > 0 ? `owner = ? OR id = ANY (${where.parameter(halts)})` : 'owner = ?', owner);
  }
  const sql = `
    SELECT id, at, actor, action, target, owner, detail, detail_bytes AS row_bytes
    FROM authority ${where.paged('id', 'DESC', filter)}`;
  const toRecord = (row: AuthorityRow) => {
    // A halt's count includes other owners' sessions.
    const { sessions_ended: _, ...shared } = row.detail;
    return { ...row, at: row.at.toISOString(), detail: owner === undefined || row.owner ? row.detail : shared };
  };
  return readPage(db, { sql, values: where.values, key: 'id', order: 'DESC' }, filter, toRecord);
}

/** Who paused the fabric, when and why. It is the first record of a pause since the last resume. */
export async function readPause(db: Queryable): Promise<Pause | undefined> {
  const [row] = await db.query<Omit<Pause, 'at'> & { at: Date }>(
    `SELECT actor AS by, at, detail->>'reason' AS reason FROM authority
     WHERE action IN ('halt', 'pause') AND (action = 'pause' OR detail->>'paused' = 'true')
       AND id > (SELECT coalesce(max(id), 0) FROM authority WHERE action = 'resume')
     ORDER BY id LIMIT 1`,
  );
  return row && { ...row, at: row.at.toISOString() };
}
