import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import pTimeout from 'p-timeout';
import type { Logger } from 'pino';
import { FabricError, outcomeUnknown, unavailable } from '../core/errors.js';
import { sessionEnded } from '../core/lifecycle.js';
import type { Outcome } from '../core/plan.js';
import { listenForAnswers, newAnswerChannel } from '../store/answers.js';
import { type Progress, readProgress, withdraw } from '../store/commands.js';
import { DatabaseUnavailable } from '../store/database.js';
import type { Listener } from '../store/listener.js';
import type { Store } from '../store/store.js';
import { type Delivery, Errand } from './errand.js';

const COLLECT_TIMEOUT_MS = 3000;
const COLLECT_RETRY_MS = 200;
// A row is purged no sooner than this after its last renewal. Later, a missing row proves nothing.
const ROW_KEPT_MS = 60_000;
const WAITING_FOR_EACH_IN_FLIGHT = 3;

const NOTHING_KNOWN: Progress = { finished: false, outcomes: [] };

/** Hands queued commands to their workflows, a bounded number at a time, and gets each an answer or withdraws it. */
export class Relay {
  /** Where workers announce the answers to this node's commands. */
  readonly replyTo = newAnswerChannel();
  private readonly slots: LimitFunction;
  private readonly errands = new Map<string, Errand>();

  constructor(
    private readonly store: Store,
    private readonly maxInFlight: number,
    private readonly log: Logger,
  ) {
    this.slots = pLimit(maxInFlight);
  }

  listen(): Promise<Listener> {
    return listenForAnswers(this.store, this.replyTo, (id, read) => this.errands.get(id)?.answered(read()));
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
    const errand = delivery.finished ? undefined : await this.run(delivery);
    if (errand?.outcomes) return errand.outcomes;
    const answered = await this.collect(delivery.commandId).catch(() => NOTHING_KNOWN);
    if (answered?.finished) return answered.outcomes;
    if (!answered && errand && Date.now() - errand.renewedAt < ROW_KEPT_MS)
      throw errand.endReason ? sessionEnded(errand.endReason) : unavailable('No worker took the call in time.');
    const lost = outcomeUnknown('The fabric lost touch with the call.').toFailure();
    return [...(answered?.outcomes ?? []), { ok: false, ...lost }];
  }

  private async run(delivery: Delivery): Promise<Errand> {
    const errand = new Errand(this.store.db, delivery, this.log);
    this.errands.set(delivery.commandId, errand);
    void this.slots(() => errand.send());
    await errand.over;
    this.errands.delete(delivery.commandId);
    return errand;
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
        if (!(error instanceof DatabaseUnavailable) || performance.now() + COLLECT_RETRY_MS > giveUpAt) throw error;
        return sleep(COLLECT_RETRY_MS).then(attempt);
      }
    };
    return pTimeout(attempt(), { milliseconds: COLLECT_TIMEOUT_MS });
  }
}
