import { randomUUID } from 'node:crypto';
import type { RequestFilter } from '../core/api/requests.js';
import type { OwnerRequest, StepScreen } from '../core/api/resources.js';
import { PERMIT_MS, requestExpiry } from '../core/deadline.js';
import { FabricError } from '../core/errors.js';
import type { CurrentRequest, Hold, RequestStatus } from '../core/owner-requests.js';
import type { AccessScope } from './access-scope.js';
import { recordAuthorityEvent } from './authority.js';
import type { Database, Queryable, Transaction } from './database.js';
import type { Keyring } from './keyring.js';
import { lockTree } from './locks.js';
import { Conditions, type Paged, readPage } from './paging.js';
import { setTtlState } from './session-clock.js';
import type { Store } from './store.js';

/** Approvals, questions and calls for a takeover. Each change is made under the lock of the session's token tree. */

export type RequestSummary = Pick<OwnerRequest, 'action' | 'target' | 'message' | 'typed'>;

const context = (part: string, id: string) => `request ${part} ${id}`;

export async function readCurrentRequest(db: Queryable, keyring: Keyring, id: string | null) {
  if (id === null) return undefined;
  const row = await db.one<
    Omit<CurrentRequest, 'fingerprint' | 'reply'> & { fingerprint: Buffer; reply: Buffer | null }
  >('SELECT id, kind, status, fingerprint, expires_at, reply FROM owner_requests WHERE id = $1', [id]);
  const open = (sealed: Buffer, part: string) => keyring.decrypt<string>(sealed, context(part, id));
  return { ...row, fingerprint: open(row.fingerprint, 'fingerprint'), reply: row.reply && open(row.reply, 'reply') };
}

export interface NewRequest extends Hold {
  summary: RequestSummary;
  screen: StepScreen | null;
  keepDays: number;
}

/** Opens a request for the step `seq`, in place of any that is open. */
export async function openRequest(
  tx: Transaction,
  keyring: Keyring,
  sessionId: string,
  seq: number,
  request: NewRequest,
) {
  const id = randomUUID();
  withdrawRequest(tx, sessionId);
  const { now, ...clock } = await setTtlState(tx, sessionId, 'waiting');
  const expires_at = requestExpiry(clock, now);
  const { screenshot, ...screen } = request.screen ?? {};
  tx.send(
    `WITH session AS (
       UPDATE sessions SET request_id = $1, requests_opened = requests_opened + 1 WHERE id = $2 RETURNING owner
     )
     INSERT INTO owner_requests (id, session_id, owner, kind, fingerprint, seq, created_at, expires_at, summary, screen, picture, purge_at)
     SELECT $1, $2, owner, $3, $4, $5, $6, $7, $8, $9, $10, $7::timestamptz + make_interval(days => $11) FROM session`,
    [
      ...[
        id,
        sessionId,
        request.kind,
        keyring.encrypt(request.fingerprint, context('fingerprint', id)),
        seq,
        now,
        expires_at,
      ],
      keyring.encrypt(request.summary, context('summary', id)),
      request.screen && keyring.encrypt(screen, context('screen', id)),
      screenshot && keyring.encrypt(screenshot, context('picture', id)),
      request.keepDays,
    ],
  );
  return { id, kind: request.kind, expires_at };
}

/** Expires the session's open request. The screen of one that was never decided is dropped, since asking is free. */
export function withdrawRequest(tx: Transaction, sessionId: string): void {
  tx.send(
    `WITH forgotten AS (UPDATE sessions SET request_id = NULL WHERE id = $1)
     UPDATE owner_requests SET status = 'expired', decided_at = coalesce(decided_at, clock_timestamp()),
       screen = CASE WHEN status = 'approved' THEN screen END, picture = CASE WHEN status = 'approved' THEN picture END
     WHERE session_id = $1 AND status IN ('pending', 'approved')`,
    [sessionId],
  );
}

/** The step `seq` takes the approval or the answer, which no other step can then use. */
export function useRequest(tx: Transaction, sessionId: string, id: string, seq: number): void {
  tx.send(
    `WITH forgotten AS (UPDATE sessions SET request_id = NULL WHERE id = $1)
     UPDATE owner_requests SET used_seq = $3, status = CASE WHEN status = 'approved' THEN 'used' ELSE status END WHERE id = $2`,
    [sessionId, id, seq],
  );
}

interface Verdict {
  status: 'approved' | 'denied' | 'answered';
  actor: string;
  reply?: string;
}

const ACTION_ON_RECORD = { approved: 'approve', denied: 'deny', answered: 'answer' };

/** For a caller that holds the tree's lock. Returns false if the request can no longer take this verdict. */
export async function recordVerdict(tx: Transaction, keyring: Keyring, id: string, { status, actor, reply }: Verdict) {
  // An owner may take an approval back until it is used. A takeover may outlast the request that called for it.
  const decided = await tx.query(
    `UPDATE owner_requests r SET status = $2, decided_by = $3, decided_at = clock_timestamp(), reply = $4,
       expires_at = CASE WHEN $2 = 'approved' THEN clock_timestamp() + interval '${PERMIT_MS} milliseconds' ELSE r.expires_at END
     FROM sessions s WHERE r.id = $1 AND s.id = r.session_id AND s.end_reason IS NULL AND s.expires_at > clock_timestamp()
       AND (r.status = 'pending' OR (r.status = 'approved' AND $2 = 'denied'))
       AND (r.expires_at > clock_timestamp() OR s.taken_over_at IS NOT NULL) RETURNING 1`,
    [id, status, actor, reply ? keyring.encrypt(reply, context('reply', id)) : null],
  );
  return decided.length > 0;
}

type RequestKey = { id: string; session_id: string; owner: string; root_id: string };

/** Repeating a verdict changes nothing. Any other verdict on a request that is closed is refused. */
export function decideRequest({ db, keyring }: Store, request: RequestKey, verdict: Verdict): Promise<void> {
  const { id, session_id, owner } = request;
  return db.transaction(async (tx) => {
    lockTree(tx, request.root_id);
    if (await recordVerdict(tx, keyring, id, verdict)) {
      await setTtlState(tx, session_id, 'running');
      const event = { actor: verdict.actor, action: ACTION_ON_RECORD[verdict.status], target: id, owner };
      return recordAuthorityEvent(tx, keyring, { ...event, detail: { session_id } });
    }
    const row = await tx.one<{ status: RequestStatus }>('SELECT status FROM owner_requests WHERE id = $1', [id]);
    if (row.status === verdict.status || (row.status === 'used' && verdict.status === 'approved')) return;
    const status = row.status === 'pending' || row.status === 'approved' ? 'expired' : row.status;
    throw new FabricError('request_closed', `This request is ${status} already, so nothing was changed.`, { status });
  });
}

/** Closes the requests whose time has passed. Until then, readers and admission already treat them as expired. */
export async function expireRequests(db: Database): Promise<void> {
  const overdue = `
    SELECT s.id, s.root_id FROM owner_requests r JOIN sessions s ON s.id = r.session_id
    WHERE r.status IN ('pending', 'approved') AND r.expires_at <= statement_timestamp() AND s.taken_over_at IS NULL
      AND ($1::uuid IS NULL OR s.id = $1)`;
  for (const { id, root_id } of await db.query<{ id: string; root_id: string }>(overdue, [null])) {
    await db.transaction(async (tx) => {
      lockTree(tx, root_id);
      if ((await tx.query(overdue, [id])).length === 0) return;
      withdrawRequest(tx, id);
      await setTtlState(tx, id, 'running');
    });
  }
}

type Row = Omit<OwnerRequest, keyof RequestSummary | 'screen' | 'reply' | `${string}_at`> &
  Record<'summary' | 'screen' | 'picture' | 'reply', Buffer | null> & {
    number: number;
    root_id: string;
    created_at: Date;
    expires_at: Date;
    decided_at: Date | null;
  };

const STATUS = `
  CASE WHEN r.status IN ('pending', 'approved') AND least(r.expires_at, s.expires_at) <= now() AND s.taken_over_at IS NULL
    THEN 'expired' ELSE r.status END`;

const ERASED: RequestSummary = { action: null, target: null, message: null, typed: [] };

/** An owner's requests, or for an admin everyone's, newest first. Only one that is asked for by id has its picture. */
export function listRequests(
  { db, keyring }: Store,
  scope: AccessScope,
  filter: RequestFilter & { id?: string },
): Promise<Paged<OwnerRequest & { root_id: string }>> {
  const where = new Conditions()
    .add('r.owner = ?', scope.admin ? filter.owner : (scope.owner ?? ''))
    .add('r.id = ?', filter.id)
    .add('r.session_id = ?', filter.session)
    .add(`(r.status = ? OR ? = 'expired') AND ${STATUS} = ?`, filter.status);
  const sql = `
    SELECT r.number, r.id, r.session_id, s.root_id, r.owner, s.agent, s.device_id, r.kind, ${STATUS} AS status, r.seq,
      r.created_at, least(r.expires_at, s.expires_at) AS expires_at, r.decided_at, r.decided_by, r.summary, r.screen, r.reply,
      CASE WHEN ${where.parameter(filter.id !== undefined)} THEN r.picture END AS picture,
      coalesce(octet_length(r.summary), 0) + coalesce(octet_length(r.screen), 0) AS row_bytes
    FROM owner_requests r JOIN sessions s ON s.id = r.session_id ${where.paged('r.number', 'DESC', filter)}`;
  return readPage<Row, OwnerRequest & { root_id: string }>(
    db,
    { sql, values: where.values, key: 'number', order: 'DESC' },
    filter,
    (stored) => {
      const { number: _, summary, screen, picture, reply, ...row } = stored;
      const open = <Value>(sealed: Buffer, part: string) => keyring.decrypt<Value>(sealed, context(part, row.id));
      return {
        ...row,
        ...(summary ? open<RequestSummary>(summary, 'summary') : ERASED),
        screen: screen && {
          ...open<StepScreen>(screen, 'screen'),
          ...(picture && { screenshot: open<StepScreen['screenshot']>(picture, 'picture') }),
        },
        reply: reply && open<string>(reply, 'reply'),
        created_at: row.created_at.toISOString(),
        expires_at: row.expires_at.toISOString(),
        decided_at: row.decided_at?.toISOString() ?? null,
      };
    },
  );
}
