import type { Page } from '../core/api/requests.js';
import type { AuthorityRecord } from '../core/api/resources.js';
import { newHead, rowMac } from './chain.js';
import { prepared, type Queryable, type Transaction } from './database.js';
import type { Keyring } from './keyring.js';
import { Conditions, type Paged, readPage } from './paging.js';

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

export async function listAuthority(
  db: Queryable,
  owner: string | undefined,
  page: Page,
): Promise<Paged<AuthorityRecord>> {
  const where = new Conditions().add('owner = ?', owner);
  const sql = `
    SELECT id, at, actor, action, target, owner, detail, detail_bytes AS row_bytes
    FROM authority ${where.paged('id', 'DESC', page)}`;
  const toRecord = (row: AuthorityRow) => ({ ...row, at: row.at.toISOString() });
  return readPage(db, { sql, values: where.values, key: 'id', order: 'DESC' }, page, toRecord);
}
