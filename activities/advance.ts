import { setTimeout as sleep } from 'node:timers/promises';
import { outcomeUnknown } from '../core/errors.js';
import { type Task, traitsOf } from '../core/plan.js';
import { VersionConflict } from '../store/database.js';
import { adoptOpenStep } from '../store/record-step.js';
import { type Command, loadCommand, type SessionState } from '../store/session-state.js';
import { stepIsAbandoned } from '../store/workers.js';
import { admit } from './admit.js';
import type { Host } from './host.js';
import { type OwnerWait, type RunningCommand, settle } from './running-command.js';
import { Step } from './step.js';

const OPEN_STEP_POLL_MS = 100;

/** How a command ended. This lands in Temporal's history. */
export type Report = { outcome: string; seq: number; requestId?: string };

/** A report, or what the workflow must do for the command to go on. */
export type Advanced = Report | { next: 'long' } | ({ next: 'owner' } & OwnerWait);

export interface AdvanceOptions {
  mayRunLong: boolean;
  /** False when a step that needs its owner is to answer `approval_pending` at once. */
  mayWait: boolean;
}

/**
 * Takes a command's steps from wherever it stands, until it is done or needs the workflow. A second run repeats
 * nothing. It returns what was settled, and waits for a step that is still open or, if no worker is running that
 * step, records that its outcome is unknown.
 */
export async function advance(
  host: Host,
  sessionId: string,
  id: string,
  { mayRunLong, mayWait }: AdvanceOptions,
): Promise<Advanced> {
  let command = await loadCommand(host.store, sessionId, id);
  for (let repeats = 0; isRunning(command); ) {
    const { session, plan, results } = command;
    const task = plan.tasks[results.length] as Task;
    const traits = traitsOf(task);
    if (traits.long && !mayRunLong) return { next: 'long' };

    // A long step that changes nothing, such as a wait, can be taken up where another worker left it.
    const resumable = session.open_step?.command_id === id && traits.long && traits.changes === 'nothing';
    const after: RunningCommand | undefined =
      session.open_step && !resumable
        ? await awaitOpenStep(host, session)
        : await takeStep(host, command, new Step(host, command, task, repeats), mayWait).catch(ignoreConflict);
    if (after?.waiting) return { next: 'owner', ...after.waiting };
    repeats = after?.results.length === results.length ? repeats + 1 : 0;
    command = after ?? (await loadCommand(host.store, sessionId, id));
  }
  const last = command?.results.at(-1);
  const requestId =
    last?.ok === false && last.error === 'approval_pending' ? String(last.details?.request_id) : undefined;
  return { outcome: outcomeOf(command), seq: command?.session.seq ?? 0, requestId };
}

async function takeStep(host: Host, before: RunningCommand, step: Step, mayWait: boolean): Promise<RunningCommand> {
  const prepared = await step.prepare();
  let command = before;
  if (command.session.open_step) await adoptOpenStep(host.store.db, command.session, host.worker);
  else command = await admit(host, command, prepared, await step.attachments(prepared), mayWait);
  if (command.session.open_step) command = await settle(host, command, await step.execute(command, prepared));

  const { id: sessionId, seq } = command.session;
  const outcome =
    command.results.length > before.results.length ? outcomeOf(command) : command.waiting ? 'waiting' : 'ok';
  host.log.info({ requestId: command.plan.requestId, sessionId, seq, type: prepared.type, outcome }, 'step');
  return command;
}

async function awaitOpenStep(host: Host, session: SessionState): Promise<undefined> {
  // This process runs one command of a session at a time, so an open step of its own has been dropped.
  const abandoned = session.open_step?.worker === host.worker || (await stepIsAbandoned(host.store.db, session.id));
  if (abandoned) await settleAbandonedStep(host, session);
  else await sleep(OPEN_STEP_POLL_MS, undefined, { signal: host.shutdownSignal });
}

/** Records the open step as `outcome_unknown`, without touching the phone. */
export async function settleAbandonedStep(host: Host, { id, open_step, audit_head }: SessionState): Promise<void> {
  const command = open_step ? await loadCommand(host.store, id, open_step.command_id) : undefined;
  if (!isRunning(command) || !command.session.audit_head.equals(audit_head)) return;
  const failure = outcomeUnknown('The worker running this step stopped before it could report.').toFailure();
  if (!(await settle(host, command, { failure }, open_step?.worker).catch(ignoreConflict))) return;
  const { plan, session } = command;
  host.log.warn({ requestId: plan.requestId, sessionId: id, seq: session.seq }, 'step abandoned; outcome unknown');
}

function isRunning(command: Command | undefined): command is RunningCommand {
  return command !== undefined && !command.finished && command.plan !== null;
}

function outcomeOf(command: Command | undefined): string {
  const last = command?.results.at(-1);
  return last ? (last.ok ? 'ok' : last.error) : 'withdrawn';
}

function ignoreConflict(error: unknown): undefined {
  if (!(error instanceof VersionConflict)) throw error;
}
