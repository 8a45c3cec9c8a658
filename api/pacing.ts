import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { type Call, ROUTES, type Route } from '../core/api/routes.js';
import { FabricError } from '../core/errors.js';

/**
 * Keeps one tenant from using up the process while another needs it. A rate limit cannot: a call may cost a hundred
 * times as much as the next, and a refusal costs nearly as much as a cheap call. A tenant that is alone is never slowed.
 */

/** An owner's own calls, or those of all its agents. Callers who are not authenticated count as one tenant. */
export type Tenant = `owner ${string}` | `agents ${string}` | 'anonymous';

/** A tenant can be slowed for this long after another tenant has sent a step or a brake. */
const CONTENDED_MS = 2000;
/** In that time, each millisecond of its unmetered work is paid off in five, after a burst of two seconds of work. */
const WORK = { msPerUnit: 5, burstUnits: 2000 };
/** In that time, 100 of its refused or repeated calls are answered in a second, after a burst of 500. */
const WASTE = { msPerUnit: 10, burstUnits: 500 };
const MAX_DELAY_MS = 5000;
// Work that took longer than this was waiting for a lock or a slow database, which is not its tenant's doing.
const MAX_COUNTED_MS = 250;
const BYTES_READ_PER_MS = 100_000;
const REMEMBERED_CALLS = 50_000;

/** A token bucket for each tenant that may go into debt. rate-limiter-flexible's fixed windows would let bursts through. */
class Buckets {
  /** When each tenant's bucket will be back at zero. */
  private readonly paidUpAt = new LRUCache<Tenant, number>({ max: 10_000 });

  constructor(private readonly rate: { msPerUnit: number; burstUnits: number }) {}

  charge(tenant: Tenant, units: number): void {
    const { msPerUnit, burstUnits } = this.rate;
    const now = performance.now();
    const from = Math.max(this.paidUpAt.get(tenant) ?? -Infinity, now - burstUnits * msPerUnit);
    this.paidUpAt.set(tenant, Math.min(from + units * msPerUnit, now + MAX_DELAY_MS));
  }

  debtMs(tenant: Tenant): number {
    return (this.paidUpAt.get(tenant) ?? 0) - performance.now();
  }
}

/** Looking for something that is not on the screen is ordinary use, and the fabric's own faults are not the caller's. */
const isWaste = (error: unknown) =>
  error instanceof FabricError && error.status < 500 && error.status !== 404 && error.status !== 408;

/** Agents give way to their owner, but not the owner to them: they could then slow the console that watches them. */
const givesWay = (tenant: Tenant, to: Tenant) => to !== tenant && to !== tenant.replace(/^owner /, 'agents ');

export class Pacer {
  private readonly work = new Buckets(WORK);
  private readonly waste = new Buckets(WASTE);
  private readonly recentCalls = new LRUCache<string, true>({ max: REMEMBERED_CALLS });
  /** The last three tenants to send a step or a brake, newest first. An owner ignores two: itself and its agents. */
  private latest: { tenant: Tenant; at: number }[] = [];

  /** Serves a call at once. If it was refused or only repeated an earlier one, its answer may be held back. */
  async serve<Result>(tenant: Tenant, call: Call, serve: () => Promise<Result>): Promise<Result> {
    const route: Route = ROUTES[call.route];
    if (route.step || route.brake) {
      const others = this.latest.filter((it) => it.tenant !== tenant).slice(0, 2);
      this.latest = [{ tenant, at: performance.now() }, ...others];
    }
    const result = await this.holdingRefusals(tenant, serve);
    if (this.isRepeat(tenant, route, call)) await this.holdBack(tenant);
    return result;
  }

  async holdingRefusals<Result>(tenant: Tenant, work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      if (isWaste(error)) await this.holdBack(tenant);
      throw error;
    }
  }

  /** Delays an answer that did its caller no good. A client that waits for its answers is slowed by this. */
  async holdBack(tenant: Tenant): Promise<void> {
    this.waste.charge(tenant, 1);
    // Answers that were all let go together would bring the whole flood back in one burst.
    await this.pause(tenant, this.waste, 0.25 + 0.75 * Math.random());
  }

  /** Runs work that costs no budget, within the tenant's share of the time. */
  async timed<Result>(tenant: Tenant, work: () => Promise<Result>): Promise<Result> {
    await this.pause(tenant, this.work);
    const began = performance.now();
    try {
      return await work();
    } finally {
      this.work.charge(tenant, Math.min(performance.now() - began, MAX_COUNTED_MS));
    }
  }

  /** Counts work that cannot be timed toward the same share. */
  async spend(tenant: Tenant, ms: number): Promise<void> {
    this.work.charge(tenant, ms);
    await this.pause(tenant, this.work);
  }

  /** Timing a read would count the sender's slowness, so its bytes are counted instead. */
  received(tenant: Tenant, bytes: number): Promise<void> {
    return this.spend(tenant, bytes / BYTES_READ_PER_MS);
  }

  /** A brake on the same thing again, or a stored answer fetched again under its key. */
  private isRepeat(tenant: Tenant, route: Route, { route: name, id, idempotencyKey }: Call): boolean {
    const key = route.idempotent ? idempotencyKey : undefined;
    if (!route.brake && key === undefined) return false;
    const signature = [tenant, name, id, key].join('\n');
    const seen = this.recentCalls.has(signature);
    this.recentCalls.set(signature, true);
    return seen;
  }

  private pause(tenant: Tenant, buckets: Buckets, partOfDebt = 1): Promise<void> | undefined {
    const debtMs = buckets.debtMs(tenant);
    const contended = this.latest.some((it) => givesWay(tenant, it.tenant) && performance.now() - it.at < CONTENDED_MS);
    return contended && debtMs > 0 ? sleep(debtMs * partOfDebt) : undefined;
  }
}
