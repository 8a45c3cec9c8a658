import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, WorkflowNotFoundError, WorkflowUpdateFailedError } from '@temporalio/client';
import pLimit, { type LimitFunction } from 'p-limit';
import pTimeout from 'p-timeout';
import type { Logger } from 'pino';
import { FabricError, messageOf, outcomeUnknown, unavailable } from '../core/errors.js';
import { type EndReason, sessionEnded } from '../core/lifecycle.js';
import type { Outcome } from '../core/plan.js';
import { type Progress, readProgress, renew, withdraw } from '../store/commands.js';
import { DatabaseUnavailable } from '../store/database.js';
import type { Store } from '../store/store.js';
import { RUN_IS_FULL } from '../workflows/messages.js';

const CHECK_MS = 1000;
const RESEND_MS = 200;
// Longer than another worker takes to step in; short enough to answer within ten seconds.
const PATIENCE_MS = 6000;
const COLLECT_TIMEOUT_MS = 3000;
// A row is purged no sooner than this after its last renewal. Later, a missing row proves nothing.
const ROW_KEPT_MS = 60_000;
const WAITING_FOR_EACH_IN_FLIGHT = 4;
// A call that takes longer than this is waiting on its phone, and no longer loads Temporal.
const SLOT_MS = { short: 2000, long: 250 };

const NOTHING_KNOWN: Progress = { finished: false, outcomes: [] };

export interface Delivery {
  commandId: string;
  requestId: string;
  long: boolean;
  /** A retry of a call that has been answered already. */
  finished?: boolean;
  send(updateId: string, signal: AbortSignal): Promise<unknown>;
}

/** Hands a queued command to its workflow, and stays with it until it has an answer or must be withdrawn. */
export class Relay {
  private readonly slots: LimitFunction;

  constructor(
    private readonly store: Store,
    private readonly maxInFlight: number,
    private readonly log: Logger,
  ) {
    this.slots = pLimit(maxInFlight);
  }

  get inFlight(): number {
    return this.slots.activeCount + this.slots.pendingCount;
  }

  refuseIfSaturated(): void {
    if (this.slots.pendingCount < this.maxInFlight * WAITING_FOR_EACH_IN_FLIGHT) return;
    throw new FabricError('rate_limited', 'The fabric is saturated, and nothing ran. Try again shortly.');
  }

  /** The outcome of each task that ran. If the call was cut short, the last one says so. */
  async deliver(delivery: Delivery): Promise<Outcome[]> {
    const { commandId } = delivery;
    const waited = delivery.finished ? undefined : await this.accompany(delivery);
    const answered = await this.collect(commandId).catch(() => NOTHING_KNOWN);
    if (answered?.finished) return answered.outcomes;
    if (!answered && waited && Date.now() - waited.renewedAt < ROW_KEPT_MS)
      throw waited.endReason ? sessionEnded(waited.endReason) : unavailable('No worker took the call in time.');
    const lost = outcomeUnknown('The fabric lost touch with the call.').toFailure();
    return [...(answered?.outcomes ?? []), { ok: false, ...lost }];
  }

  /** Reads the answer, or else withdraws the call. Undefined means that none of it ran, and none will. */
  private collect(commandId: string): Promise<Progress | undefined> {
    const giveUpAt = performance.now() + COLLECT_TIMEOUT_MS;
    const attempt = async (): Promise<Progress | undefined> => {
      try {
        const progress = await readProgress(this.store, commandId);
        return progress?.finished === false ? await withdraw(this.store, commandId) : progress;
      } catch (error) {
        // One broken connection should not cost the caller an answer that is there.
        if (!(error instanceof DatabaseUnavailable) || performance.now() + RESEND_MS > giveUpAt) throw error;
        return sleep(RESEND_MS).then(attempt);
      }
    };
    return pTimeout(attempt(), { milliseconds: COLLECT_TIMEOUT_MS });
  }

  /** Resolves when there is nothing more to wait for, with the session's end reason if that is why. */
  private accompany(delivery: Delivery): Promise<{ endReason: EndReason | null; renewedAt: number }> {
    return new Promise((resolve) => {
      // The wall clock, because it also counts the time for which this machine was suspended.
      let renewedAt = Date.now();
      const sending = new AbortController();
      let sent = false;
      let over = false;
      let lastSeq: number | undefined;
      const finish = (endReason: EndReason | null = null) => {
        over = true;
        clearInterval(checks);
        clearTimeout(patience);
        if (!sent) sending.abort();
        resolve({ endReason, renewedAt });
      };
      const check = async () => {
        const askedAt = Date.now();
        const state = await renew(this.store.db, delivery.commandId).catch(() => null);
        if (over || state === null) return;
        if (!state) return finish();
        renewedAt = askedAt;
        if (state.finished) return finish();
        if (state.end_reason && !state.admitted) return finish(state.end_reason);
        // A call behind a healthy one is not late, however long that one takes.
        if (state.in_hand || state.seq !== (lastSeq ?? state.seq)) patience.refresh();
        lastSeq = state.seq;
      };
      const checks = setInterval(check, CHECK_MS);
      const patience = setTimeout(finish, PATIENCE_MS);

      void this.slots(async () => {
        if (over) return;
        let slotTimer: NodeJS.Timeout | undefined;
        const slotOver = new Promise((release) => {
          slotTimer = setTimeout(release, delivery.long ? SLOT_MS.long : SLOT_MS.short);
        });
        const pushed = this.push(delivery, sending.signal, check).then(() => {
          sent = true;
          finish();
        });
        await Promise.race([pushed, slotOver]);
        clearTimeout(slotTimer);
      });
    });
  }

  /** Sends the Update until it completes or is aborted. Sending it twice is safe: the ledger runs a command once. */
  private async push(delivery: Delivery, signal: AbortSignal, check: () => Promise<void>): Promise<void> {
    let logged = false;
    for (let failures = 0; !signal.aborted; ) {
      try {
        return void (await delivery.send(
          failures === 0 ? delivery.commandId : `${delivery.commandId}-${failures}`,
          signal,
        ));
      } catch (error) {
        // Temporal remembers a failed Update by its id.
        if (error instanceof WorkflowUpdateFailedError) failures++;
        const cause = (error as Error).cause;
        const expected =
          error instanceof WorkflowNotFoundError || (cause instanceof ApplicationFailure && cause.type === RUN_IS_FULL);
        if (!expected && !logged && !signal.aborted) {
          this.log.warn(
            { requestId: delivery.requestId, problem: messageOf(cause ?? error) },
            'update failed; retrying',
          );
          logged = true;
        }
        if (signal.aborted) return;
        // The SDK leaves a listener on the signal for each send. They go with the call.
        setMaxListeners(0, signal);
        await check();
        await sleep(RESEND_MS);
      }
    }
  }
}
