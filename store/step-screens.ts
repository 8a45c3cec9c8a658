import type { RecordedStep, StepScreen } from '../core/api/resources.js';
import type { Queryable, Transaction } from './database.js';
import type { Keyring } from './keyring.js';
import { listRequests } from './owner-requests.js';
import type { SessionState } from './session-state.js';
import type { Store } from './store.js';

/** The screens of a recorded session's steps, and the logs of any session's crashes. */

const context = (part: string, sessionId: string, seq: number) => `step ${part} ${sessionId} ${seq}`;

export function saveStepScreen(
  tx: Transaction,
  keyring: Keyring,
  session: SessionState,
  step: RecordedStep,
  keepDays: number,
): void {
  const { id, seq, owner } = session;
  const { screenshot, ...screen } = step.screen ?? {};
  tx.send(
    `INSERT INTO step_screens (session_id, seq, owner, content, picture, purge_at)
     VALUES ($1, $2, $3, $4, $5, now() + make_interval(days => $6))`,
    [
      ...[id, seq, owner],
      keyring.encrypt({ ...step, screen: step.screen && screen }, context('content', id, seq)),
      screenshot && keyring.encrypt(screenshot, context('picture', id, seq)),
      keepDays,
    ],
  );
}

export async function saveCrashLog(
  db: Queryable,
  keyring: Keyring,
  { id, seq, owner }: SessionState,
  log: string,
  keepDays: number,
): Promise<void> {
  await db.query(
    `INSERT INTO step_screens (session_id, seq, owner, crash_log, purge_at)
     VALUES ($1, $2, $3, $4, now() + make_interval(days => $5))
     ON CONFLICT (session_id, seq) DO UPDATE SET crash_log = excluded.crash_log`,
    [id, seq, owner, keyring.encrypt(log, context('crash log', id, seq)), keepDays],
  );
}

/** What was recorded of a step or, failing that, what its owner was shown when asked about it. */
export async function readStepScreen(store: Store, sessionId: string, seq: number): Promise<RecordedStep> {
  const { db, keyring } = store;
  const [row] = await db.query<Record<'content' | 'picture' | 'crash_log', Buffer | null>>(
    'SELECT content, picture, crash_log FROM step_screens WHERE session_id = $1 AND seq = $2',
    [sessionId, seq],
  );
  const crash = row?.crash_log && {
    crash_log: keyring.decrypt<string>(row.crash_log, context('crash log', sessionId, seq)),
  };
  if (row?.content) {
    const step = { ...keyring.decrypt<RecordedStep>(row.content, context('content', sessionId, seq)), ...crash };
    const screenshot =
      row.picture && keyring.decrypt<StepScreen['screenshot']>(row.picture, context('picture', sessionId, seq));
    return step.screen && screenshot ? { ...step, screen: { ...step.screen, screenshot } } : step;
  }
  const [asked] = await db.query<{ id: string }>(
    'SELECT id FROM owner_requests WHERE session_id = $1 AND $2 IN (seq, used_seq)',
    [sessionId, seq],
  );
  const [request] = asked ? (await listRequests(store, { admin: true }, asked)).items : [];
  return {
    action: request?.action ?? null,
    target: request?.target ?? null,
    screen: request?.screen ?? null,
    ...crash,
  };
}
