import { randomUUID } from 'node:crypto';
import type { Start } from '../core/api/requests.js';
import { hasPermission, lacking, permissionDenial } from '../core/checks.js';
import { FabricError, forbidden, unavailable } from '../core/errors.js';
import { tokenDead } from '../core/lifecycle.js';
import type { Plan } from '../core/plan.js';
import type { Settings } from '../core/settings.js';
import { auditFields, leaseEntry } from './audit.js';
import { newHead, rowMac } from './chain.js';
import { enqueue, findByKey, type Idempotency, type Queued } from './commands.js';
import { prepared, type Transaction } from './database.js';
import { DEVICE_NAMES, HOST_IS_UP } from './devices.js';
import { exhaustTokens } from './end-tokens.js';
import type { Keyring } from './keyring.js';
import { lockStarts, lockTree } from './locks.js';
import type { Store } from './store.js';
import { type LiveToken, readLiveToken, type TokenIdentity } from './tokens.js';

export interface LeaseRequest {
  token: TokenIdentity;
  start: Start;
  plan: Plan;
  limits: Pick<Settings, 'PHONE_MAX_SESSIONS' | 'PHONE_MAX_KEPT_PER_OWNER'>;
  idempotency?: Idempotency;
}

export interface Leased extends Queued {
  host: string;
  device_id: string;
  expires_at: Date;
  finished: boolean;
}

/** `soon` when a phone is about to be ready, so that asking again shortly is worth it. */
export type Refused = { refusal: FabricError; soon?: boolean };

const poolFull = (cause: string) => new FabricError('pool_full', `${cause} Try again shortly, or end a session.`);

// $1 the requested name, $2 the token's path when it limits devices, $3 the owner, $4 whether the start is persistent.
const NAMED = `
  NOT d.leaving AND ($1::text IS NULL OR $1 = ANY ${DEVICE_NAMES}) AND ($2::uuid[] IS NULL OR NOT EXISTS (
    SELECT FROM tokens WHERE id = ANY ($2) AND NOT caveats->'phone_devices' ?| ${DEVICE_NAMES}
  ))`;
// An owner with a kept phone waits for it: a blank one in its place would look like lost data.
const SUITS = `
  CASE WHEN $4 AND EXISTS (SELECT FROM devices d WHERE ${NAMED} AND d.kept_for = $3)
    THEN d.kept_for = $3 ELSE d.kept_for IS NULL END`;

const CLAIM_DEVICE = prepared(
  'claim_device',
  `
  WITH chosen AS (
    SELECT id, $4 AND kept_for IS NULL AS newly_kept FROM devices d
    WHERE d.state = 'free' AND d.offline_reason IS NULL AND ${HOST_IS_UP} AND ${NAMED} AND ${SUITS}
    ORDER BY number LIMIT 1 FOR UPDATE
  )
  UPDATE devices SET state = 'leased', session_id = $5, epoch = nextval('epochs'), kept_for = CASE WHEN $4 THEN $3 END
  FROM chosen WHERE devices.id = chosen.id RETURNING devices.id, host, epoch, newly_kept`,
);
type Claimed = { id: string; host: string; epoch: number; newly_kept: boolean };

/** A kept phone outlasts every brake, so one owner's agents may not take the whole pool that way. */
async function checkKeptLimit(tx: Transaction, owner: string, limit: number): Promise<void> {
  const { count } = await tx.one<{ count: number }>('SELECT count(*) FROM devices WHERE kept_for = $1 AND wipe', [
    owner,
  ]);
  if (count <= limit) return;
  const message = `An owner may keep ${limit} of the pool's phones. Use one of those, or have the owner give one up.`;
  throw new FabricError('pool_full', message);
}

async function whyNoDevice(tx: Transaction, filter: unknown[], named: boolean): Promise<Refused> {
  const pool = await tx.one<Record<'known' | 'ready_soon' | 'hostless' | 'all_offline' | 'any_worker', boolean | null>>(
    `SELECT bool_or(d.id IS DISTINCT FROM $1 OR coalesce(d.kept_for, $3) = $3) AS known,
       bool_or(${SUITS} AND d.state IN ('free', 'cleaning') AND d.offline_reason IS NULL AND ${HOST_IS_UP}) AS ready_soon,
       bool_and(NOT ${HOST_IS_UP}) FILTER (WHERE ${SUITS}) AS hostless,
       bool_and(d.offline_reason IS NOT NULL) FILTER (WHERE ${SUITS}) AS all_offline,
       EXISTS (SELECT FROM responsive_workers) AS any_worker
     FROM devices d WHERE ${NAMED}`,
    filter,
  );
  if (!pool.any_worker || pool.hostless) return { refusal: unavailable('No worker is running.'), soon: true };
  if (named && !pool.known) return { refusal: forbidden('device') };
  if (pool.all_offline) return { refusal: new FabricError('device_offline', 'The phone is offline. Try again later.') };
  return { refusal: poolFull('No suitable phone is free.'), soon: pool.ready_soon === true };
}

const READ_FABRIC = prepared(
  'read_fabric',
  `
  SELECT paused, length, head, CASE WHEN $1 THEN (SELECT count(*) FROM sessions WHERE end_reason IS NULL) END AS active
  FROM fabric, chains WHERE name = 'sessions'`,
);
type FabricRow = { paused: boolean; length: number; head: Buffer; active: number };

async function subtreeIsFull(tx: Transaction, rootId: string, path: string[]): Promise<boolean> {
  const full = await tx.query(
    `SELECT FROM tokens above WHERE id = ANY ($2) AND (caveats->>'phone_max_sessions')::integer <= (
       SELECT count(*) FROM sessions s JOIN tokens t ON t.id = s.token_id
       WHERE s.root_id = $1 AND s.end_reason IS NULL AND above.id = ANY (t.path))`,
    [rootId, path],
  );
  return full.length > 0;
}

async function refusalOf(tx: Transaction, request: LeaseRequest, token: LiveToken, fabric: FabricRow) {
  const { policy } = request.plan;
  if (token.status !== 'active') return tokenDead(token.status);
  const denial = permissionDenial(token, policy.mode);
  if (denial) return denial;
  if (request.start.state === 'persistent' && !hasPermission(token, 'phone.persist')) return lacking('phone.persist');
  if (fabric.paused) return new FabricError('fabric_paused', 'An operator has paused the fabric. Try again later.');
  if (token.budget_left < policy.costs.start) {
    await exhaustTokens(tx, request.token.root_id, token.path, policy.costs.start);
    return tokenDead('exhausted');
  }
  if (fabric.active >= (request.limits.PHONE_MAX_SESSIONS ?? Infinity))
    return poolFull('The fabric is at its cap on sessions.');
  if (token.caveats.phone_max_sessions !== undefined && (await subtreeIsFull(tx, request.token.root_id, token.path))) {
    return poolFull("The token's phone_max_sessions, or an ancestor's, is reached.");
  }
  return undefined;
}

const INSERT_SESSION = prepared(
  'insert_session',
  `
  WITH session AS (
    INSERT INTO sessions (id, number, token_id, root_id, owner, agent, device_id, host, epoch, state, started_at,
      expires_at, lapse_reason, audit_head, newly_kept)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $18)
  ), chained AS (
    UPDATE chains SET length = $2, head = $15 WHERE name = 'sessions'
  )
  INSERT INTO audit (session_id, seq, settles, type, target, cost, outcome, detail, at, mac)
  VALUES ($1, 0, false, 'lease', $7, 0, 'ok', $16, $11, $17)`,
);

function insertSession(
  tx: Transaction,
  keyring: Keyring,
  id: string,
  { token, start }: LeaseRequest,
  found: { live: LiveToken; fabric: FabricRow; device: Claimed },
): Date {
  const { live, fabric, device } = found;
  const ttlEnd = new Date(live.now.getTime() + live.caveats.phone_ttl_seconds * 1000);
  const [expiresAt, lapseReason] = live.expires_at <= ttlEnd ? [live.expires_at, 'token_expired'] : [ttlEnd, 'ttl'];
  const number = fabric.length + 1;
  const who = { token_id: token.id, owner: token.issuer, agent: token.subject };
  const entry = leaseEntry({ number, ...who, device_id: device.id, started_at: live.now });
  const mac = rowMac(keyring, fabric.head, auditFields(id, entry));
  tx.send(INSERT_SESSION, [
    ...[id, number, token.id, token.root_id, token.issuer, token.subject, device.id, device.host, device.epoch],
    ...[start.state ?? 'clean', live.now, expiresAt, lapseReason],
    ...[newHead(keyring, 'steps', mac), newHead(keyring, 'sessions', mac), entry.detail, mac, device.newly_kept],
  ]);
  return expiresAt;
}

/** Claims a phone and queues the session's first call. The start is charged when a worker admits that call. */
export function leasePhone({ db, keyring }: Store, request: LeaseRequest): Promise<Leased | Refused> {
  const { token, start, plan, idempotency } = request;
  return db.transaction(async (tx) => {
    lockStarts(tx);
    lockTree(tx, token.root_id);
    const [earlier, live, fabric] = await Promise.all([
      idempotency && findByKey(tx, keyring, idempotency),
      readLiveToken(tx, token.id),
      tx.one<FabricRow>(READ_FABRIC, [request.limits.PHONE_MAX_SESSIONS !== undefined]),
    ]);
    if (earlier) {
      const sql = 'SELECT host, device_id, expires_at FROM sessions WHERE id = $1';
      return { ...(await tx.one<Leased>(sql, [earlier.session_id])), ...earlier };
    }
    const refusal = await refusalOf(tx, request, live, fabric);
    if (refusal) return { refusal };

    const sessionId = randomUUID();
    const filter = [start.device, live.caveats.phone_devices && live.path, token.issuer, start.state === 'persistent'];
    const [device] = await tx.query<Claimed>(CLAIM_DEVICE, [...filter, sessionId]);
    if (!device) return whyNoDevice(tx, filter, start.device !== undefined || !!live.caveats.phone_devices);
    if (device.newly_kept) await checkKeptLimit(tx, token.issuer, request.limits.PHONE_MAX_KEPT_PER_OWNER);

    const expires_at = insertSession(tx, keyring, sessionId, request, { live, fabric, device });
    const command = await enqueue(tx, keyring, { sessionId, tokenId: token.id, plan, idempotency });
    // Only a token that expired within this very transaction gets here.
    if (!command?.added) throw tokenDead('expired');
    return { ...command, host: device.host, device_id: device.id, expires_at, finished: false };
  });
}
