import pRetry from 'p-retry';
import { asOwner } from '../core/admission.js';
import type { FabricError } from '../core/errors.js';
import { MAX_DENIALS } from '../core/lifecycle.js';
import { type Plan, planFinished } from '../core/plan.js';
import type { StepOutcome } from '../core/step.js';
import { type StepRecord, settlementRecord } from '../core/step-record.js';
import { DatabaseUnavailable, type Transaction } from '../store/database.js';
import { endSession } from '../store/end-sessions.js';
import { closeCommand, recordStepStatement, type StepWrite } from '../store/record-step.js';
import type { Command, SessionState } from '../store/session-state.js';
import { saveCrashLog } from '../store/step-screens.js';
import type { Host } from './host.js';

/** A command that a worker is running. Each write takes it as it stood, and returns it as it now stands. */

// Only this process knows how the step went, so it is worth waiting out a restart of the database.
const SETTLE_RETRIES = { retries: 120, factor: 1, minTimeout: 500 };

export type OwnerWait = { requestId: string; waitMs: number };

export type RunningCommand = Command & { plan: Plan; waiting?: OwnerWait };

/** The time on the database's clock at a moment of `performance.now()`. It errs on the early side. */
export function databaseTime({ session, readAtMs }: Command, momentMs = performance.now()): Date {
  return new Date(session.now.getTime() + Math.floor(momentMs - readAtMs));
}

/** The session with the caller's own authority, which in a takeover is the owner's and not the token's. */
export const actingSession = ({ session, plan }: RunningCommand) => (plan.actor ? asOwner(session) : session);

/** Records how the open step went. Of several that try, the first wins. */
export async function settle(host: Host, command: RunningCommand, outcome: StepOutcome, suspectWorker?: number) {
  const record = settlementRecord(actingSession(command), command.session.open_step?.type ?? '', outcome);
  const write = async () => {
    await keepCrashLog(host, command, outcome);
    const { statement, values, after } = stepWrite(host, command, record, { suspectWorker });
    await host.store.db.query(statement, values);
    return after;
  };
  const after = await pRetry(write, {
    ...SETTLE_RETRIES,
    shouldRetry: ({ error }) => error instanceof DatabaseUnavailable,
  });
  return endIfUnusable(host, after);
}

/** Nothing is kept of an owner's takeover. */
async function keepCrashLog({ store }: Host, { session, plan }: RunningCommand, outcome: StepOutcome): Promise<void> {
  const log = 'failure' in outcome && outcome.failure.error === 'app_crashed' && outcome.failure.details?.log;
  if (log && !plan.actor) await saveCrashLog(store.db, store.keyring, session, String(log), plan.policy.recordDays);
}

type WriteOptions = Partial<Pick<SessionState, 'open_step'> & Pick<StepWrite, 'suspectWorker' | 'held' | 'debit'>>;

/** Sends the rows of a step. The transaction fails if someone else has written since the command was read. */
export function writeStep(
  host: Host,
  tx: Transaction,
  before: RunningCommand,
  record: StepRecord,
  options?: WriteOptions,
) {
  const { statement, values, after } = stepWrite(host, before, record, options);
  tx.send(statement, values);
  return after;
}

function stepWrite(
  { store }: Host,
  before: RunningCommand,
  { change, carried, ...record }: StepRecord,
  { open_step = null, ...options }: WriteOptions = {},
) {
  const { id } = before;
  const plan = carried ? { ...before.plan, carried: { task: before.results.length, value: carried } } : before.plan;
  const results = record.result ? [...before.results, record.result] : before.results;
  const command = {
    id,
    requestId: plan.requestId,
    actor: plan.actor,
    results,
    finished: !!record.result && planFinished(plan, results),
  };
  const session = { ...before.session, ...change, open_step, ...(open_step && { admitted_at: before.session.now }) };
  const { statement, values, head } = recordStepStatement(store.keyring, {
    ...record,
    session,
    command,
    plan: carried ? plan : undefined,
    at: databaseTime(before),
    ...options,
  });
  const after: RunningCommand = {
    ...before,
    plan,
    results,
    finished: command.finished,
    session: { ...session, audit_head: head },
  };
  return { statement, values, after };
}

/** Ends the command with an error that is not a step. */
export function stopCommand(
  { store }: Host,
  tx: Transaction,
  command: RunningCommand,
  error: FabricError,
): RunningCommand {
  const results = [...command.results, { ok: false as const, ...error.toFailure() }];
  // Nothing ran, and the caller is meant to send the same call again.
  const freeKey = results.length === 1 && (error.code === 'approval_pending' || error.code === 'owner_in_control');
  closeCommand(tx, store.keyring, command.id, results, freeKey);
  return { ...command, results, finished: true };
}

/** Rows that cost nothing are kept for good, so a session may write only so many. */
export async function endIfUnusable({ store }: Host, command: RunningCommand): Promise<RunningCommand> {
  const { session, plan, finished, results } = command;
  const startFailed = plan.tasks[0]?.type === 'start' && finished && !results[0]?.ok;
  if (session.denials + session.free_errors >= MAX_DENIALS) await endSession(store.db, session, 'too_many_denials');
  else if (startFailed) await endSession(store.db, session, 'start_failed');
  return command;
}
