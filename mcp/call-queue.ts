import { createHash } from 'node:crypto';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { FabricError, unavailable } from '../core/errors.js';
import type { ToolCall } from './calls.js';
import type { QueuedCall, SharedState } from './lease-state.js';

const MAX_CALLS_WAITING = 8;
const RENEW_EVERY_MS = 1000;
const HELD_FOR_MS = 6000;
const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 200;

// A client chooses its ids, and they may be of any length.
const digestOf = (id: unknown) =>
  createHash('sha256')
    .update(JSON.stringify([id]))
    .digest('base64url')
    .slice(0, 16);

const alive = (calls: QueuedCall[]) => calls.filter((it) => it.until > Date.now());

/** The running call keeps its place until it has stopped, so that the next one does not overlap it. */
function droppedFrom(calls: QueuedCall[], place: number): QueuedCall[] {
  if (place < 0) return calls;
  return place > 0 ? calls.slice(0, place) : calls.slice(0, 1).map((running) => ({ ...running, dropped: true }));
}

const ignore = () => {};

/** Runs one client's calls one at a time, in the order that they came, whichever processes they came to. */
export class CallQueue {
  constructor(private readonly state: SharedState) {}

  /** With `interrupt`, every earlier call is dropped, and `interrupt` runs at once, before this call has its turn. */
  async run<Result>(call: ToolCall, work: () => Promise<Result>, interrupt?: () => Promise<void>): Promise<Result> {
    const entry = {
      key: call.key,
      id: digestOf(call.id),
      until: Date.now() + HELD_FOR_MS,
      interrupts: Boolean(interrupt),
    };
    await this.state.update(({ calls }) => {
      const ahead = interrupt ? droppedFrom(alive(calls), 0) : alive(calls);
      if (ahead.length > MAX_CALLS_WAITING)
        throw new FabricError('device_busy', 'Too many calls are waiting. Send one at a time, or use phone_batch.');
      return { calls: [...ahead, entry] };
    });

    let cancelling: Promise<unknown> | undefined;
    const cancel = () => {
      // Calls that were read together with the cancellation have yet to join the queue.
      cancelling = nextTurn()
        .then(() => this.drop((it) => it.key === call.key))
        .catch(ignore);
    };
    if (call.cancelled.aborted) cancel();
    else call.cancelled.addEventListener('abort', cancel);
    const renewals = setInterval(() => this.renew(call).catch(ignore), RENEW_EVERY_MS);
    try {
      await interrupt?.();
      await this.awaitTurn(call);
      return await work();
    } finally {
      clearInterval(renewals);
      call.cancelled.removeEventListener('abort', cancel);
      await cancelling;
      // If this fails, the entry lapses by itself. The call's answer must not be lost for it.
      await this.state.update(({ calls }) => ({ calls: calls.filter((it) => it.key !== call.key) })).catch(ignore);
    }
  }

  /** Throws if the call should begin nothing more. */
  checkWanted(call: ToolCall): void {
    if (call.stop.signal.aborted || this.isDropped(call))
      throw unavailable(
        'While this call waited, its time ran out, it or an earlier one was cancelled, or the phone was given back.',
      );
  }

  /** Drops the call that the client knows by this id. Returns its key, if it is the running one. */
  cancel(id: unknown): Promise<string | undefined> {
    const digest = digestOf(id);
    return this.drop((it) => it.id === digest);
  }

  /** The calls behind a cancelled one counted on it, so they go too. */
  private async drop(isCancelled: (call: QueuedCall) => boolean): Promise<string | undefined> {
    await this.state.update(({ calls }) => {
      const place = calls.findIndex(isCancelled);
      const unaffected = calls.findIndex((it, index) => index > place && it.interrupts);
      const end = unaffected < 0 ? calls.length : unaffected;
      return { calls: [...droppedFrom(calls.slice(0, end), place), ...calls.slice(end)] };
    });
    const [running] = this.state.current.calls;
    return running && isCancelled(running) ? running.key : undefined;
  }

  private isDropped({ key }: ToolCall): boolean {
    return !this.state.current.calls.some((it) => it.key === key && !it.dropped);
  }

  private async awaitTurn(call: ToolCall): Promise<void> {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      this.checkWanted(call);
      if (this.state.current.calls[0]?.key === call.key) return;
      await sleep(pauseMs);
      await this.state.refresh();
    }
  }

  /** Keeps the call's place, clears out the calls of processes that have died, and notices if it has been dropped. */
  private async renew(call: ToolCall): Promise<void> {
    await this.state.update(({ calls }) => ({
      calls: alive(calls.map((it) => (it.key === call.key ? { ...it, until: Date.now() + HELD_FOR_MS } : it))),
    }));
    if (this.isDropped(call)) call.stop.abort();
  }
}
