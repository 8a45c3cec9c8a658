import { createHash } from 'node:crypto';
import type { TokenFilter } from '../core/api/requests.js';
import type { Token } from '../core/api/resources.js';
import type { Caveats } from '../core/caveats.js';
import type { EffectivePermissions } from '../core/checks.js';
import type { TokenStatus } from '../core/lifecycle.js';
import { type AccessScope, visibleTo } from './access-scope.js';
import { prepared, type Queryable } from './database.js';
import { Conditions, type Paged, readPage } from './paging.js';
import { search } from './search.js';

/** Reading tokens. */

export const hashSecret = (secret: string) => createHash('sha256').update(secret).digest();

/** What never changes about a token, so it is safe to cache. */
export interface TokenIdentity {
  id: string;
  root_id: string;
  issuer: string;
  subject: string;
  /** Some of its steps may have to wait for the owner's approval. */
  has_rules: boolean;
}

const IDENTIFY = prepared(
  'identify_token',
  `SELECT id, root_id, issuer, subject, caveats ? 'phone_confirm' AS has_rules FROM tokens WHERE secret_hash = $1`,
);

export async function identifyToken(db: Queryable, secretHash: Buffer): Promise<TokenIdentity | undefined> {
  return (await db.query<TokenIdentity>(IDENTIFY, [secretHash]))[0];
}

const CHAIN_SUSPENDED = prepared(
  'chain_is_suspended',
  `
  SELECT FROM tokens t JOIN principals p ON p.id = ANY (t.holders || t.issuer) WHERE t.id = $1 AND p.suspended LIMIT 1`,
);

/** Whether the token's owner, its holder or the holder of an ancestor is suspended. */
export async function chainIsSuspended(db: Queryable, id: string): Promise<boolean> {
  return (await db.query(CHAIN_SUSPENDED, [id])).length > 0;
}

// A revoke or an exhaustion marks only the token itself, and holds for its descendants. 'revoked' sorts last, and wins.
const STATUS = `coalesce(
  (SELECT max(terminal_status) FROM balances WHERE token_id = ANY (t.path)),
  CASE WHEN t.expires_at <= clock_timestamp() THEN 'expired' ELSE 'active' END)`;

/** A token's present authority: what it and its issuer may do, and the least that is left along its chain. */
export interface Authority extends EffectivePermissions {
  caveats: Caveats;
  path: string[];
  budget_left: number;
  uses_left: number | null;
}

const SUSPENDED = 'EXISTS (SELECT FROM principals WHERE id = ANY (t.holders || t.issuer) AND suspended)';

/** The columns of `Authority`, for a token aliased `t` that is followed by AUTHORITY_JOIN. */
export const AUTHORITY_COLUMNS = `
  t.permissions, t.caveats, t.path::text[], chain.budget_left, chain.uses_left,
  coalesce((SELECT permissions FROM principals WHERE id = t.issuer), '{}') AS issuer_permissions,
  ${SUSPENDED} AS suspended`;

export const AUTHORITY_JOIN = `
  CROSS JOIN LATERAL (
    SELECT min(budget_remaining) AS budget_left, min(uses_remaining) AS uses_left
    FROM balances WHERE token_id = ANY (t.path)
  ) chain`;

export interface LiveToken extends Authority {
  holders: string[];
  status: TokenStatus;
  created_at: Date;
  expires_at: Date;
  now: Date;
}

const READ_LIVE = prepared(
  'read_live_token',
  `
  SELECT ${AUTHORITY_COLUMNS}, t.holders, t.created_at, t.expires_at, ${STATUS} AS status, clock_timestamp() AS now
  FROM tokens t ${AUTHORITY_JOIN} WHERE t.id = $1`,
);

export function readLiveToken(db: Queryable, id: string): Promise<LiveToken> {
  return db.one<LiveToken>(READ_LIVE, [id]);
}

type TokenRow = Omit<Token, 'created_at' | 'expires_at'> & { number: number; created_at: Date; expires_at: Date };

function toToken({ number: _, ...row }: TokenRow): Token {
  return { ...row, created_at: row.created_at.toISOString(), expires_at: row.expires_at.toISOString() };
}

/**
 * Whether a token on the path has such a mark. The root, the parent and the token itself are all of most paths. They are
 * tested by equality, which PostgreSQL can answer from a hash of the marks where it would search an index for each row.
 */
function marked(test: string): string {
  const at = (place: string) => `EXISTS (SELECT FROM balances WHERE terminal_status ${test} AND token_id = ${place})`;
  return `(${at('t.root_id')} OR t.parent_id IS NOT NULL AND (${at('t.id')} OR t.parent_id <> t.root_id AND (
    ${at('t.parent_id')} OR cardinality(t.path) > 3 AND ${at('ANY (t.path)')})))`;
}

const STATUS_CONDITION: Record<TokenStatus, string> = {
  active: `NOT ${marked('IS NOT NULL')} AND t.expires_at > now()`,
  expired: `NOT ${marked('IS NOT NULL')} AND t.expires_at <= now()`,
  exhausted: `CASE WHEN ${marked("= 'exhausted'")} THEN NOT ${marked("= 'revoked'")} END`,
  revoked: marked("= 'revoked'"),
};

export async function listTokens(
  db: Queryable,
  scope: AccessScope,
  filter: TokenFilter & { id?: string },
): Promise<Paged<Token>> {
  const where = search(visibleTo(new Conditions(), scope), filter.q, 't.names', ['t.id'])
    .add('t.id = ?', filter.id)
    .add('t.subject = ?', filter.subject)
    .add('t.issuer = ?', filter.issuer)
    .add('t.parent_id = ?', filter.parent);
  if (filter.roots) where.raw('t.parent_id IS NULL');
  if (filter.status) where.raw(STATUS_CONDITION[filter.status]);
  const sql = `
    SELECT t.caveat_bytes AS row_bytes, t.number, t.id, t.parent_id, t.root_id, cardinality(t.path) AS depth, t.issuer, t.subject,
      ${STATUS} AS status, t.permissions, t.caveats, t.budget, b.budget_remaining, chain.budget_left AS budget_available,
      t.max_uses, b.uses_remaining, chain.uses_left AS uses_available, t.holders[cardinality(t.holders) - 1] AS delegated_by,
      (SELECT min(number) FROM tokens WHERE parent_id = t.id) IS NOT NULL AS has_children, ${SUSPENDED} AS suspended,
      t.created_at, t.expires_at
    FROM tokens t JOIN balances b ON b.token_id = t.id ${AUTHORITY_JOIN}
    WHERE t.number = ANY (ARRAY(SELECT t.number FROM tokens t ${where.paged('t.number', 'DESC', filter)}))`;
  return readPage(db, { sql, values: where.values, key: 'number', order: 'DESC' }, filter, toToken);
}

export async function findToken(db: Queryable, scope: AccessScope, id: string): Promise<Token | undefined> {
  return (await listTokens(db, scope, { id })).items[0];
}

/** What a revoke needs to know of a token in the scope. It leaves out the caveats, which can be large. */
export async function findRevocable(db: Queryable, scope: AccessScope, id: string) {
  const where = visibleTo(new Conditions(), scope).add('t.id = ?', id);
  const sql = `SELECT t.id, t.root_id, t.issuer, ${STATUS} AS status FROM tokens t ${where.paged('t.number', 'DESC', {})}`;
  return (await db.query<Pick<Token, 'id' | 'root_id' | 'issuer' | 'status'>>(sql, where.values))[0];
}
