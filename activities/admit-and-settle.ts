import pRetry from 'p-retry';
import { decide } from '../core/admission.js';
import { hasPermission } from '../core/checks.js';
import { type FabricError, outcomeUnknown } from '../core/errors.js';
import { MAX_DENIALS, sessionEnded } from '../core/lifecycle.js';
import { type Plan, planFinished } from '../core/plan.js';
import type { PreparedStep, StepOutcome } from '../core/step.js';
import { admissionRecord, denialRecord, type StepRecord, settlementRecord } from '../core/step-record.js';
import { recordAuthorityEvent } from '../store/authority.js';
import { DatabaseUnavailable, type Queryable, type Transaction } from '../store/database.js';
import { endLockedSession, endSession } from '../store/end-sessions.js';
import { exhaustTokens } from '../store/end-tokens.js';
import { lockTree } from '../store/locks.js';
import { closeCommand, debitTokens, markShadowRecorded, recordStep, saveTypedText } from '../store/record-step.js';
import { type Command, lockCommand, readSessionState, type SessionState } from '../store/session-state.js';
import type { Host } from './host.js';

/** The two commits around a step. Each takes the command as it stood, and returns it as it now stands. */

// Only this process knows how the step went, so it is worth waiting out a restart of the database.
const SETTLE_RETRIES = { retries: 120, factor: 1, minTimeout: 500 };

export type RunningCommand = Command & { plan: Plan };

/** Another run of this command, or the API, wrote first. The command must be read again. */
export class VersionConflict extends Error {}

/** The time on the database's clock at a moment of `performance.now()`. It errs on the early side. */
export function databaseTime({ session, readAtMs }: Command, momentMs = performance.now()): Date {
  return new Date(session.now.getTime() + Math.floor(momentMs - readAtMs));
}

/** Decides on the step under the brakes' lock, and commits the decision. The step may run if it is then open. */
export async function admit(host: Host, before: RunningCommand, step: PreparedStep, typed: string[]) {
  const { db, keyring } = host.store;
  const after = await db.transaction(async (tx): Promise<RunningCommand> => {
    lockTree(tx, before.session.root_id);
    const [call, session] = await Promise.all([lockCommand(tx, before.id), readSessionState(tx, before.session.id)]);
    if (!call || !session?.audit_head.equals(before.session.audit_head)) throw new VersionConflict();
    const command = { ...before, session, readAtMs: performance.now(), typed };

    const decision = decide(session, step, command.plan.policy);
    if (decision.verdict === 'ended') {
      if (!session.end_reason) await endLockedSession(tx, session.id, decision.reason);
      return close(host, tx, command, sessionEnded(decision.reason));
    }
    // The caller has stopped waiting, or the session's start has not run yet.
    if (!call.wanted || (session.seq === 0 && step.type !== 'start')) {
      return close(
        host,
        tx,
        command,
        call.admitted && outcomeUnknown('The call was cut short after some of its steps.'),
      );
    }

    const admitted = decision.verdict === 'admitted';
    if (admitted && decision.cost > 0) debitTokens(tx, session.path, decision.cost);
    if (typed !== before.typed) saveTypedText(tx, keyring, session, typed);
    const record = admitted
      ? admissionRecord(session, step, decision.cost)
      : denialRecord(session, step, decision.refusal);
    const open_step =
      admitted && 'effect' in step ? { type: step.type, command_id: command.id, worker: host.worker } : null;
    const recorded = await write(host, tx, command, record, open_step);
    if (decision.exhaustBelow) await exhaustTokens(tx, session.root_id, session.path, decision.exhaustBelow);
    if (command.plan.policy.mode === 'shadow') await recordShadowRefusal(host, tx, session);
    return recorded;
  });
  return endIfUnusable(host, after);
}

/** Records how the open step went. Of several that try, the first wins. */
export async function settle(host: Host, command: RunningCommand, outcome: StepOutcome, suspectWorker?: number) {
  const record = settlementRecord(command.session, command.session.open_step?.type ?? '', outcome);
  const after = await pRetry(() => write(host, host.store.db, command, record, null, suspectWorker), {
    ...SETTLE_RETRIES,
    shouldRetry: ({ error }) => error instanceof DatabaseUnavailable,
  });
  return endIfUnusable(host, after);
}

async function write(
  { store }: Host,
  db: Queryable,
  before: RunningCommand,
  { change, ...record }: StepRecord,
  open_step: SessionState['open_step'],
  suspectWorker?: number,
): Promise<RunningCommand> {
  const { id, plan } = before;
  const results = record.result ? [...before.results, record.result] : before.results;
  const command = { id, requestId: plan.requestId, results, finished: !!record.result && planFinished(plan, results) };
  const session = { ...before.session, ...change, open_step, ...(open_step && { admitted_at: before.session.now }) };
  const head = await recordStep(db, store.keyring, {
    ...record,
    session,
    command,
    at: databaseTime(before),
    suspectWorker,
  });
  if (!head) throw new VersionConflict();
  return { ...before, results, finished: command.finished, session: { ...session, audit_head: head } };
}

function close({ store }: Host, tx: Transaction, command: RunningCommand, error: FabricError | false): RunningCommand {
  const results = error ? [...command.results, { ok: false as const, ...error.toFailure() }] : [];
  closeCommand(tx, store.keyring, command.id, results);
  return { ...command, results, finished: true };
}

/** In shadow mode a token without phone.use gets through, and that goes on record once a session. */
async function recordShadowRefusal({ store }: Host, tx: Transaction, session: SessionState): Promise<void> {
  if (session.shadow_recorded || hasPermission(session, 'phone.use')) return;
  const { id, agent, owner, token_id } = session;
  markShadowRecorded(tx, id);
  const detail = { would_refuse: 'permission_denied', permission: 'phone.use', token_id };
  await recordAuthorityEvent(tx, store.keyring, { actor: agent, action: 'shadow_refusal', target: id, owner, detail });
}

/** Rows that cost nothing are kept for good, so a session may write only so many. */
async function endIfUnusable({ store }: Host, command: RunningCommand): Promise<RunningCommand> {
  const { session, plan, finished, results } = command;
  const startFailed = plan.tasks[0]?.type === 'start' && finished && !results[0]?.ok;
  if (session.denials + session.free_errors >= MAX_DENIALS) await endSession(store.db, session, 'too_many_denials');
  else if (startFailed) await endSession(store.db, session, 'start_failed');
  return command;
}
