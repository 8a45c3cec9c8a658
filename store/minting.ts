import { randomBytes, randomUUID } from 'node:crypto';
import type { Attenuate, Mint } from '../core/api/requests.js';
import type { MintedToken } from '../core/api/resources.js';
import { suspension } from '../core/checks.js';
import { FabricError } from '../core/errors.js';
import { attenuateGrant, type Grant, MAX_CHAIN_DEPTH, mintGrant } from '../core/grants.js';
import { tokenDead } from '../core/lifecycle.js';
import { recordAuthorityEvent } from './authority.js';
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

// Attenuating is free and tokens are kept for good, so a tree's size is bounded: some 100,000 ordinary tokens.
const MAX_TREE_BYTES = 64 * 1024 * 1024;
const TOKEN_OVERHEAD_BYTES = 400;
const GROW_TREE = prepared(
  'grow_token_tree',
  `
  UPDATE balances SET tree_bytes = tree_bytes + $2 WHERE token_id = $1 AND tree_bytes + $2 <= ${MAX_TREE_BYTES} RETURNING 1`,
);

interface Lineage {
  issuer: string;
  path: string[];
  holders: string[];
}

async function insertToken(tx: Transaction, keyring: Keyring, above: Lineage, subject: string, grant: Grant) {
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
    max_uses: maxUses,
    uses_remaining: maxUses,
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
    if (parent.status !== 'active') throw tokenDead(parent.status);
    if (parent.suspended) throw suspension();
    if (parent.path.length >= MAX_CHAIN_DEPTH) {
      const message = `A chain of tokens may have a depth of ${MAX_CHAIN_DEPTH} at most. Attenuate from higher up.`;
      throw new FabricError('looser_than_parent', message, { axis: 'depth', parent: MAX_CHAIN_DEPTH });
    }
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
    const bytes = TOKEN_OVERHEAD_BYTES + JSON.stringify([grant, parent.holders, request.subject]).length;
    if ((await tx.query(GROW_TREE, [identity.root_id, bytes])).length === 0) {
      throw new FabricError(
        'too_large',
        'This root token has as many descendants as it may. Ask your owner for a new one.',
      );
    }
    return insertToken(tx, keyring, { ...parent, issuer: identity.issuer }, request.subject, grant);
  });
}
