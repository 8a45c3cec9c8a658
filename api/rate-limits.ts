import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { FabricError } from '../core/errors.js';
import { Pacer, type Tenant } from './pacing.js';

/**
 * How often, and how many at a time, each caller is served. The counts are this process's own. Two other things limit
 * a caller: `open-requests.ts` bounds the memory that its requests hold, and `pacing.ts` its share of the time.
 */

/** Brakes are counted apart from other calls, and a low PHONE_RATE_LIMIT_PER_SECOND does not apply to them. */
const BRAKES_PER_SECOND = 1000;
const MAX_WAITING_CALLS = 1024;
const MAX_WAIT_SECONDS = 10;
/** Past this many refusals in a second the rest are answered late, so that a flood cannot keep the process busy. */
const PROMPT_REFUSALS_PER_SECOND = 100;

/** Whose allowance a call uses. */
export type Account =
  /** A principal's own calls, which nothing that its agents do can use up. */
  | { principal: string }
  /** An agent's calls, counted with those of its whole token tree and of its owner's other agents. */
  | { owner: string; rootId: string };

export const tenantOf = (account: Account): Tenant =>
  'principal' in account ? `owner ${account.principal}` : `agents ${account.owner}`;

/** What a call is counted as: an ordinary call, a look-up of an unknown token, or the brake with this name. */
export type CallKind = 'call' | 'lookup' | `brake ${string}`;

interface Allowance {
  key: string;
  /** As a multiple of the rate limit. */
  rate: number;
  atOnce: number;
  who: string;
}

/** Narrowest first. An owner's agents together get twice what one tree does, so that one cannot shut out the rest. */
function allowancesOf(account: Account, kind: CallKind): Allowance[] {
  const brake = kind.startsWith('brake');
  if ('principal' in account) {
    return [{ key: `${kind}\nprincipal ${account.principal}`, rate: 1, atOnce: brake ? 1 : 3, who: 'this caller' }];
  }
  return [
    { key: `${kind}\ntree ${account.rootId}`, rate: 1, atOnce: brake ? 1 : 2, who: "this token's tree" },
    { key: `${kind}\nagents ${account.owner}`, rate: 2, atOnce: brake ? 2 : 3, who: "this owner's agents" },
  ];
}

export class RateLimits {
  readonly pacer = new Pacer();
  // It only counts. The limit differs from key to key, and is applied in `count`.
  private readonly counter = new RateLimiterMemory({ points: Number.MAX_SAFE_INTEGER, duration: 1 });
  private readonly queues = new Map<string, { limit: LimitFunction; calls: number }>();

  constructor(private readonly callsPerSecond: number) {}

  /** Counts a call, and rejects it if it is over a limit. A refused call is not counted against the wider ones. */
  async count(account: Account, kind: CallKind): Promise<void> {
    const base = kind === 'call' ? this.callsPerSecond : Math.max(this.callsPerSecond, BRAKES_PER_SECOND);
    for (const { key, rate, who } of allowancesOf(account, kind)) {
      const { consumedPoints } = await this.counter.consume(key);
      if (consumedPoints > base * rate)
        await this.refuse(key, `More than ${base * rate} calls in a second from ${who}.`);
    }
  }

  /** Runs `work` when the account's turn comes, so that no account takes more than a few database connections. */
  inTurn<Result>(account: Account, kind: CallKind, work: () => Promise<Result>): Promise<Result> {
    const giveUpAt = performance.now() + MAX_WAIT_SECONDS * 1000;
    const paced = async () => {
      if (performance.now() < giveUpAt) return this.pacer.timed(tenantOf(account), work);
      throw new FabricError(
        'rate_limited',
        `This call waited ${MAX_WAIT_SECONDS} s behind its caller's others. Slow down.`,
      );
    };
    // The brakes of an owner or admin are never slowed or dropped.
    const reserved = kind.startsWith('brake') && 'principal' in account;
    const queued = allowancesOf(account, kind).reduceRight(
      (next, allowance) => () => this.queue(allowance, next),
      reserved ? work : paced,
    );
    return queued();
  }

  private async queue<Result>({ key, atOnce, who }: Allowance, work: () => Promise<Result>): Promise<Result> {
    const queue = this.queues.get(key) ?? { limit: pLimit(atOnce), calls: 0 };
    if (queue.calls >= atOnce + MAX_WAITING_CALLS)
      await this.refuse(key, `${MAX_WAITING_CALLS} calls from ${who} are waiting.`);
    this.queues.set(key, queue);
    queue.calls++;
    try {
      return await queue.limit(work);
    } finally {
      if (--queue.calls === 0) this.queues.delete(key);
    }
  }

  private async refuse(key: string, cause: string): Promise<never> {
    const refusals = await this.counter.consume(`refused ${key}`);
    if (refusals.consumedPoints > PROMPT_REFUSALS_PER_SECOND) await sleep(refusals.msBeforeNext);
    throw new FabricError('rate_limited', `${cause} Slow down.`);
  }
}
