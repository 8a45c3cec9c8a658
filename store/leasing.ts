import { randomUUID } from 'node:crypto';
import type { Start } from '../core/api/requests.js';
import { tokenDead } from '../core/lifecycle.js';
import type { Plan } from '../core/plan.js';
import type { Settings } from '../core/settings.js';
import {
  capRefusal,
  keptLimitRefusal,
  noPhoneRefusal,
  type PoolFacts,
  type Refused,
  startRefusal,
} from '../core/start-policy.js';
import { auditFields, leaseEntry } from './audit.js';
import { newHead, rowMac } from './chain.js';
import { enqueue, findByKey, type Idempotency, type Queued } from './commands.js';
import { prepared, type Transaction } from './database.js';
import { exhaustTokens } from './end-tokens.js';
import type { Keyring } from './keyring.js';
import { lockStarts, lockTree } from './locks.js';
import { type PhoneWanted, recordWaiting, type Share, shareOf, stopWaiting } from './pool-share.js';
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

const READ_FABRIC = prepared(
  'read_fabric_for_start',
  `SELECT paused, length, head, CASE WHEN $1 THEN (SELECT count(*) FROM sessions WHERE end_reason IS NULL) ELSE 0 END AS active
   FROM fabric, chains WHERE name = 'sessions'`,
);
type FabricRow = { paused: boolean; length: number; head: Buffer; active: number };

// These are the ends that an agent can bring about, if need be with a child token that is about to expire or run out.
// Only the owner's latest ends are read, so that a start after a large halt is as quick as any other.
const COUNT_UNPAID_STARTS = prepared(
  'count_unpaid_starts',
  `SELECT count(*) FROM (
     SELECT root_id, seq, end_reason FROM sessions WHERE owner = $1 AND ended_at > now() - interval '1 minute'
     ORDER BY ended_at DESC LIMIT 200
   ) ended
   WHERE root_id = $2 AND seq = 0 AND end_reason IN ('agent', 'token_revoked', 'token_expired', 'token_exhausted')`,
);

const FULL_ANCESTORS = `
  SELECT FROM tokens above WHERE id = ANY ($2) AND (caveats->>'phone_max_sessions')::integer <= (
    SELECT count(*) FROM sessions s JOIN tokens t ON t.id = s.token_id
    WHERE s.root_id = $1 AND s.end_reason IS NULL AND above.id = ANY (t.path))`;

// In these two statements, $1 to $4 are a PhoneWanted.
const CLAIM_DEVICE = prepared(
  'claim_device',
  `WITH chosen AS (
     SELECT d.id, $4 AND d.kept_for IS NULL AS newly_kept
     FROM suitable_devices($1, $2, $3, $4) s JOIN devices d USING (id)
     WHERE s.state = 'free' AND d.state = 'free' AND s.online AND s.host_up AND ($5::text[] IS NULL OR s.id = ANY ($5))
     ORDER BY s.number LIMIT 1 FOR UPDATE OF d
   )
   UPDATE devices SET state = 'leased', session_id = $6, epoch = nextval('epochs'), kept_for = CASE WHEN $4 THEN $3 END
   FROM chosen WHERE devices.id = chosen.id RETURNING devices.id, host, epoch, newly_kept, clock_timestamp() AS at`,
);
type Claimed = { id: string; host: string; epoch: number; newly_kept: boolean; at: Date };

const READ_POOL = prepared(
  'read_pool_for_refusal',
  `SELECT EXISTS (SELECT FROM responsive_workers) AS "anyWorker",
     EXISTS (SELECT FROM named_devices($1, $2) WHERE id IS DISTINCT FROM $1 OR coalesce(kept_for, $3) = $3) AS known,
     bool_or(state IN ('free', 'cleaning') AND online AND host_up AND id <> ALL ($5)) AS "readySoon",
     bool_and(NOT host_up) AS "allHostsDown", bool_and(NOT online) AS "allOffline"
   FROM suitable_devices($1, $2, $3, $4)`,
);

const COUNT_KEPT = 'SELECT count(*) FROM devices WHERE kept_for = $1 AND wipe';

async function claimDevice(
  tx: Transaction,
  sessionId: string,
  wanted: PhoneWanted,
  { setAside, choice }: Share,
  keptLimit: number,
): Promise<Claimed | Refused> {
  const [deviceName, tokenPath, owner] = wanted;
  const [device] = await tx.query<Claimed>(CLAIM_DEVICE, [...wanted, choice, sessionId]);
  if (!device) {
    const pool = await tx.one<PoolFacts>(READ_POOL, [...wanted, setAside]);
    return noPhoneRefusal(pool, deviceName !== null || tokenPath !== null);
  }
  const tooMany =
    device.newly_kept && keptLimitRefusal((await tx.one<{ count: number }>(COUNT_KEPT, [owner])).count, keptLimit);
  // Throwing rolls the claim back.
  if (tooMany) throw tooMany;
  return device;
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
  // The lease starts at the claim. If this process stalled before it, the phone may have been another's until then.
  const ttlEnd = new Date(device.at.getTime() + live.caveats.phone_ttl_seconds * 1000);
  const [expiresAt, lapseReason] = live.expires_at <= ttlEnd ? [live.expires_at, 'token_expired'] : [ttlEnd, 'ttl'];
  const number = fabric.length + 1;
  const who = { token_id: token.id, owner: token.issuer, agent: token.subject };
  const entry = leaseEntry({ number, ...who, device_id: device.id, started_at: device.at });
  const mac = rowMac(keyring, fabric.head, auditFields(id, entry));
  tx.send(INSERT_SESSION, [
    ...[id, number, token.id, token.root_id, token.issuer, token.subject, device.id, device.host, device.epoch],
    ...[start.state ?? 'clean', device.at, expiresAt, lapseReason],
    ...[newHead(keyring, 'steps', mac), newHead(keyring, 'sessions', mac), entry.detail, mac, device.newly_kept],
  ]);
  return expiresAt;
}

/** Claims a phone and queues the session's first call. The start is charged when a worker admits that call. */
export function leasePhone({ db, keyring }: Store, request: LeaseRequest): Promise<Leased | Refused> {
  const { token, start, plan, idempotency, limits } = request;
  return db.transaction(async (tx) => {
    lockStarts(tx);
    lockTree(tx, token.root_id);
    const [earlier, live, fabric, unpaid] = await Promise.all([
      idempotency && findByKey(tx, keyring, idempotency),
      readLiveToken(tx, token.id),
      tx.one<FabricRow>(READ_FABRIC, [limits.PHONE_MAX_SESSIONS !== undefined]),
      tx.one<{ count: number }>(COUNT_UNPAID_STARTS, [token.issuer, token.root_id]),
    ]);
    if (earlier) {
      const sql = 'SELECT host, device_id, expires_at FROM sessions WHERE id = $1';
      return { ...(await tx.one<Leased>(sql, [earlier.session_id])), ...earlier };
    }
    const subtreeIsFull =
      live.caveats.phone_max_sessions !== undefined &&
      (await tx.query(FULL_ANCESTORS, [token.root_id, live.path])).length > 0;
    const facts = { token: live, paused: fabric.paused, subtreeIsFull, unpaidStarts: unpaid.count };
    const refusal = startRefusal(start, plan.policy, facts);
    if (refusal?.code === 'token_exhausted' && live.status === 'active')
      await exhaustTokens(tx, token.root_id, live.path, plan.policy.costs.start);
    if (refusal) return { refusal };

    const sessionId = randomUUID();
    const tokenPath = live.caveats.phone_devices ? live.path : null;
    const wanted: PhoneWanted = [start.device ?? null, tokenPath, token.issuer, start.state === 'persistent'];
    const share = await shareOf(tx, wanted);
    const device =
      capRefusal(fabric.active, share.setAside, limits.PHONE_MAX_SESSIONS) ??
      (await claimDevice(tx, sessionId, wanted, share, limits.PHONE_MAX_KEPT_PER_OWNER));
    if ('refusal' in device) {
      if (device.refusal.code === 'pool_full') recordWaiting(tx, wanted);
      return device;
    }
    stopWaiting(tx, token.issuer);

    const expires_at = insertSession(tx, keyring, sessionId, request, { live, fabric, device });
    const command = await enqueue(tx, keyring, { sessionId, tokenId: token.id, plan, idempotency });
    // Only a token that expired within this very transaction gets here.
    if (!command?.added) throw tokenDead('expired');
    return { ...command, host: device.host, device_id: device.id, expires_at, finished: false };
  });
}
