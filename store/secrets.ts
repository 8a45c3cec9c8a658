import type { Secret } from '../core/api/resources.js';
import { FabricError } from '../core/errors.js';
import { recordAuthorityEvent } from './authority.js';
import { countDailyStorage } from './daily-storage.js';
import type { Queryable } from './database.js';
import type { SessionState } from './session-state.js';
import type { Store } from './store.js';

/** An owner's passwords and TOTP seeds. Only a worker reads a value, to type it. */

const MAX_SECRETS_AN_OWNER = 200;
// The records of setting and removing a secret, without its list of apps.
const RECORD_BYTES = 1600;

const context = (owner: string, name: string) => `secret ${JSON.stringify([owner, name])}`;

export function putSecret(
  { db, keyring }: Store,
  owner: string,
  secret: Omit<Secret, 'updated_at'>,
  value: string,
): Promise<void> {
  const { name, kind, apps, field } = secret;
  return db.transaction(async (tx) => {
    const stored = await tx.query(
      `INSERT INTO secrets (owner, name, kind, apps, field, sealed, updated_at) SELECT $1, $2, $3, $4, $5, $6, now()
       WHERE (SELECT count(*) FROM secrets WHERE owner = $1 AND name <> $2) < ${MAX_SECRETS_AN_OWNER}
       ON CONFLICT (owner, name) DO UPDATE SET kind = $3, apps = $4, field = $5, sealed = $6, updated_at = now() RETURNING 1`,
      [owner, name, kind, apps, field, keyring.encrypt(value, context(owner, name))],
    );
    if (stored.length === 0)
      throw new FabricError('too_large', `An owner may store ${MAX_SECRETS_AN_OWNER} secrets. Remove one.`);
    await countDailyStorage(tx, { owner, byAgents: false }, RECORD_BYTES + JSON.stringify(apps).length);
    await recordAuthorityEvent(tx, keyring, {
      actor: owner,
      action: 'set_secret',
      target: name,
      owner,
      detail: { kind, apps, field },
    });
  });
}

/** Returns whether there was such a secret. */
export function removeSecret({ db, keyring }: Store, owner: string, name: string): Promise<boolean> {
  return db.transaction(async (tx) => {
    const removed = await tx.query('DELETE FROM secrets WHERE owner = $1 AND name = $2 RETURNING 1', [owner, name]);
    if (removed.length > 0)
      await recordAuthorityEvent(tx, keyring, { actor: owner, action: 'remove_secret', target: name, owner });
    return removed.length > 0;
  });
}

export async function listSecrets(db: Queryable, owner: string, names?: string[]): Promise<Secret[]> {
  const rows = await db.query<Omit<Secret, 'updated_at'> & { updated_at: Date }>(
    `SELECT name, kind, apps, field, updated_at FROM secrets WHERE owner = $1 AND ($2::text[] IS NULL OR name = ANY ($2))
     ORDER BY name`,
    [owner, names],
  );
  return rows.map((row) => ({ ...row, updated_at: row.updated_at.toISOString() }));
}

export async function readSecret({ db, keyring }: Store, owner: string, name: string) {
  const [row] = await db.query<Pick<Secret, 'kind' | 'apps' | 'field'> & { sealed: Buffer }>(
    'SELECT kind, apps, field, sealed FROM secrets WHERE owner = $1 AND name = $2',
    [owner, name],
  );
  return row && { ...row, value: keyring.decrypt<string>(row.sealed, context(owner, name)) };
}

/** The apps that agents have installed on the session's phone since it last served a clean lease, and not uninstalled. */
export async function appsInstalledByAgents(db: Queryable, session: SessionState): Promise<string[]> {
  // An install counts unless it is known to have failed, and an uninstall only if it is known to have worked.
  const apps = await db.query<{ app: string }>(
    `SELECT app FROM (
       SELECT DISTINCT ON (a.target) a.target AS app, a.type
       FROM sessions s JOIN audit a ON a.session_id = s.id
         LEFT JOIN audit settled ON (settled.session_id, settled.seq, settled.settles) = (a.session_id, a.seq, true)
       WHERE a.type IN ('install', 'uninstall') AND a.outcome = 'pending' AND a.actor IS NULL AND s.device_id = $2
         AND (s.id = $1 OR s.number > coalesce((SELECT max(number) FROM sessions WHERE device_id = $2 AND state = 'clean'), 0))
         AND CASE a.type WHEN 'install' THEN settled.detail IS DISTINCT FROM 'install_failed' ELSE settled.outcome = 'ok' END
       ORDER BY a.target, s.number DESC, a.seq DESC
     ) latest WHERE type = 'install'`,
    [session.id, session.device_id],
  );
  return apps.map(({ app }) => app);
}

/** Moves secrets from earlier keys to the current one, so that a key which has leaked stops opening them. */
export async function reencryptSecrets({ db, keyring }: Store): Promise<void> {
  const rows = await db.query<{ owner: string; name: string; sealed: Buffer }>(
    'SELECT owner, name, sealed FROM secrets WHERE position($1::bytea IN sealed) <> 1',
    [keyring.currentId],
  );
  for (const { owner, name, sealed } of rows.filter((row) => keyring.has(row.sealed))) {
    const again = keyring.encrypt(keyring.decrypt(sealed, context(owner, name)), context(owner, name));
    const sql = 'UPDATE secrets SET sealed = $4 WHERE owner = $1 AND name = $2 AND sealed = $3';
    await db.query(sql, [owner, name, sealed, again]);
  }
}
