import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { SessionActivities } from '../activities/session.js';
import {
  actUpdate,
  type CommandRef,
  type CommandReport,
  endSignal,
  killSignal,
  observeUpdate,
  RUN_IS_FULL,
  revokeSignal,
  type SessionArgs,
  type SessionEnd,
  stateQuery,
  type WorkflowState,
} from './messages.js';

/**
 * The session workflow of release 0.1.0, for the runs that it began. A history fixes the order of its timers and
 * activities, down to the order in which promises resolve, so this must not change. Its next run is a current one.
 */

const CALLS_A_RUN = 250;
const MAX_CALLS_A_RUN = 500;
const MIN_TIMER_MS = 100;

const retry = { initialInterval: 200, maximumInterval: 1000 };
const { runCommand } = proxyLocalActivities<SessionActivities>({
  startToCloseTimeout: '30 minutes',
  retry: { ...retry, maximumAttempts: 10 },
});
const { runLongCommand } = proxyActivities<SessionActivities>({
  scheduleToCloseTimeout: '3 hours',
  heartbeatTimeout: 2000,
  retry: { ...retry, maximumAttempts: 30 },
});
const { stopSession, expireSession } = proxyLocalActivities<SessionActivities>({
  startToCloseTimeout: '1 minute',
  retry,
});

class Session {
  stopRequested = false;
  revokeRequested = false;
  end: SessionEnd | undefined;
  private callsThisRun = 0;
  private readonly queue: CommandRef[] = [];
  private previous: Promise<void> = Promise.resolve();
  private last: WorkflowState['last'] = null;

  constructor(private readonly args: SessionArgs) {}

  validate(command: CommandRef): void {
    if (typeof command?.id !== 'string' || typeof command.kind !== 'string') {
      throw ApplicationFailure.nonRetryable('Calls reach a session through the API');
    }
    if (this.callsThisRun >= MAX_CALLS_A_RUN) throw ApplicationFailure.nonRetryable('Send it again', RUN_IS_FULL);
  }

  run(command: CommandRef & { long?: true }): Promise<CommandReport> {
    this.callsThisRun++;
    const start = () => (command.long ? runLongCommand : runCommand)(this.args.sessionId, command.id);
    const result = this.queue.push(command) === 1 ? start() : this.previous.then(start);
    const finish = (report?: CommandReport) => {
      if (report) this.last = { kind: command.kind, ...report };
      this.queue.shift();
      this.describe();
    };
    this.previous = result.then(finish, () => finish());
    return result;
  }

  private get longEnough(): boolean {
    return this.callsThisRun >= CALLS_A_RUN || workflowInfo().continueAsNewSuggested;
  }

  get dueForNewRun(): boolean {
    return this.longEnough && allHandlersFinished();
  }

  get carried(): SessionArgs {
    return { ...this.args, calls: (this.args.calls ?? 0) + this.callsThisRun };
  }

  get state(): WorkflowState {
    return {
      sessionId: this.args.sessionId,
      status: this.end?.status ?? 'active',
      endReason: this.end?.endReason ?? null,
      expiresAt: new Date(this.args.expiresAtMs).toISOString(),
      calls: this.carried.calls ?? 0,
      running: this.queue[0]?.kind ?? null,
      waiting: Math.max(0, this.queue.length - 1),
      last: this.last,
    };
  }

  describe(): void {
    const { status, calls, expiresAt, last } = this.state;
    const lastCall = last ? ` The last call was ${last.kind}: ${last.outcome}, at step ${last.seq}.` : '';
    setCurrentDetails(`**${status}**, ${calls} calls, expires ${expiresAt}.${lastCall} The signal \`kill\` ends it.`);
  }
}

export async function sessionOfFirstRelease(args: SessionArgs): Promise<SessionEnd> {
  const session = new Session(args);
  const validator = (command: CommandRef) => session.validate(command);
  const run = (command: CommandRef) => session.run(command);
  const stop = () => {
    session.stopRequested = true;
  };
  setHandler(actUpdate, run, { validator });
  setHandler(observeUpdate, run, { validator });
  setHandler(killSignal, stop, { description: 'End the session and free its phone' });
  setHandler(revokeSignal, () => {
    session.revokeRequested = true;
    stop();
  });
  setHandler(endSignal, stop, { description: 'The session has ended' });
  setHandler(stateQuery, () => session.state);
  session.describe();

  try {
    let remainingMs = args.expiresAtMs - Date.now();
    while (!session.end && !session.stopRequested) {
      const woken = await condition(
        () => session.stopRequested || session.dueForNewRun,
        Math.max(remainingMs, MIN_TIMER_MS),
      );
      if (session.stopRequested) break;
      if (woken) await continueAsNew(session.carried);
      // PostgreSQL's clock decides. If it is behind Temporal's, the timer is set again.
      const verdict = await expireSession(args.sessionId);
      if ('remainingMs' in verdict) remainingMs = verdict.remainingMs;
      else session.end = verdict;
    }
  } catch (error) {
    if (!isCancellation(error)) throw error;
  }

  return CancellationScope.nonCancellable(async () => {
    session.end ??= await stopSession(args.sessionId, { revoke: session.revokeRequested });
    await condition(allHandlersFinished);
    session.describe();
    return session.end;
  });
}
