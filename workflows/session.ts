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
import { Semaphore } from 'async-mutex';
import type { OwnerWait } from '../activities/running-command.js';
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
  wakeSignal,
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
  setHandler(wakeSignal, () => session.wake(), {
    description: 'Sent by the fabric when the owner has decided or taken over',
  });
  setHandler(stateQuery, () => session.state());

  await session.waitForEnd().catch((error) => {
    if (!isCancellation(error)) throw error;
  });
  return CancellationScope.nonCancellable(() => session.close());
}

class Session {
  // The library's Mutex wraps this in two more promises, and the SDK captures a stack for each promise.
  private readonly phone = new Semaphore(1);
  private readonly calls: CommandRef[] = [];
  private callsThisRun = 0;
  private last: WorkflowState['last'] = null;
  private expiresAtMs: number;
  private wakes = 0;
  private openRequest: string | null = null;
  private stopRequested = false;
  private end: SessionEnd | undefined;

  constructor(private readonly args: SessionArgs) {
    this.expiresAtMs = args.expiresAtMs;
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
    const [, release] = await this.phone.acquire();
    try {
      let [run, mayWait] = [advance, true];
      for (;;) {
        const wakesSeen = this.wakes;
        const progress = await run(this.args.sessionId, command.id, mayWait);
        if (!('next' in progress)) return this.noteAnswered(command, progress);
        run = progress.next === 'long' ? advanceLong : advance;
        if (progress.next === 'owner') mayWait = await this.waitForOwner(progress, wakesSeen);
      }
    } finally {
      this.calls.shift();
      this.showDetails();
      release();
    }
  }

  /** Returns whether the call may wait again, should the owner still not have decided. */
  private async waitForOwner({ requestId, waitMs }: OwnerWait, wakesSeen: number): Promise<boolean> {
    this.openRequest = requestId;
    this.showDetails();
    // The wait gives way to any later call, so that neither the agent nor the owner is ever stuck behind it.
    const mustEnd = () => this.stopRequested || this.end !== undefined || this.calls.length > 1;
    const woken = await condition(() => this.wakes > wakesSeen || mustEnd(), waitMs);
    return woken && !mustEnd();
  }

  private noteAnswered({ kind }: CommandRef, report: CommandReport): CommandReport {
    this.last = { kind, ...report };
    this.openRequest = report.requestId ?? (kind === 'observe' ? this.openRequest : null);
    return report;
  }

  wake(): void {
    this.wakes++;
    this.openRequest = null;
    this.showDetails();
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
      expiresAt: new Date(this.expiresAtMs).toISOString(),
      calls: (this.args.calls ?? 0) + this.callsThisRun,
      running: this.calls[0]?.kind ?? null,
      waiting: Math.max(0, this.calls.length - 1),
      openRequest: this.openRequest,
      last: this.last,
    };
  }

  /** Returns when a signal or the deadline has come. A run that has grown long continues as a new one instead. */
  async waitForEnd(): Promise<void> {
    const isLong = () => this.callsThisRun >= CALLS_A_RUN || workflowInfo().continueAsNewSuggested;
    while (!this.end) {
      const wakesSeen = this.wakes;
      const dueForNewRun = () => isLong() && allHandlersFinished();
      await condition(
        () => this.stopRequested || dueForNewRun() || this.wakes > wakesSeen,
        Math.max(this.expiresAtMs - Date.now(), MIN_TIMER_MS),
      );
      if (this.stopRequested) return;
      if (dueForNewRun())
        await continueAsNew<typeof phoneSession>({
          ...this.args,
          expiresAtMs: this.expiresAtMs,
          calls: this.state().calls,
        });
      // PostgreSQL decides. Its clock may be behind Temporal's, and the deadline moves while the owner is asked.
      const verdict = await expireSession(this.args.sessionId);
      if ('remainingMs' in verdict) this.expiresAtMs = Date.now() + verdict.remainingMs;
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
    const { status, calls, expiresAt, last, openRequest } = this.state();
    const asking = openRequest && !this.end ? ` **Waiting for its owner**, on request ${openRequest}.` : '';
    const lastCall = last ? ` The last call was ${last.kind}: ${last.outcome}, at step ${last.seq}.` : '';
    setCurrentDetails(
      `**${status}**, ${calls} calls, expires ${expiresAt}.${asking}${lastCall} The signal \`kill\` ends it.`,
    );
  }
}
