import type { EndReason } from '../core/lifecycle.js';
import { recordDeed } from './authority.js';
import type { Database, Queryable, Transaction } from './database.js';
import { lockFabric, lockTree } from './locks.js';
import type { Store } from './store.js';

/** Every way of ending sessions. Authority ends with the commit; workflows and phones follow from the outbox. */

/** `which` selects sessions `s`, with parameters from $2. The caller holds the locks that cover them. */
async function endSessions(tx: Transaction, reason: EndReason, which: string, values: unknown[]): Promise<number> {
  const { count } = await tx.one<{ count: number }>(
    `WITH ended AS (
       UPDATE sessions s SET ended_at = least(expires_at, clock_timestamp()),
         end_reason = CASE WHEN expires_at <= clock_timestamp() THEN lapse_reason ELSE $1 END
       WHERE end_reason IS NULL AND ${which} RETURNING device_id, end_reason, newly_kept AND seq = 0 AS never_used
     ), released AS (
       UPDATE devices d SET state = 'cleaning', kept_for = CASE WHEN NOT never_used THEN kept_for END
       FROM ended WHERE d.id = ended.device_id
     ), interrupted AS (
       UPDATE sessions s SET interrupted = true
       WHERE $1 <> 'token_exhausted' AND id IN (SELECT session_id FROM devices WHERE state = 'cleaning')
         AND end_reason = 'token_exhausted' AND open_step IS NOT NULL AND ${which}
     )
     SELECT count(*) FROM ended WHERE end_reason = $1`,
    [reason, ...values],
  );
  return count;
}

export interface SessionKey {
  id: string;
  root_id: string;
}

/** For a caller that holds the tree's lock. A session past its deadline ends for that reason instead. */
export function endLockedSession(tx: Transaction, id: string, reason: EndReason): Promise<number> {
  return endSessions(tx, reason, 's.id = $2', [id]);
}

export function endSession(db: Database, session: SessionKey, reason: EndReason): Promise<number> {
  return db.transaction((tx) => {
    lockTree(tx, session.root_id);
    return endLockedSession(tx, session.id, reason);
  });
}

/** For the API's own use, when an agent has gone and its credentials may have lapsed. */
export async function endSessionById(db: Database, id: string): Promise<void> {
  await endSession(db, await db.one<SessionKey>('SELECT id, root_id FROM sessions WHERE id = $1', [id]), 'agent');
}

/** An end by someone above the agent, which goes on the record. */
export function endForAgent({ db, keyring }: Store, actor: string, session: SessionKey & { owner: string }) {
  return db.transaction(async (tx) => {
    lockTree(tx, session.root_id);
    if ((await endLockedSession(tx, session.id, 'agent')) === 0) return;
    await recordDeed(tx, keyring, { actor, action: 'end', target: session.id, owner: session.owner });
  });
}

/** Ends the sessions whose deadline has passed, whether or not their timers have fired. */
export async function endLapsedSessions(db: Database): Promise<void> {
  const lapsed = 'end_reason IS NULL AND expires_at <= statement_timestamp()';
  if ((await db.query(`SELECT FROM sessions WHERE ${lapsed} LIMIT 1`)).length === 0) return;
  await db.transaction((tx) => {
    lockFabric(tx);
    return endSessions(tx, 'ttl', lapsed, []);
  });
}

/** Ends sessions on phones that have been unreachable for too long, themselves or through their host. */
export async function endLostSessions(db: Database, lostAfterSeconds: number): Promise<void> {
  const lost = await db.query<SessionKey>(
    `SELECT s.id, s.root_id FROM devices d JOIN sessions s ON s.id = d.session_id
     WHERE d.state = 'leased' AND (d.offline_since < now() - make_interval(secs => $1)
       OR d.host NOT IN (SELECT host FROM workers WHERE seen_at > now() - make_interval(secs => $1)))`,
    [lostAfterSeconds],
  );
  for (const session of lost) await endSession(db, session, 'device_lost');
}

/** Marks these tokens and all their descendants, and ends their sessions. The caller holds the tree's lock. */
async function killTokens(tx: Transaction, rootId: string, ids: string[], fate: 'revoked' | 'exhausted') {
  const [tokens, sessions_ended] = await Promise.all([
    tx.one<{ count: number }>(
      `WITH marked AS (
         UPDATE balances b SET fate = $2 FROM tokens t
         WHERE t.path && $1::uuid[] AND b.token_id = t.id AND (b.fate IS NULL OR ($2 = 'revoked' AND b.fate <> $2))
         RETURNING 1
       ) SELECT count(*) FROM marked`,
      [ids, fate],
    ),
    endSessions(
      tx,
      `token_${fate}`,
      's.root_id = $2 AND (SELECT path FROM tokens WHERE id = s.token_id) && $3::uuid[]',
      [rootId, ids],
    ),
  ]);
  return { tokens_revoked: tokens.count, sessions_ended };
}

/** Exhausts the tokens on `path` that have no use left, or less than `needed` budget. */
export async function exhaustTokens(tx: Transaction, rootId: string, path: string[], needed: number): Promise<void> {
  const spent = await tx.query<{ token_id: string }>(
    'SELECT token_id FROM balances WHERE token_id = ANY ($1) AND (budget_remaining < $2 OR uses_remaining = 0)',
    [path, needed],
  );
  await killTokens(
    tx,
    rootId,
    spent.map((row) => row.token_id),
    'exhausted',
  );
}

export function revokeToken(
  { db, keyring }: Store,
  actor: string,
  token: { id: string; root_id: string; issuer: string },
) {
  return db.transaction(async (tx) => {
    lockTree(tx, token.root_id);
    const detail = await killTokens(tx, token.root_id, [token.id], 'revoked');
    if (detail.tokens_revoked > 0) {
      await recordDeed(tx, keyring, { actor, action: 'revoke', target: token.id, owner: token.issuer, detail });
    }
    return detail;
  });
}

export function killSession(
  { db, keyring }: Store,
  actor: string,
  session: SessionKey & { token_id: string; owner: string },
  { revoke = false } = {},
) {
  return db.transaction(async (tx) => {
    lockTree(tx, session.root_id);
    const killed = await endLockedSession(tx, session.id, 'operator');
    const revoked = revoke
      ? await killTokens(tx, session.root_id, [session.token_id], 'revoked')
      : { tokens_revoked: 0, sessions_ended: 0 };
    const counts = { ...revoked, sessions_ended: killed + revoked.sessions_ended };
    if (counts.sessions_ended + counts.tokens_revoked > 0) {
      const detail = { ...counts, token_id: session.token_id };
      await recordDeed(tx, keyring, { actor, action: 'kill', target: session.id, owner: session.owner, detail });
    }
    return counts;
  });
}

export function haltFabric({ db, keyring }: Store, actor: string, { pause = false } = {}) {
  return db.transaction(async (tx) => {
    lockFabric(tx);
    const [sessions_ended, { paused }] = await Promise.all([
      endSessions(tx, 'global_halt', 'true', []),
      tx.one<{ paused: boolean }>('UPDATE fabric SET paused = paused OR $1 RETURNING paused', [pause]),
    ]);
    const detail = { sessions_ended, paused };
    await recordDeed(tx, keyring, { actor, action: 'halt', detail });
    return detail;
  });
}

export function setPaused({ db, keyring }: Store, actor: string, paused: boolean): Promise<void> {
  return db.transaction(async (tx) => {
    lockFabric(tx);
    tx.send('UPDATE fabric SET paused = $1', [paused]);
    await recordDeed(tx, keyring, { actor, action: paused ? 'pause' : 'resume' });
  });
}

/** The outbox: ended sessions whose workflows have not been told. */
export function sessionsToTell(db: Queryable, limit: number) {
  return db.query<{ id: string; end_reason: EndReason }>(
    'SELECT id, end_reason FROM sessions WHERE end_reason IS NOT NULL AND NOT workflow_told ORDER BY number LIMIT $1',
    [limit],
  );
}

export async function markTold(db: Queryable, ids: string[]): Promise<void> {
  await db.query('UPDATE sessions SET workflow_told = true WHERE id = ANY ($1)', [ids]);
}
