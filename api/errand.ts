import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, WorkflowNotFoundError, WorkflowUpdateFailedError } from '@temporalio/client';
import type { Logger } from 'pino';
import { messageOf } from '../core/errors.js';
import type { EndReason } from '../core/lifecycle.js';
import type { Outcome } from '../core/plan.js';
import { renew } from '../store/commands.js';
import type { Queryable } from '../store/database.js';
import { RUN_IS_FULL } from '../workflows/messages.js';

const CHECK_MS = 1000;
const RESEND_MS = { first: 25, longest: 200 };
// Longer than another worker takes to step in; short enough to answer within ten seconds.
const PATIENCE_MS = 6000;
// A call that takes longer than this is waiting on its phone, and no longer loads Temporal.
const SLOT_MS = { short: 2000, long: 250 };
const GRPC_RESOURCE_EXHAUSTED = 8;

export interface Delivery {
  commandId: string;
  requestId: string;
  long: boolean;
  /** A retry of a call that has been answered already. */
  finished: boolean;
  send(updateId: string, signal: AbortSignal): Promise<unknown>;
}

/** The workflow is not there yet or any more, or has no room for another Update just now. */
function isRoutine(error: unknown): boolean {
  const { cause } = error as { cause?: { code?: number } };
  if (error instanceof WorkflowNotFoundError || cause?.code === GRPC_RESOURCE_EXHAUSTED) return true;
  return cause instanceof ApplicationFailure && cause.type === RUN_IS_FULL;
}

/** One command on its way to a worker. It keeps the command wanted, and decides when to stop waiting for it. */
export class Errand {
  readonly over: Promise<void>;
  /** Set if the worker announced them. */
  outcomes: Outcome[] | undefined;
  /** Set if the session ended before any of the command ran. */
  endReason: EndReason | null = null;
  /** On the wall clock, because that also counts the time for which this machine was suspended. */
  renewedAt = Date.now();

  private waiting = true;
  private resolve = () => {};
  private lastSeq: number | undefined;
  private sending: AbortController | undefined;
  private readonly checks = setInterval(() => this.check(), CHECK_MS);
  private readonly patience = setTimeout(() => this.giveUp(), PATIENCE_MS);

  constructor(
    private readonly db: Queryable,
    private readonly delivery: Delivery,
    private readonly log: Logger,
  ) {
    this.over = new Promise((resolve) => {
      this.resolve = resolve;
    });
  }

  /** The Update is left to complete, so that it is in the workflow's history. */
  answered(outcomes: Outcome[] | undefined): void {
    this.outcomes = outcomes;
    this.patience.unref();
    this.stopWaiting();
  }

  /** Sends the Update. Resolves when the call no longer counts against Temporal's load. */
  send(): Promise<void> | undefined {
    if (!this.waiting) return undefined;
    return new Promise((release) => {
      const slot = setTimeout(release, this.delivery.long ? SLOT_MS.long : SLOT_MS.short);
      void this.push().then(() => {
        this.sending = undefined;
        this.giveUp();
        clearTimeout(slot);
        release();
      });
    });
  }

  private stopWaiting(): void {
    this.waiting = false;
    clearInterval(this.checks);
    this.resolve();
  }

  private giveUp(): void {
    clearTimeout(this.patience);
    this.sending?.abort();
    this.stopWaiting();
  }

  private async check(): Promise<void> {
    const askedAt = Date.now();
    const state = await renew(this.db, this.delivery.commandId).catch(() => null);
    if (!this.waiting || state === null) return;
    if (!state) return this.giveUp();
    this.renewedAt = askedAt;
    if (state.finished) return this.answered(undefined);
    if (state.end_reason && !state.admitted) {
      this.endReason = state.end_reason;
      return this.giveUp();
    }
    // A call behind a healthy one is not late, however long that one takes.
    if (state.in_hand || state.seq !== (this.lastSeq ?? state.seq)) this.patience.refresh();
    this.lastSeq = state.seq;
  }

  /** Sends until the Update completes or no one waits for it. Twice is safe: the ledger runs a command once. */
  private async push(): Promise<void> {
    const { commandId, requestId, send } = this.delivery;
    this.sending = new AbortController();
    const { signal } = this.sending;
    let [failures, logged] = [0, false];
    for (let pauseMs = RESEND_MS.first; this.waiting; pauseMs = Math.min(pauseMs * 2, RESEND_MS.longest)) {
      try {
        return void (await send(failures === 0 ? commandId : `${commandId}-${failures}`, signal));
      } catch (error) {
        if (!this.waiting) return;
        // Temporal remembers a failed Update by its id.
        if (error instanceof WorkflowUpdateFailedError) failures++;
        if (!logged && !isRoutine(error)) {
          this.log.warn({ requestId, problem: messageOf((error as Error).cause ?? error) }, 'update failed; retrying');
          logged = true;
        }
        // The SDK leaves a listener on the signal for each send. They go with the call.
        setMaxListeners(0, signal);
        await this.check();
        await sleep(pauseMs);
      }
    }
  }
}
