import { setTimeout as sleep } from 'node:timers/promises';
import type { ErrorBody } from '../../core/api/resources.js';
import { driveFor, sum } from '../measure.js';
import type { Sizes } from '../sizes.js';
import { type Counter, TAP } from './counter.js';
import type { Fabric } from './fabric.js';

const TICK_MS = 5;
const OVERLOAD = 3;
const MAX_FLOOD_MS = 60_000;

interface FloodCall {
  /** Since the flood began. */
  sentAtMs: number;
  ms: number;
  /** `ok`, an error code, or why there was no answer. */
  outcome: string;
}

export const REFUSALS = ['rate_limited', 'device_busy', 'unavailable'];

/** Three times the calls a second that the fabric is serving just now. */
export async function overloadingRate(counters: Counter[], sizes: Sizes): Promise<number> {
  return OVERLOAD * (await driveFor(counters.slice(0, sizes.busySessions), sizes.loadTurnMs));
}

/** Taps that arrive at a steady rate, whether or not earlier ones are answered. */
export class Flood {
  readonly answered: FloodCall[] = [];
  private readonly sent: Promise<unknown>[] = [];
  private readonly began = performance.now();
  private readonly sending: Promise<void>;
  private stopped = false;

  constructor(
    private readonly fabric: Fabric,
    private readonly counters: Counter[],
    private readonly callsASecond: number,
  ) {
    fabric.forgetCounts();
    this.sending = this.keepSending();
  }

  get inFlight(): number {
    return this.sent.length - this.answered.length;
  }

  count(outcomes: string[]): number {
    return sum(this.answered.map(({ outcome }) => Number(outcomes.includes(outcome))));
  }

  /** Waits for the calls in flight. Throws if any call ended in a way that is not among `expected`. */
  async stop(expected: string[]): Promise<void> {
    this.stopped = true;
    await this.sending;
    await Promise.all(this.sent);
    const odd = this.answered.find(({ outcome }) => !expected.includes(outcome));
    if (odd) throw new Error(`Under a flood, calls ended with ${odd.outcome}: ${this.count([odd.outcome])} of them`);
  }

  private async keepSending(): Promise<void> {
    for (let sinceMs = 0; !this.stopped && sinceMs < MAX_FLOOD_MS; sinceMs = performance.now() - this.began) {
      while (this.sent.length < (sinceMs * this.callsASecond) / 1000) {
        this.sent.push(this.tap(this.counters[this.sent.length % this.counters.length] as Counter));
      }
      await sleep(TICK_MS);
    }
  }

  private async tap(counter: Counter): Promise<void> {
    const sentAt = performance.now();
    const outcome = await this.fabric.http.send(counter.holder, 'act', counter.id, TAP).then(
      ({ status, body }) => (status === 200 ? 'ok' : (body as ErrorBody).error),
      (error: Error) => error.message,
    );
    this.answered.push({ sentAtMs: sentAt - this.began, ms: performance.now() - sentAt, outcome });
  }
}
