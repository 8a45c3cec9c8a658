import type { PhoneFabric } from '../../client/index.js';
import type { AuditRow, LastScreen, Session } from '../../core/api/resources.js';

const MAX_PAGE_ROWS = 1000;

export interface Followed {
  session: Session;
  /** The newest steps, oldest first and without gaps. */
  rows: AuditRow[];
  screen: LastScreen | null;
}

async function readSteps(api: PhoneFabric, id: string, afterSeq: number, lastSeq: number): Promise<AuditRow[]> {
  const rows: AuditRow[] = [];
  for (let seq = afterSeq; seq < lastSeq; seq += MAX_PAGE_ROWS) {
    const input = { cursor: String(seq), limit: Math.min(MAX_PAGE_ROWS, lastSeq - seq) };
    rows.push(...(await api.trace(id, input)).actions);
  }
  return rows;
}

/** Brings a session and its newest `maxRows` steps up to date, reading only the steps that are new or were pending. */
export async function follow(api: PhoneFabric, id: string, maxRows: number, previous?: Followed): Promise<Followed> {
  const session = await api.getSession(id);
  const hiddenSeq = Math.max(0, session.steps - maxRows);

  const known = (previous?.rows ?? []).filter((row) => row.seq > hiddenSeq);
  const firstPending = known.findIndex((row) => row.outcome === 'pending');
  const settled = firstPending === -1 ? known : known.slice(0, firstPending);
  const kept = settled[0]?.seq === hiddenSeq + 1 ? settled : [];

  const fresh = await readSteps(api, id, kept.at(-1)?.seq ?? hiddenSeq, session.steps);
  const screen = previous && fresh.length === 0 ? previous.screen : (await api.lastScreen(id)).screen;
  return { session, rows: [...kept, ...fresh], screen };
}
