import { setTimeout as sleep } from 'node:timers/promises';
import { type AuditRow, isOwnSession, type PhoneFabric, type RequestOf, type Session } from '../../client/index.js';
import { connect } from './connect.js';
import { counted, type OutputOptions, print, printItem, remark } from './output.js';
import { type Columns, fields, fromNow, type ListOptions, MAX_PAGE_SIZE, printList, table } from './table.js';
import { caveatFields } from './tokens.js';

const FOLLOW_PAUSE_MS = 300;

export type SessionFilters = Omit<RequestOf<'listSessions'>, 'limit' | 'cursor'>;

export const STEP_COLUMNS: Columns<AuditRow> = {
  SEQ: (it) => it.seq,
  AT: (it) => it.at,
  TYPE: (it) => it.type,
  OUTCOME: (it) => it.outcome,
  COST: (it) => it.cost,
  ACTOR: (it) => it.actor,
  TARGET: (it) => it.target,
  DETAIL: (it) => it.detail,
};

const statusOf = ({ status, end_reason }: Pick<Session, 'status' | 'end_reason'>) =>
  end_reason ? `${status} (${end_reason})` : status;

export const sessionFields = (session: Session) => ({
  id: session.id,
  status: statusOf(session),
  device: `${session.device_id} (${session.state})`,
  ...caveatFields(session.caveats),
  'budget left': session.budget_remaining,
  expires: session.ended_at ? undefined : `${session.expires_at} (${fromNow(session.expires_at)})`,
});

/** Every session that the caller may see. */
export function sessionsSeenBy(fabric: PhoneFabric, filters: SessionFilters, limit = MAX_PAGE_SIZE) {
  const { status, agent, owner, device, token } = filters;
  return fabric.each('listSessions', { status, agent, owner, device, token, limit });
}

export const stepsOf = (fabric: PhoneFabric, id: string, afterSeq = 0) =>
  fabric.each('trace', id, { limit: MAX_PAGE_SIZE, cursor: String(afterSeq) });

async function allStepsOf(fabric: PhoneFabric, id: string): Promise<AuditRow[]> {
  const rows = [];
  for await (const row of stepsOf(fabric, id)) rows.push(row);
  return rows;
}

export async function list(options: ListOptions & SessionFilters) {
  const fabric = await connect();
  const fetchAll = (page: { limit: number }) => sessionsSeenBy(fabric, options, page.limit);
  await printList(options, 'sessions', fetchAll, (sessions) =>
    table<Session>(sessions, {
      ID: (it) => it.id,
      STATUS: statusOf,
      AGENT: (it) => it.agent,
      OWNER: (it) => it.owner,
      DEVICE: (it) => it.device_id,
      STEPS: (it) => it.steps,
      DENIED: (it) => it.denials,
      'BUDGET LEFT': (it) => it.budget_remaining,
      STARTED: (it) => fromNow(it.started_at),
    }),
  );
}

export async function show(id: string, options: OutputOptions) {
  const fabric = await connect();
  const [session, actions] = await Promise.all([fabric.getSession(id), allStepsOf(fabric, id)]);
  print(options, { ...session, actions }, () => [
    ...fields({
      ...sessionFields(session),
      'taken over': (session.status === 'active' && session.taken_over_at) || undefined,
      'waiting on request': session.pending_request_id ?? undefined,
      agent: session.agent,
      owner: session.owner,
      token: session.token_id,
      started: session.started_at,
      ended: session.ended_at ?? undefined,
      'ended by': session.ended_by ? `${session.ended_by} (${session.ended_as})` : undefined,
      reason: session.end_note ?? undefined,
      workflow: session.workflow_url ?? session.workflow_id,
    }),
    '',
    ...table(actions, STEP_COLUMNS),
  ]);
}

export async function trace(id: string, options: OutputOptions) {
  const actions = await allStepsOf(await connect(), id);
  print(options, { actions }, () => table(actions, STEP_COLUMNS));
}

function stepLine({ seq, at, type, outcome, cost, actor, target, detail }: AuditRow): string {
  const cells = [String(seq).padStart(4), at, type.padEnd(10), outcome.padEnd(6), `cost ${cost}`];
  return [...cells, actor && `by ${actor}`, target, detail].filter(Boolean).join('  ');
}

export async function follow(id: string, options: OutputOptions) {
  const fabric = await connect();
  for (let printedSeq = 0; ; await sleep(FOLLOW_PAUSE_MS)) {
    // The status is read first, so that no step can fall between it and the last page.
    const session = await fabric.getSession(id);
    let running = false;
    for await (const row of stepsOf(fabric, id, printedSeq)) {
      running = row.outcome === 'pending';
      if (running) break;
      printItem(options, row, stepLine(row));
      printedSeq = row.seq;
    }
    if (session.status !== 'active' && !running) return remark(`The session is over: ${statusOf(session)}.`);
  }
}

export async function kill(id: string, options: OutputOptions & RequestOf<'kill'>) {
  const done = await (await connect()).kill(id, { revoke: options.revoke, reason: options.reason });
  const revoked = options.revoke ? ` and revoked ${counted(done.tokens_revoked, 'token')}` : '';
  print(options, done, () => [`Ended ${counted(done.sessions_ended, 'session')}${revoked}.`]);
}

export async function end(id: string, options: OutputOptions & RequestOf<'end'>) {
  const fabric = await connect();
  const session = await fabric.end(id, { reason: options.reason });
  if (isOwnSession(session)) await fabric.revoke(session.token_id);
  print(options, session, () => [
    `The session is over: ${statusOf(session)}, after ${counted(session.steps, 'step')}.`,
  ]);
}

export async function events(options: OutputOptions & { after?: string }) {
  const onOpen = () => remark('Waiting for events. Ctrl-C stops.');
  for await (const event of (await connect()).events({ lastEventId: options.after, onOpen })) {
    const { id, at, type, session_id, agent, device_id } = event;
    const state = event.request_id ? [event.request_kind, event.request_id, event.request_status] : [statusOf(event)];
    printItem(options, event, [id, at, type.padEnd(19), session_id, agent, device_id, ...state].join('  '));
  }
}
