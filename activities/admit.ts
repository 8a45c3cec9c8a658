import { type Decision, decide, endReasonOf } from '../core/admission.js';
import type { RecordedStep } from '../core/api/resources.js';
import { hasPermission } from '../core/checks.js';
import { cancelled, outcomeUnknown } from '../core/errors.js';
import type { Hidden } from '../core/hidden-fields.js';
import { approvalPending, type CurrentRequest } from '../core/owner-requests.js';
import type { PreparedStep } from '../core/step.js';
import { admissionRecord, denialRecord } from '../core/step-record.js';
import type { TypedText } from '../core/typed-text.js';
import { recordAuthorityEvent } from '../store/authority.js';
import { type Transaction, VersionConflict } from '../store/database.js';
import { endLockedSession } from '../store/end-sessions.js';
import { exhaustTokens } from '../store/end-tokens.js';
import {
  openRequest,
  type RequestSummary,
  readCurrentRequest,
  useRequest,
  withdrawRequest,
} from '../store/owner-requests.js';
import {
  deleteCommand,
  markCommandWaiting,
  markShadowRecorded,
  saveHiddenFields,
  saveTypedText,
} from '../store/record-step.js';
import { setTtlState } from '../store/session-clock.js';
import { lockForAdmission, readSessionState, type SessionState } from '../store/session-state.js';
import { saveStepScreen } from '../store/step-screens.js';
import type { Host } from './host.js';
import { actingSession, endIfUnusable, type RunningCommand, stopCommand, writeStep } from './running-command.js';

/** What is stored beside a step's row. */
export interface Attachments {
  typed: TypedText;
  typedIfRun?: (typed: TypedText) => TypedText;
  hidden: Hidden;
  /** The step as its owner is shown it, if it is recorded or held. */
  view?: RecordedStep;
  summary?: RequestSummary;
  records: boolean;
}

/** Decides on the step under the brakes' lock, and commits the decision. The step may run if it is then open. */
export async function admit(
  host: Host,
  before: RunningCommand,
  step: PreparedStep,
  attached: Attachments,
  mayWait: boolean,
) {
  const { db, keyring } = host.store;
  const after = await db.transaction(async (tx): Promise<RunningCommand> => {
    const [call, session] = await Promise.all([
      lockForAdmission(tx, before.session.root_id, before.id),
      readSessionState(tx, before.session.id),
    ]);
    if (!call || !session?.audit_head.equals(before.session.audit_head)) throw new VersionConflict();
    let command: RunningCommand = { ...before, session, readAtMs: performance.now() };

    const decision = decide(session, step, command.plan, await readCurrentRequest(tx, keyring, session.request_id));
    if (decision.verdict === 'stopped') {
      if (!session.end_reason && endReasonOf(session)) await endLockedSession(tx, session.id, session.lapse_reason);
      return stopCommand(host, tx, command, decision.error);
    }
    if (call.cancelled) {
      const asked = decision.verdict === 'held' && decision.request;
      return stopCommand(host, tx, command, asked ? approvalPending(asked) : cancelled());
    }
    // The caller has stopped waiting, or the session's start has not run yet.
    if (!call.wanted || (session.seq === 0 && step.type !== 'start')) {
      if (call.admitted)
        return stopCommand(host, tx, command, outcomeUnknown('The call was cut short after some of its steps.'));
      deleteCommand(tx, command.id);
      return { ...command, results: [], finished: true };
    }

    command = remember(host, tx, command, attached, decision.verdict === 'admitted');
    if (decision.verdict === 'held') {
      const waitsUntil = call.waits_until ?? new Date(session.now.getTime() + (command.plan.waitForOwnerMs ?? 0));
      return hold(host, tx, command, step, { ...attached, ...decision }, mayWait ? waitsUntil : session.now);
    }
    if (decision.verdict === 'denied')
      command = writeStep(host, tx, command, denialRecord(session, step, decision.refusal));
    else command = await open(host, tx, command, step, decision);

    if (attached.records && attached.view)
      saveStepScreen(tx, keyring, command.session, attached.view, command.plan.policy.recordDays);
    if (decision.exhaustBelow) await exhaustTokens(tx, session.root_id, session.path, decision.exhaustBelow);
    if (command.plan.policy.mode === 'shadow') await recordShadowRefusal(host, tx, session);
    return command;
  });
  return endIfUnusable(host, after);
}

async function open(
  host: Host,
  tx: Transaction,
  command: RunningCommand,
  step: PreparedStep,
  { cost, uses, voids }: Decision & { verdict: 'admitted' },
) {
  const { session, plan } = command;
  if (uses) useRequest(tx, session.id, uses.id, session.seq + 1);
  if (voids) withdrawRequest(tx, session.id);
  // Each of an owner's inputs puts off the end of an idle takeover.
  if (voids || (plan.actor && 'effect' in step)) await setTtlState(tx, session.id, plan.actor ? 'takeover' : 'running');

  const detail = uses?.kind === 'approval' ? [step.detail, 'approved'].filter(Boolean).join('; ') : step.detail;
  const record = admissionRecord(actingSession(command), { ...step, detail }, cost);
  if (uses?.reply && record.result?.ok) record.result.answer = uses.reply;
  const open_step = 'effect' in step ? { type: step.type, command_id: command.id, worker: host.worker } : null;
  return writeStep(host, tx, command, record, { open_step, debit: cost });
}

/** The step is refused at no cost, and opens a request if none is open for it. Its call waits until `waitsUntil`. */
async function hold(
  host: Host,
  tx: Transaction,
  before: RunningCommand,
  step: PreparedStep,
  held: Attachments & Decision & { verdict: 'held' },
  waitsUntil: Date,
): Promise<RunningCommand> {
  const { session, plan } = before;
  let [command, request]: [RunningCommand, Pick<CurrentRequest, 'id' | 'kind' | 'expires_at'> | undefined] = [
    before,
    held.request,
  ];
  if (!request) {
    const content = {
      summary: held.summary as RequestSummary,
      screen: held.view?.screen ?? null,
      keepDays: plan.policy.recordDays,
    };
    request = await openRequest(tx, host.store.keyring, session.id, session.seq + 1, { ...held.hold, ...content });
    const refusal = { failure: approvalPending(request).toFailure(), reason: 'approval_pending' };
    command = writeStep(
      host,
      tx,
      before,
      { ...denialRecord(session, step, refusal), result: undefined },
      { held: true },
    );
  }
  const waitMs = Math.min(waitsUntil.getTime(), request.expires_at.getTime()) - session.now.getTime();
  if (waitMs <= 0) return stopCommand(host, tx, command, approvalPending(request));
  markCommandWaiting(tx, command.id, waitsUntil);
  return { ...command, waiting: { requestId: request.id, waitMs } };
}

function remember({ store }: Host, tx: Transaction, command: RunningCommand, attached: Attachments, runs: boolean) {
  const { hidden, typedIfRun } = attached;
  const typed = runs && typedIfRun ? typedIfRun(attached.typed) : attached.typed;
  if (typed !== command.typed) saveTypedText(tx, store.keyring, command.session, typed);
  if (hidden !== command.hidden) saveHiddenFields(tx, store.keyring, command.session.device_id, hidden);
  return { ...command, typed, hidden };
}

/** In shadow mode a token without phone.use gets through, and that goes on record once a session. */
async function recordShadowRefusal({ store }: Host, tx: Transaction, session: SessionState): Promise<void> {
  if (session.shadow_recorded || hasPermission(session, 'phone.use')) return;
  const { id, agent, owner, token_id } = session;
  markShadowRecorded(tx, id);
  const detail = { would_refuse: 'permission_denied', permission: 'phone.use', token_id };
  await recordAuthorityEvent(tx, store.keyring, { actor: agent, action: 'shadow_refusal', target: id, owner, detail });
}
