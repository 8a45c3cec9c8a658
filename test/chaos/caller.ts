import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pTimeout, { TimeoutError } from 'p-timeout';
import type { HttpOptions } from '../support/fabric.js';
import type { Cluster } from './cluster.js';
import type { Dice } from './dice.js';
import { type Attempt, type Brake, type Call, type History, isDefinite } from './history.js';

const HUNG_AFTER_MS = 60_000;
const KEYED_ATTEMPTS = 6;
const BRAKE_ATTEMPTS = 100;

export interface Request
  extends HttpOptions,
    Partial<Pick<Call, 'kind' | 'owner' | 'sessionId' | 'steps' | 'confined'>> {
  method?: string;
}

/** A client of both APIs, which writes down all that it sends and hears. */
export class Caller {
  constructor(
    private readonly cluster: Cluster,
    private readonly history: History,
    readonly dice: Dice,
  ) {}

  /** Sends a call once. */
  async once(path: string, request: Request) {
    return (await this.attempt(this.open(path, request), request)).answer;
  }

  /** Sends a call under one key until it has a definite answer. Some go to both APIs at once, or once more afterwards. */
  async keyed(path: string, given: Request) {
    const request = { ...given, headers: { 'idempotency-key': randomUUID() } };
    const call = this.open(path, request);
    const [twice, again] = [this.dice.chance(15), this.dice.chance(15)];
    if (twice) await Promise.all(this.cluster.apis.map((api) => this.attempt(call, request, api)));
    while (!call.attempts.some(isDefinite) && call.attempts.length < KEYED_ATTEMPTS) {
      await sleep(call.attempts.length * 100);
      await this.attempt(call, request);
    }
    if (again) await this.attempt(call, request);
    return (call.attempts.find(isDefinite) ?? call.attempts.at(-1))?.answer;
  }

  /** Sends a revoke, kill, end or halt until it has a definite answer. */
  async brake(brake: Omit<Brake, 'sentAt' | 'answeredAt'>, path: string, request: Request): Promise<void> {
    for (let tries = 0; tries < BRAKE_ATTEMPTS; tries++) {
      const attempt = await this.attempt(this.open(path, request), request);
      const { sentAt, answeredAt, answer } = attempt;
      if (answer?.status === 200) this.history.brakes.push({ ...brake, sentAt, answeredAt });
      if (isDefinite(attempt)) return;
      await sleep(300);
    }
  }

  private open(path: string, { kind = 'other', owner, sessionId, steps = [], confined = false }: Request): Call {
    const call = { kind, path, owner, sessionId, steps, confined, attempts: [] };
    this.history.calls.push(call);
    return call;
  }

  private async attempt(call: Call, request: Request, api = this.dice.pick(this.cluster.apis)): Promise<Attempt> {
    const attempt: Attempt = { sentAt: Date.now(), answeredAt: 0 };
    call.attempts.push(attempt);
    try {
      const sending = api.http(request.method ?? 'POST', call.path, request);
      const { status, body, headers } = await pTimeout(sending, { milliseconds: HUNG_AFTER_MS });
      attempt.answer = { status, body, requestId: headers.get('x-request-id') ?? '' };
    } catch (error) {
      if (error instanceof TimeoutError) attempt.hung = true;
    }
    attempt.answeredAt = Date.now();
    return attempt;
  }
}
