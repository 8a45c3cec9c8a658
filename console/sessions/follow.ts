import type { PhoneFabric } from '../../client/index.js';
import type { AuditRow, LastScreen, Session } from '../../core/api/resources.js';

const MAX_PAGE_ROWS = 1000;

export interface Followed {
  session: Session;
  /** Oldest first. */
  rows: AuditRow[];
  screen: LastScreen | null;
}

/** Which steps to show: every denial, or else the `maxRows` steps that end at `lastSeq`, or at the newest. */
export interface TraceView {
  denials: boolean;
  maxRows: number;
  lastSeq?: number;
}

async function readSteps(api: PhoneFabric, id: string, afterSeq: number, lastSeq: number, denied?: true) {
  const rows: AuditRow[] = [];
  let cursor: string | null = String(afterSeq);
  while (cursor !== null && Number(cursor) < lastSeq) {
    const page = await api.trace(id, { cursor, denied, limit: Math.min(MAX_PAGE_ROWS, lastSeq - Number(cursor)) });
    rows.push(...page.actions);
    cursor = page.next_cursor as string | null;
  }
  return rows;
}

/** Reads only the steps that are new, or were pending. */
async function catchUp(api: PhoneFabric, session: Session, view: TraceView, before: AuditRow[]): Promise<AuditRow[]> {
  if (view.denials) {
    if (before.length >= session.denials) return before;
    return [...before, ...(await readSteps(api, session.id, before.at(-1)?.seq ?? 0, session.steps, true))];
  }
  const lastSeq = Math.min(session.steps, view.lastSeq ?? Infinity);
  const hiddenSeq = Math.max(0, lastSeq - view.maxRows);
  const known = before.filter((row) => row.seq > hiddenSeq);
  const firstPending = known.findIndex((row) => row.outcome === 'pending');
  const settled = firstPending === -1 ? known : known.slice(0, firstPending);
  const kept = settled[0]?.seq === hiddenSeq + 1 ? settled : [];
  return [...kept, ...(await readSteps(api, session.id, kept.at(-1)?.seq ?? hiddenSeq, lastSeq))];
}

/** Brings a session, its steps and its last screen up to date. `previous` must be of the same view. */
export async function follow(api: PhoneFabric, id: string, view: TraceView, previous?: Followed): Promise<Followed> {
  const session = await api.getSession(id);
  const rows = await catchUp(api, session, view, previous?.rows ?? []);
  const unchanged = previous?.session.steps === session.steps && previous.session.last_step?.outcome !== 'pending';
  return { session, rows, screen: unchanged ? previous.screen : (await api.lastScreen(id)).screen };
}
