import { randomBytes } from 'node:crypto';
import type { PrincipalFilter } from '../core/api/requests.js';
import type { Principal } from '../core/api/resources.js';
import type { Permission } from '../core/caveats.js';
import { recordAuthorityEvent } from './authority.js';
import { prepared, type Queryable } from './database.js';
import { lockFabric } from './locks.js';
import { Conditions, type Paged, readPage } from './paging.js';
import { search } from './search.js';
import type { Store } from './store.js';

const COLUMNS = 'id, permissions, suspended, webhook_url';
const FIND = prepared('find_principal', `SELECT ${COLUMNS} FROM principals WHERE id = $1`);

export const withoutPermissions = (id: string): Principal => ({
  id,
  permissions: [],
  suspended: false,
  webhook_url: null,
});

/** An unregistered subject is an agent with no permissions of its own. */
export async function readPrincipal(db: Queryable, id: string): Promise<Principal> {
  const [row] = await db.query<Principal>(FIND, [id]);
  return row ?? withoutPermissions(id);
}

export async function listPrincipals(db: Queryable, page: PrincipalFilter): Promise<Paged<Principal>> {
  const where = search(new Conditions(), page.q, 'lower(id)');
  const sql = `
    SELECT number, ${COLUMNS}, octet_length(concat(id, webhook_url)) AS row_bytes
    FROM principals ${where.paged('number', 'ASC', page)}`;
  const toPrincipal = ({ number: _, ...principal }: Principal & { number: number }) => principal;
  return readPage(db, { sql, values: where.values, key: 'number', order: 'ASC' }, page, toPrincipal);
}

function eventFor(before: Principal, after: Principal): string {
  if (after.suspended !== before.suspended) return after.suspended ? 'suspend' : 'reinstate';
  return before.permissions.every((it) => after.permissions.includes(it)) ? 'grant' : 'clamp';
}

export function putPrincipal(
  { db, keyring }: Store,
  actor: string,
  id: string,
  change: { permissions: readonly Permission[]; suspended?: boolean },
): Promise<Principal> {
  return db.transaction(async (tx) => {
    // As with a revoke, no step is admitted on the old authority once this has answered.
    lockFabric(tx);
    const before = await readPrincipal(tx, id);
    const after = await tx.one<Principal>(
      `INSERT INTO principals (id, permissions, suspended) VALUES ($1, $2, $3)
       ON CONFLICT (id) DO UPDATE SET permissions = $2, suspended = $3 RETURNING ${COLUMNS}`,
      [id, [...new Set(change.permissions)], change.suspended ?? before.suspended],
    );
    const detail = { permissions: after.permissions, suspended: after.suspended, before: before.permissions };
    await recordAuthorityEvent(tx, keyring, { actor, action: eventFor(before, after), target: id, owner: id, detail });
    return after;
  });
}

const webhookContext = (owner: string) => `webhook ${owner}`;

/** Sets or, with null, removes an owner's webhook. Setting it makes a new signing secret. */
export function putWebhook({ db, keyring }: Store, actor: string, owner: string, url: string | null) {
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  return db.transaction(async (tx) => {
    const principal = await tx.one<Principal>(
      `INSERT INTO principals (id, webhook_url, webhook_secret) VALUES ($1, $2, $3)
       ON CONFLICT (id) DO UPDATE SET webhook_url = $2, webhook_secret = $3 RETURNING ${COLUMNS}`,
      [owner, url, url === null ? null : keyring.encrypt(secret, webhookContext(owner))],
    );
    // The path of a webhook URL is often a credential.
    const event = url
      ? { action: 'set_webhook', detail: { origin: new URL(url).origin } }
      : { action: 'remove_webhook' };
    await recordAuthorityEvent(tx, keyring, { actor, target: owner, owner, ...event });
    return { principal, secret };
  });
}

export async function readWebhook({ db, keyring }: Store, owner: string) {
  const [row] = await db.query<{ url: string; secret: Buffer }>(
    'SELECT webhook_url AS url, webhook_secret AS secret FROM principals WHERE id = $1 AND webhook_url IS NOT NULL',
    [owner],
  );
  return row && { url: row.url, secret: keyring.decrypt<string>(row.secret, webhookContext(owner)) };
}
