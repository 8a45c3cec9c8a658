import pLimit, { type LimitFunction } from 'p-limit';
import pRetry from 'p-retry';
import pTimeout from 'p-timeout';
import type { Logger } from 'pino';
import { FabricError, outcomeUnknown, unavailable } from '../core/errors.js';
import { sessionEnded } from '../core/lifecycle.js';
import type { TaskResult } from '../core/plan.js';
import { type Progress, readProgress, withdraw } from '../store/commands.js';
import { DatabaseUnavailable } from '../store/database.js';
import type { Store } from '../store/store.js';
import { type Delivery, PendingCommand } from './pending-command.js';
import { WaitingCalls } from './waiting-calls.js';

const COLLECT_TIMEOUT_MS = 3000;
const COLLECT_RETRY_MS = 200;
// A command's row is kept for at least this long after its last renewal. After that, a missing row proves nothing.
const ROW_KEPT_MS = 60_000;
const WAITING_FOR_EACH_IN_FLIGHT = 3;

const NOTHING_KNOWN: Progress = { finished: false, results: [] };

/** Sends stored commands to their workflows, a bounded number at a time, and gets each an answer or withdraws it. */
export class CommandClient {
  private readonly slots: LimitFunction;
  private readonly waitingCalls: WaitingCalls;
  /** An owner's calls wait in its own queue first, so that a busy owner's backlog is never ahead of another's call. */
  private readonly ownerQueues = new Map<string, LimitFunction>();
  /** The commands that are being waited for, by id. Retries share the wait, or each would renew the row every second. */
  private readonly awaited = new Map<string, Promise<PendingCommand>>();

  constructor(
    private readonly store: Store,
    private readonly maxInFlight: number,
    private readonly log: Logger,
  ) {
    this.slots = pLimit(maxInFlight);
    this.waitingCalls = new WaitingCalls(store.db);
  }

  get inFlight(): number {
    return [...this.ownerQueues.values()].reduce((sum, queue) => sum + queue.activeCount + queue.pendingCount, 0);
  }

  refuseIfSaturated(owner: string): void {
    const waiting = Math.max(this.slots.pendingCount, this.ownerQueues.get(owner)?.pendingCount ?? 0);
    if (waiting < this.maxInFlight * WAITING_FOR_EACH_IN_FLIGHT) return;
    throw new FabricError('rate_limited', 'The fabric is saturated, and nothing ran. Try again shortly.');
  }

  /** Returns the result of each task that ran. If the call was cut short, the last result says so. */
  async deliver(delivery: Delivery): Promise<TaskResult[]> {
    const { commandId, finished, inTurn } = delivery;
    const isRetry = finished || this.awaited.has(commandId);
    const pending = finished ? undefined : await this.sharedWait(delivery);
    const read = () => this.readOrWithdraw(commandId);
    // A retry costs no budget and its answer may be large, so it is read in its caller's turn, as a list is.
    const progress = await (isRetry ? inTurn(read) : read()).catch(() => NOTHING_KNOWN);
    if (progress?.finished && progress.results.length > 0) return progress.results;
    if (!progress && pending && Date.now() - pending.renewedAt < ROW_KEPT_MS)
      throw pending.endReason ? sessionEnded(pending.endReason) : unavailable('No worker took the call in time.');
    const cause = progress?.finished
      ? 'This call ran once, and its answer is no longer kept.'
      : 'The fabric lost touch with the call.';
    const lost = outcomeUnknown(cause).toFailure();
    return [...(progress?.results ?? []), { ok: false, ...lost }];
  }

  private sharedWait(delivery: Delivery): Promise<PendingCommand> {
    const { commandId } = delivery;
    const wait =
      this.awaited.get(commandId) ?? this.sendAndWait(delivery).finally(() => this.awaited.delete(commandId));
    this.awaited.set(commandId, wait);
    return wait;
  }

  private async sendAndWait(delivery: Delivery): Promise<PendingCommand> {
    const pending = new PendingCommand(this.store.db, this.waitingCalls, delivery, this.log);
    const queue = this.ownerQueues.get(delivery.owner) ?? pLimit(this.maxInFlight);
    this.ownerQueues.set(delivery.owner, queue);
    void queue(() => this.slots(() => pending.send())).then(() =>
      setImmediate(() => {
        const idle = queue.activeCount + queue.pendingCount === 0;
        if (idle && this.ownerQueues.get(delivery.owner) === queue) this.ownerQueues.delete(delivery.owner);
      }),
    );
    await pending.done;
    return pending;
  }

  /** Reads the answer, or else withdraws the call. Undefined means that none of it ran, and none will. */
  private readOrWithdraw(commandId: string): Promise<Progress | undefined> {
    const attempt = async () => {
      const progress = await readProgress(this.store, commandId);
      return progress?.finished === false ? await withdraw(this.store, commandId) : progress;
    };
    // One broken connection should not cost the caller an answer that is stored.
    const retried = pRetry(attempt, {
      retries: Infinity,
      factor: 1,
      minTimeout: COLLECT_RETRY_MS,
      maxRetryTime: COLLECT_TIMEOUT_MS,
      shouldRetry: ({ error }) => error instanceof DatabaseUnavailable,
    });
    return pTimeout(retried, { milliseconds: COLLECT_TIMEOUT_MS });
  }
}
