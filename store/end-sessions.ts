import type { EndReason } from '../core/lifecycle.js';
import type { StopperRole } from '../core/stopping.js';
import type { AccessScope } from './access-scope.js';
import { recordAuthorityEvent } from './authority.js';
import type { Database, Transaction } from './database.js';
import { lockTree } from './locks.js';
import type { Store } from './store.js';

/** Ending sessions. Authority ends with the commit; workflows and phones follow from the outbox. */

/** The caller who ends a session, kills it, halts the fabric or revokes a token. */
export interface Stopper {
  actor: string;
  role: StopperRole;
  /** The token that an agent called with. An agent can take any name, so the record of authority shows this too. */
  tokenId?: string;
  note?: string;
}

/** A bare name stands for an operator who acts outside the API, such as through Temporal. */
export const asStopper = (by: Stopper | string): Stopper =>
  typeof by === 'string' ? { actor: by, role: 'admin' } : by;

/** What the record of authority keeps of a stop, beside its actor. */
export const stopDetail = ({ note, tokenId }: Stopper) => ({
  ...(note && { reason: note }),
  ...(tokenId && { by_token: tokenId }),
});

/** `which` selects sessions `s`, with parameters from $5. The caller holds the locks that cover them. */
async function endSessions(
  tx: Transaction,
  reason: EndReason,
  by: Stopper | undefined,
  which: string,
  values: unknown[],
): Promise<number> {
  const { count } = await tx.one<{ count: number }>(
    `WITH ended AS (
       UPDATE sessions s SET ended_at = least(expires_at, at),
         end_reason = CASE WHEN expires_at > at THEN $1 ELSE lapse_reason END,
         ended_by = CASE WHEN expires_at > at THEN $2 END,
         ended_as = CASE WHEN expires_at > at THEN $3 END,
         end_note = CASE WHEN expires_at > at THEN $4 END,
         final_budget = (
           SELECT min(budget_remaining) FROM balances WHERE token_id = ANY ((SELECT path FROM tokens WHERE id = s.token_id)::uuid[]))
       FROM clock_timestamp() at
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
    [reason, by?.actor, by?.role, by?.note, ...values],
  );
  return count;
}

export interface SessionKey {
  id: string;
  root_id: string;
}

/** For a caller that holds the tree's lock. A session past its deadline ends for that reason instead. */
export function endLockedSession(tx: Transaction, id: string, reason: EndReason, by?: Stopper): Promise<number> {
  return endSessions(tx, reason, by, 's.id = $5', [id]);
}

/** Ends the sessions of these tokens and their descendants, for a caller that holds the tree's lock. */
export function endSessionsUnder(tx: Transaction, rootId: string, tokenIds: string[], reason: EndReason, by?: Stopper) {
  const under = 's.root_id = $5 AND (SELECT path FROM tokens WHERE id = s.token_id) && $6::uuid[]';
  return endSessions(tx, reason, by, under, [rootId, tokenIds]);
}

/** For a caller that holds the fabric's lock. */
export function endEverySession(tx: Transaction, by: Stopper): Promise<number> {
  return endSessions(tx, 'global_halt', by, 'true', []);
}

export function endSession(db: Database, session: SessionKey, reason: EndReason, by?: Stopper): Promise<number> {
  return db.transaction((tx) => {
    lockTree(tx, session.root_id);
    return endLockedSession(tx, session.id, reason, by);
  });
}

/** An end by someone above the agent, which goes on the record. */
export function endForAgent({ db, keyring }: Store, by: Stopper, session: SessionKey & { owner: string }) {
  return db.transaction(async (tx) => {
    lockTree(tx, session.root_id);
    if ((await endLockedSession(tx, session.id, 'agent', by)) === 0) return;
    const event = { actor: by.actor, action: 'end', target: session.id, owner: session.owner };
    await recordAuthorityEvent(tx, keyring, { ...event, detail: stopDetail(by) });
  });
}

/** Ends the scope's sessions whose deadline has passed, whether or not their timers have fired. It locks a tree at a time. */
export async function endLapsedSessions(db: Database, scope: AccessScope = { admin: true }): Promise<void> {
  const trees = await db.query<{ root_id: string }>(
    `SELECT DISTINCT root_id FROM sessions s WHERE end_reason IS NULL AND expires_at <= statement_timestamp()
       AND ($1 OR owner = $2 OR (SELECT $3::uuid = ANY (path) FROM tokens WHERE id = s.token_id))`,
    [scope.admin, scope.owner, scope.tokenId],
  );
  for (const { root_id } of trees) {
    await db.transaction((tx) => {
      lockTree(tx, root_id);
      return endSessions(tx, 'ttl', undefined, 's.root_id = $5 AND s.expires_at <= statement_timestamp()', [root_id]);
    });
  }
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
