import { once, setMaxListeners } from 'node:events';
import { ApplicationFailure, WorkflowNotFoundError, WorkflowUpdateFailedError } from '@temporalio/client';
import pRetry from 'p-retry';
import pTimeout from 'p-timeout';
import type { Logger } from 'pino';
import { messageOf } from '../core/errors.js';
import type { EndReason } from '../core/lifecycle.js';
import { renew } from '../store/commands.js';
import type { Queryable } from '../store/database.js';
import { RUN_IS_FULL } from '../workflows/messages.js';
import type { WaitingCalls } from './waiting-calls.js';

const RENEW_EVERY_MS = 1000;
const RESEND = { retries: Infinity, minTimeout: 25, maxTimeout: 200 };
// This is longer than another worker takes to step in, and short enough to answer within ten seconds.
const PATIENCE_MS = 6000;
// A call that takes longer than this is waiting on its phone or its owner, and no longer loads Temporal.
const SLOT_MS = { short: 2000, long: 250 };
const GRPC_RESOURCE_EXHAUSTED = 8;
// Without a reason, each abort would make an error and capture its stack.
const STOPPED_WAITING = new Error('The caller is no longer waiting');

export interface Delivery {
  commandId: string;
  owner: string;
  requestId: string;
  /** It may wait a long time, for the screen or for the owner. */
  long: boolean;
  /** True for a retry of a call that has been answered already. */
  finished: boolean;
  send(updateId: string, signal: AbortSignal): Promise<unknown>;
  /** Queues work behind the caller's other calls. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Aborted when the caller has hung up. */
  signal?: AbortSignal;
}

/** What to log of a failed Update. Nothing, if the workflow is only starting, closing or making way for its next run. */
function warningFor(error: Error): string | undefined {
  const cause = error.cause as { code?: number } | undefined;
  if (error instanceof WorkflowNotFoundError) return undefined;
  if (cause instanceof ApplicationFailure && cause.type === RUN_IS_FULL) return undefined;
  return cause?.code === GRPC_RESOURCE_EXHAUSTED ? 'Temporal is throttling calls; retrying' : 'update failed; retrying';
}

/** One command on its way to a worker. It tells the store that its caller still waits, and decides when to give up. */
export class PendingCommand {
  private readonly waiting = new AbortController();
  /** Resolves when the command has been answered, or is no longer worth waiting for. */
  readonly done = once(this.waiting.signal, 'abort');
  /** Set if the session ended before any of the command ran. */
  endReason: EndReason | null = null;
  /** This is on the wall clock, which also counts the time for which this machine was suspended. */
  renewedAt = Date.now();

  private lastSeq: number | undefined;
  private warned = false;
  private readonly renewals = setInterval(() => this.renew(), RENEW_EVERY_MS);
  private waitsForOwner = false;
  private readonly patience = setTimeout(() => this.stopWaiting(), PATIENCE_MS);

  constructor(
    private readonly db: Queryable,
    private readonly waitingCalls: WaitingCalls,
    private readonly delivery: Delivery,
    private readonly log: Logger,
  ) {
    // The SDK leaves a listener on the signal for each send. They are dropped with the command.
    setMaxListeners(0, this.waiting.signal);
    delivery.signal?.addEventListener('abort', () => this.renew(), { signal: this.waiting.signal });
  }

  /** Sends the Update. Resolves when the call no longer counts against Temporal's load. */
  async send(): Promise<void> {
    const sent = this.sendUntilComplete().then(
      () => this.stopWaiting(),
      () => this.stopWaiting(),
    );
    await pTimeout(sent, { milliseconds: this.delivery.long ? SLOT_MS.long : SLOT_MS.short, message: false });
  }

  /** Sending twice is safe, because a worker runs each step of a stored command once. */
  private sendUntilComplete(): Promise<unknown> {
    const { commandId, requestId, send } = this.delivery;
    const { signal } = this.waiting;
    let failures = 0;
    return pRetry(() => send(failures === 0 ? commandId : `${commandId}-${failures}`, signal), {
      ...RESEND,
      signal,
      onFailedAttempt: async ({ error }) => {
        signal.throwIfAborted();
        // Temporal remembers a failed Update by its id, so the next attempt needs a new one.
        if (error instanceof WorkflowUpdateFailedError) failures++;
        const warning = this.warned ? undefined : warningFor(error);
        if (warning) this.log.warn({ requestId, problem: messageOf(error.cause ?? error) }, warning);
        this.warned ||= warning !== undefined;
        await this.renew();
      },
    });
  }

  private async renew(): Promise<void> {
    const askedAt = Date.now();
    const state = await renew(this.db, this.delivery.commandId).catch(() => null);
    if (this.waiting.signal.aborted || state === null) return;
    if (!state) return this.stopWaiting();
    this.renewedAt = askedAt;
    if (!state.finished && !state.admitted) this.endReason = state.end_reason;
    if (state.finished || this.endReason) return this.stopWaiting();
    // An approval that came later would otherwise run the step behind the back of a caller who has gone.
    if (state.waiting && this.delivery.signal?.aborted) return this.stopWaiting();
    if (state.waiting && !this.waitsForOwner) this.joinWaitingCalls();
    // A call that waits behind a healthy one is not late, however long that one takes.
    if (state.running || state.waiting || state.seq !== (this.lastSeq ?? state.seq)) this.patience.refresh();
    this.lastSeq = state.seq;
  }

  private joinWaitingCalls(): void {
    this.waitsForOwner = true;
    clearInterval(this.renewals);
    const onRenewed = (askedAt: number) => {
      this.renewedAt = askedAt;
      this.patience.refresh();
      // The check that was made when the caller hung up may have failed.
      if (this.delivery.signal?.aborted) this.stopWaiting();
    };
    const call = { commandId: this.delivery.commandId, onRenewed, onChanged: () => this.renew() };
    this.waitingCalls.keepRenewed(call, this.waiting.signal);
  }

  private stopWaiting(): void {
    clearInterval(this.renewals);
    clearTimeout(this.patience);
    this.waiting.abort(STOPPED_WAITING);
  }
}
