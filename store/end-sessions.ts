import type { EndReason } from '../core/lifecycle.js';
import { recordAuthorityEvent } from './authority.js';
import type { Database, Transaction } from './database.js';
import { lockFabric, lockTree } from './locks.js';
import type { Store } from './store.js';

/** Ending sessions. Authority ends with the commit; workflows and phones follow from the outbox. */

/** `which` selects sessions `s`, with parameters from $2. The caller holds the locks that cover them. */
export async function endSessions(
  tx: Transaction,
  reason: EndReason,
  which: string,
  values: unknown[],
): Promise<number> {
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
    await recordAuthorityEvent(tx, keyring, { actor, action: 'end', target: session.id, owner: session.owner });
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
