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
  type SessionState,
  stateQuery,
} from './messages.js';

// Short runs keep memory flat, and let another worker replay one in well under a second.
const CALLS_A_RUN = 250;
const MAX_CALLS_A_RUN = 500;
const MIN_TIMER_MS = 100;

// Running a command again is safe: the ledger tells the second run what the first one did.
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
  end: SessionEnd | undefined;
  private callsThisRun = 0;
  private readonly queue: CommandRef[] = [];
  private previous: Promise<void> = Promise.resolve();
  private last: SessionState['last'] = null;

  constructor(private readonly args: SessionArgs) {}

  validate(command: CommandRef): void {
    if (typeof command?.id !== 'string' || typeof command.kind !== 'string') {
      throw ApplicationFailure.nonRetryable('Calls reach a session through the API');
    }
    if (this.callsThisRun >= MAX_CALLS_A_RUN) throw ApplicationFailure.nonRetryable('Send it again', RUN_IS_FULL);
  }

  // The SDK records a stack trace for each promise that a workflow makes, so this path makes as few as it can.
  run(command: CommandRef): Promise<CommandReport> {
    this.callsThisRun++;
    // An early answer lets the caller send another Update before this one has completed. Temporal drops the task in hand
    // at an eleventh Update in flight, and fails one that continues as new while an Update waits.
    const answerEarly = this.queue.length === 0 && !this.longEnough;
    const start = () => (command.long ? runLongCommand : runCommand)(this.args.sessionId, command.id, answerEarly);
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

  get state(): SessionState {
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

/** One lease of one phone: it orders the calls, and lasts until its timer, a signal or a cancellation ends it. */
export async function phoneSession(args: SessionArgs): Promise<SessionEnd> {
  const session = new Session(args);
  const validator = (command: CommandRef) => session.validate(command);
  const run = (command: CommandRef) => session.run(command);
  const stop = () => {
    session.stopRequested = true;
  };
  setHandler(actUpdate, run, { validator });
  setHandler(observeUpdate, run, { validator });
  setHandler(killSignal, stop, { description: 'End the session and free its phone' });
  setHandler(revokeSignal, stop, { description: "The session's token has died" });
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
      if (woken) await continueAsNew<typeof phoneSession>(session.carried);
      // PostgreSQL's clock decides. If it is behind Temporal's, the timer is set again.
      const verdict = await expireSession(args.sessionId);
      if ('remainingMs' in verdict) remainingMs = verdict.remainingMs;
      else session.end = verdict;
    }
  } catch (error) {
    if (!isCancellation(error)) throw error;
  }

  return CancellationScope.nonCancellable(async () => {
    session.end ??= await stopSession(args.sessionId);
    await condition(allHandlersFinished);
    session.describe();
    return session.end;
  });
}
