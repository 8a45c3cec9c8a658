import { setTimeout as sleep } from 'node:timers/promises';
import type { PhoneFabric } from '../client/index.js';
import type { CallOptions, RequestOf } from '../client/methods.js';
import type { Action } from '../core/actions.js';
import type { ToolCall } from './calls.js';

const CANCEL_AGAIN_MS = 300;

/** A session, as one tool call uses it. Requests outlast a restart of the fabric, and stop when the call does. */
export class LeasedPhone {
  private readonly patiently: CallOptions;

  constructor(
    private readonly fabric: PhoneFabric,
    private readonly id: string,
    readonly call: ToolCall,
  ) {
    this.patiently = { retryUntil: call.stop.signal };
  }

  act(action: RequestOf<'act'>) {
    return this.cancellable((options) => this.fabric.act(this.id, action, options));
  }

  batch(steps: Action[]) {
    return this.cancellable((options) => this.fabric.batch(this.id, { steps, observe: 'text' }, options));
  }

  observe(input: RequestOf<'observe'> = {}) {
    return this.fabric.observe(this.id, { ...input, format: 'text' }, this.patiently);
  }

  apps() {
    return this.fabric.apps(this.id, {}, this.patiently);
  }

  session() {
    return this.fabric.getSession(this.id, {}, this.patiently);
  }

  /** Goes on waiting after a cancellation, because only the answer says which steps ran. */
  private async cancellable<Result>(send: (options: CallOptions) => Promise<Result>): Promise<Result> {
    const { key, stop } = this.call;
    let answered = false;
    const cancel = async () => {
      // The request may not have been stored yet, in which case there is nothing to cancel so far.
      while (!answered) {
        const found = await this.fabric.cancel(this.id, { idempotency_key: key }).catch(() => undefined);
        if (found?.cancelled) return;
        await sleep(CANCEL_AGAIN_MS);
      }
    };
    if (stop.signal.aborted) void cancel();
    else stop.signal.addEventListener('abort', cancel);
    try {
      return await send({ ...this.patiently, idempotencyKey: key });
    } finally {
      answered = true;
    }
  }
}
