import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  isCancellation,
  patched,
  proxyActivities,
  proxyLocalActivities,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { Mutex } from 'async-mutex';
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
import { sessionOfFirstRelease } from './session-0.1.js';

// Short runs keep memory flat, and let another worker replay one in well under a second.
const CALLS_A_RUN = 250;
const MAX_CALLS_A_RUN = 500;
const MIN_TIMER_MS = 100;

// Advancing a command again is safe, because PostgreSQL tells the second attempt what the first one did.
const retry = { initialInterval: 200, maximumInterval: 1000 };
const { advance } = proxyLocalActivities<SessionActivities>({
  startToCloseTimeout: '30 minutes',
  retry: { ...retry, maximumAttempts: 10 },
});
const { advanceLong } = proxyActivities<SessionActivities>({
  scheduleToCloseTimeout: '3 hours',
  heartbeatTimeout: 2000,
  retry: { ...retry, maximumAttempts: 30 },
});
const { stopSession, expireSession } = proxyLocalActivities<SessionActivities>({
  startToCloseTimeout: '1 minute',
  retry,
});

/** One lease of one phone. It drives the calls in order, and lasts until its timer, a signal or a cancellation ends it. */
export async function phoneSession(args: SessionArgs): Promise<SessionEnd> {
  if (!patched('advance')) return sessionOfFirstRelease(args);

  const session = new Session(args);
  const validator = (command: CommandRef) => session.validateCall(command);
  setHandler(actUpdate, (command) => session.driveCall(command), { validator });
  setHandler(observeUpdate, (command) => session.driveCall(command), { validator });
  setHandler(killSignal, () => session.kill(), { description: 'End the session and free its phone' });
  setHandler(revokeSignal, () => session.revoke(), { description: "Revoke the session's token and its descendants" });
  setHandler(endSignal, () => session.noteEnded(), { description: 'Sent by the fabric when the session has ended' });
  setHandler(stateQuery, () => session.state());

  await session.waitForEnd().catch((error) => {
    if (!isCancellation(error)) throw error;
  });
  return CancellationScope.nonCancellable(() => session.close());
}

class Session {
  private readonly phone = new Mutex();
  private readonly calls: CommandRef[] = [];
  private callsThisRun = 0;
  private last: WorkflowState['last'] = null;
  private stopRequested = false;
  private end: SessionEnd | undefined;

  constructor(private readonly args: SessionArgs) {
    this.showDetails();
  }

  validateCall(command: CommandRef): void {
    if (typeof command?.id !== 'string' || typeof command.kind !== 'string') {
      throw ApplicationFailure.nonRetryable('Calls reach a session through the API');
    }
    if (this.callsThisRun >= MAX_CALLS_A_RUN) throw ApplicationFailure.nonRetryable('Send it again', RUN_IS_FULL);
  }

  /** Takes one call to its end, once the calls before it have had their turn on the phone. */
  async driveCall(command: CommandRef): Promise<CommandReport> {
    this.callsThisRun++;
    this.calls.push(command);
    const release = await this.phone.acquire();
    try {
      let progress = await advance(this.args.sessionId, command.id);
      while ('next' in progress) progress = await advanceLong(this.args.sessionId, command.id);
      this.last = { kind: command.kind, ...progress };
      return progress;
    } finally {
      this.calls.shift();
      this.showDetails();
      release();
    }
  }

  /** Closing records the session as killed by an operator, unless it has ended already. */
  kill(): void {
    this.stopRequested = true;
  }

  async revoke(): Promise<void> {
    await CancellationScope.nonCancellable(() => stopSession(this.args.sessionId, { revoke: true }));
    this.stopRequested = true;
  }

  noteEnded(): void {
    this.stopRequested = true;
  }

  state(): WorkflowState {
    return {
      sessionId: this.args.sessionId,
      status: this.end?.status ?? 'active',
      endReason: this.end?.endReason ?? null,
      expiresAt: new Date(this.args.expiresAtMs).toISOString(),
      calls: (this.args.calls ?? 0) + this.callsThisRun,
      running: this.calls[0]?.kind ?? null,
      waiting: Math.max(0, this.calls.length - 1),
      last: this.last,
    };
  }

  /** Returns when a signal or the deadline has come. A run that has grown long continues as a new one instead. */
  async waitForEnd(): Promise<void> {
    const isLong = () => this.callsThisRun >= CALLS_A_RUN || workflowInfo().continueAsNewSuggested;
    let remainingMs = this.args.expiresAtMs - Date.now();
    while (!this.end) {
      const wanted = () => this.stopRequested || (isLong() && allHandlersFinished());
      const woken = await condition(wanted, Math.max(remainingMs, MIN_TIMER_MS));
      if (this.stopRequested) return;
      if (woken) await continueAsNew<typeof phoneSession>({ ...this.args, calls: this.state().calls });
      // PostgreSQL's clock decides. If it is behind Temporal's, the timer is set again.
      const verdict = await expireSession(this.args.sessionId);
      if ('remainingMs' in verdict) remainingMs = verdict.remainingMs;
      else this.end = verdict;
    }
  }

  async close(): Promise<SessionEnd> {
    this.end ??= await stopSession(this.args.sessionId);
    await condition(allHandlersFinished);
    this.showDetails();
    return this.end;
  }

  private showDetails(): void {
    const { status, calls, expiresAt, last } = this.state();
    const lastCall = last ? ` The last call was ${last.kind}: ${last.outcome}, at step ${last.seq}.` : '';
    setCurrentDetails(`**${status}**, ${calls} calls, expires ${expiresAt}.${lastCall} The signal \`kill\` ends it.`);
  }
}
