import type { SessionFilter } from '../core/api/requests.js';
import type { Session } from '../core/api/resources.js';
import { actionsRemaining } from '../core/caveats.js';
import { END_REASONS, END_STATUS, workflowIdOf } from '../core/lifecycle.js';
import { type AccessScope, visibleTo } from './access-scope.js';
import { STEPS } from './audit.js';
import { prepared, type Queryable } from './database.js';
import type { SessionKey } from './end-sessions.js';
import { Conditions, type Paged, readPage } from './paging.js';
import { search } from './search.js';
import { AUTHORITY_JOIN } from './tokens.js';

/** Reading sessions. */

export type StoredSession = Omit<Session, 'workflow_url'>;

type Row = Omit<StoredSession, 'status' | 'workflow_id' | 'actions_remaining' | `${string}_at`> & {
  number: number;
  started_at: Date;
  expires_at: Date;
  ended_at: Date | null;
  taken_over_at: Date | null;
};

// PostgreSQL leaves out a left join whose table no condition uses.
const TABLES = 'sessions s LEFT JOIN tokens t ON t.id = s.token_id';

/** A session's owner is its token's issuer, so an owner's own list needs no token. */
const inScope = (scope: AccessScope) =>
  scope.admin || scope.tokenId
    ? visibleTo(new Conditions(), scope)
    : new Conditions().add('s.owner = ?', scope.owner ?? '');

const USED_APP = `EXISTS (
  SELECT FROM audit WHERE target = ? AND session_id = s.id AND type IN ('launch', 'observe') AND NOT settles
    AND octet_length(target) <= 255)`;

// The page is chosen first, so that balances and last steps are read for its rows alone.
const select = (chosen: string) => `
  SELECT s.number, s.id, s.end_reason, s.ended_by, s.ended_as, s.end_note, s.state, s.token_id, s.owner, s.agent, s.device_id, t.caveats, s.started_at,
    s.expires_at, s.ended_at, s.seq AS steps, s.denials, s.actions_used, chain.budget_left AS budget_remaining, s.final_budget,
    CASE WHEN s.end_reason IS NULL THEN s.taken_over_at END AS taken_over_at,
    (SELECT id FROM owner_requests WHERE id = s.request_id AND status = 'pending') AS pending_request_id,
    (SELECT to_json(step) FROM (${STEPS} WHERE a.session_id = s.id AND a.seq = s.seq) step) AS last_step
  FROM (${chosen}) s JOIN tokens t ON t.id = s.token_id ${AUTHORITY_JOIN}`;

function toSession({ number: _, id, ...row }: Row): StoredSession {
  return {
    id,
    status: row.end_reason ? END_STATUS[row.end_reason] : 'active',
    ...row,
    workflow_id: workflowIdOf(id),
    started_at: row.started_at.toISOString(),
    expires_at: row.expires_at.toISOString(),
    ended_at: row.ended_at?.toISOString() ?? null,
    taken_over_at: row.taken_over_at?.toISOString() ?? null,
    actions_remaining: actionsRemaining(row.caveats, row.actions_used),
  };
}

export async function listSessions(
  db: Queryable,
  scope: AccessScope,
  filter: SessionFilter,
): Promise<Paged<StoredSession>> {
  const where = search(inScope(scope), filter.q, 's.names', ['s.id', 's.token_id'])
    .add(USED_APP, filter.app)
    .add('s.started_at >= ?', filter.since)
    .add('s.started_at < ?', filter.until)
    .add('s.agent = ?', filter.agent)
    .add('s.owner = ?', filter.owner)
    .add('s.device_id = ?', filter.device)
    .add('t.path @> ARRAY[?::uuid]', filter.token);
  if (filter.denied) where.raw('s.denials > 0');
  if (filter.status === 'active') where.raw('s.end_reason IS NULL');
  else if (filter.status)
    where.add(
      's.end_reason = ANY (?)',
      END_REASONS.filter((it) => END_STATUS[it] === filter.status),
    );
  const chosen = `SELECT s.number FROM ${TABLES} ${where.paged('s.number', 'DESC', filter)}`;
  const sql = `
    SELECT page.*, t.caveat_bytes + coalesce(octet_length(last_step::text), 0) AS row_bytes
    FROM (${select(`SELECT * FROM sessions WHERE number = ANY (ARRAY(${chosen}))`)}) page
    JOIN tokens t ON t.id = page.token_id`;
  return readPage(db, { sql, values: where.values, key: 'number', order: 'DESC' }, filter, toSession);
}

const READ = prepared('read_session', select('SELECT * FROM sessions WHERE id = $1'));

export async function readSession(db: Queryable, id: string): Promise<StoredSession> {
  return toSession(await db.one<Row>(READ, [id]));
}

export interface FoundSession extends SessionKey {
  token_id: string;
  owner: string;
  seq: number;
  /** Past its deadline, and not yet marked as ended. */
  lapsed: boolean;
  /** Still live, or finishing a step that an end would cut short. */
  stoppable: boolean;
}

/** The session, if it is in the scope. */
export async function findSession(db: Queryable, scope: AccessScope, id: string): Promise<FoundSession | undefined> {
  const where = visibleTo(new Conditions(), scope).add('s.id = ?', id);
  const rows = await db.query<FoundSession>(
    `SELECT s.id, s.root_id, s.token_id, s.owner, s.seq, s.end_reason IS NULL AND s.expires_at <= now() AS lapsed,
       s.end_reason IS NULL OR (s.open_step IS NOT NULL AND NOT s.interrupted) AS stoppable
     FROM ${TABLES} ${where.paged('s.number', 'DESC', {})}`,
    where.values,
  );
  return rows[0];
}

const READ_END = prepared(
  'read_session_end',
  'SELECT end_reason, ended_by, ended_as, end_note FROM sessions WHERE id = $1',
);

export function readSessionEnd(db: Queryable, id: string) {
  return db.one<Pick<Session, 'end_reason' | 'ended_by' | 'ended_as' | 'end_note'>>(READ_END, [id]);
}

export async function countActiveSessions(db: Queryable): Promise<number> {
  return (await db.one<{ count: number }>('SELECT count(*) FROM sessions WHERE end_reason IS NULL')).count;
}

export function activeSessions(db: Queryable) {
  return db.query<SessionKey & { token_id: string; owner: string; seq: number }>(
    'SELECT id, root_id, token_id, owner, seq FROM sessions WHERE end_reason IS NULL',
  );
}

/** Of these sessions, the ones that ended a while ago, and whether any worker could still close their workflows. */
export function endedSessionsAmong(db: Queryable, ids: string[], hostLostSeconds: number) {
  return db.query<{ id: string; end_reason: NonNullable<Session['end_reason']>; host_lost: boolean }>(
    `SELECT id, end_reason, host NOT IN (SELECT host FROM workers WHERE seen_at > now() - make_interval(secs => $2)) AS host_lost
     FROM sessions WHERE id = ANY ($1) AND workflow_told AND ended_at < now() - interval '2 seconds'`,
    [ids, hostLostSeconds],
  );
}
