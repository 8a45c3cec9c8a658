import { randomBytes, randomUUID } from 'node:crypto';
import type { Attenuate, Mint } from '../core/api/requests.js';
import type { MintedToken } from '../core/api/resources.js';
import { attenuateGrant, type Grant, mintGrant } from '../core/grants.js';
import { checkCaveatSize, checkMayAttenuate, checkTreeStorage, storedBytes } from '../core/mint-policy.js';
import { recordAuthorityEvent } from './authority.js';
import { countDailyStorage } from './daily-storage.js';
import { prepared, type Transaction } from './database.js';
import { deviceIdsNamed } from './devices.js';
import type { Keyring } from './keyring.js';
import { lockTree } from './locks.js';
import type { Store } from './store.js';
import { hashSecret, readLiveToken, type TokenIdentity } from './tokens.js';

const INSERT = prepared(
  'insert_token',
  `
  WITH token AS (
    INSERT INTO tokens (id, secret_hash, parent_id, root_id, path, holders, issuer, subject, permissions, caveats,
      budget, max_uses, created_at, expires_at)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
  )
  INSERT INTO balances (token_id, budget_remaining, uses_remaining) VALUES ($1, $11, $12)`,
);

const GROW_TREE = prepared(
  'grow_token_tree',
  'UPDATE balances SET tree_bytes = tree_bytes + $2 WHERE token_id = $1 RETURNING tree_bytes AS bytes',
);

interface Lineage {
  issuer: string;
  path: string[];
  holders: string[];
}

/** Throws if the new token does not fit, which rolls its transaction back. */
async function countStorage(tx: Transaction, above: Lineage, subject: string, grant: Grant): Promise<void> {
  const bytes = storedBytes(grant, [above.issuer, ...above.holders, subject]);
  const [rootId] = above.path;
  if (rootId !== undefined) checkTreeStorage((await tx.one<{ bytes: number }>(GROW_TREE, [rootId, bytes])).bytes);
  await countDailyStorage(tx, { owner: above.issuer, byAgents: rootId !== undefined }, bytes);
}

async function insertToken(tx: Transaction, keyring: Keyring, above: Lineage, subject: string, grant: Grant) {
  checkCaveatSize(grant);
  await countStorage(tx, above, subject, grant);
  const id = randomUUID();
  const { permissions, caveats, budget, maxUses } = grant;
  const token: MintedToken = {
    id,
    token: `att_${randomBytes(32).toString('base64url')}`,
    parent_id: above.path.at(-1) ?? null,
    root_id: above.path[0] ?? id,
    depth: above.path.length + 1,
    issuer: above.issuer,
    subject,
    status: 'active',
    permissions,
    caveats,
    budget,
    budget_remaining: budget,
    budget_available: budget,
    max_uses: maxUses,
    uses_remaining: maxUses,
    uses_available: maxUses,
    delegated_by: above.holders.at(-1) ?? null,
    has_children: false,
    suspended: false,
    created_at: new Date(grant.createdAtMs).toISOString(),
    expires_at: new Date(grant.expiresAtMs).toISOString(),
  };
  const { parent_id, root_id, issuer, created_at, expires_at } = token;
  const lineage = [parent_id, root_id, [...above.path, id], [...above.holders, subject], issuer, subject];
  tx.send(INSERT, [
    id,
    hashSecret(token.token),
    ...lineage,
    permissions,
    caveats,
    budget,
    maxUses,
    created_at,
    expires_at,
  ]);
  await recordAuthorityEvent(tx, keyring, {
    actor: above.holders.at(-1) ?? issuer,
    action: parent_id ? 'attenuate' : 'mint',
    target: id,
    owner: issuer,
    detail: { subject, parent_id, permissions, caveats, budget, max_uses: maxUses, expires_at },
  });
  return token;
}

export function mintToken({ db, keyring }: Store, issuer: string, request: Mint, defaultTtlSeconds: number) {
  return db.transaction(async (tx) => {
    const { now } = await tx.one<{ now: Date }>('SELECT clock_timestamp() AS now');
    const grant = mintGrant(request, defaultTtlSeconds, now.getTime());
    return insertToken(tx, keyring, { issuer, path: [], holders: [] }, request.subject, grant);
  });
}

export function attenuateToken({ db, keyring }: Store, identity: TokenIdentity, request: Attenuate) {
  return db.transaction(async (tx) => {
    lockTree(tx, identity.root_id);
    const parent = await readLiveToken(tx, identity.id);
    checkMayAttenuate(parent);
    const left: Grant = {
      permissions: parent.permissions,
      caveats: parent.caveats,
      budget: parent.budget_left,
      maxUses: parent.uses_left,
      createdAtMs: parent.created_at.getTime(),
      expiresAtMs: parent.expires_at.getTime(),
    };
    const names = parent.caveats.phone_devices;
    const deviceIds = names && request.caveats?.phone_devices ? await deviceIdsNamed(tx, names) : [];
    const grant = attenuateGrant(left, request, parent.now.getTime(), deviceIds);
    return insertToken(tx, keyring, { ...parent, issuer: identity.issuer }, request.subject, grant);
  });
}
