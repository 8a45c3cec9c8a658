import { PERMISSIONS } from '../core/caveats.js';
import { principalId } from '../core/fields.js';
import type { Settings } from '../core/settings.js';
import { validate } from '../core/validate.js';
import { Database } from '../store/database.js';
import { Keyring } from '../store/keyring.js';
import { putPrincipal, readPrincipal } from '../store/principals.js';
import { joinDatabase } from '../store/startup.js';
import { issueJwt } from './identity.js';

/** Whoever holds the fabric's secret and its database is an admin. No API or identity provider is needed. */
export async function ensureAdmin(
  settings: Settings,
  { subject = 'admin', ttlSeconds }: { subject?: string; ttlSeconds?: number } = {},
): Promise<string> {
  const store = { db: new Database(settings.DATABASE_URL), keyring: new Keyring(settings) };
  try {
    const jwt = await issueJwt(store.keyring, validate(principalId, subject), ttlSeconds);
    await joinDatabase(store);
    const { permissions, suspended } = await readPrincipal(store.db, subject);
    if (suspended || permissions.length < PERMISSIONS.length) {
      await putPrincipal(store, 'local:admin-jwt', subject, { permissions: PERMISSIONS, suspended: false });
    }
    return jwt;
  } finally {
    await store.db.close();
  }
}
