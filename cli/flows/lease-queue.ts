import type { Phone, PhoneFabric } from '../../client/index.js';
import { FabricError } from '../../core/errors.js';

const POLL_MS = 500;
const PATIENCE_MS = 10 * 60_000;

/** Leases phones for a run, however few the pool has. A flow that gets none waits for the next that is given back. */
export class LeaseQueue {
  private readonly waiting = new Set<() => void>();
  private held = 0;
  private lastHeldAtMs = performance.now();

  /** `fabric` must not retry by itself, because it would sleep through the moment when a phone comes free. */
  constructor(
    private readonly fabric: PhoneFabric,
    private readonly options: { device?: string; signal: AbortSignal; onWait(cause: string): void },
  ) {}

  async withPhone<Result>(use: (phone: Phone) => Promise<Result>): Promise<Result> {
    const phone = await this.lease();
    this.held++;
    try {
      return await use(phone);
    } finally {
      this.held--;
      this.lastHeldAtMs = performance.now();
      const [next] = this.waiting;
      next?.();
    }
  }

  private async lease(): Promise<Phone> {
    const { device, signal, onWait } = this.options;
    for (let attempt = 0; ; attempt++) {
      signal.throwIfAborted();
      try {
        return await this.fabric.start({ device });
      } catch (error) {
        const isBusy = error instanceof FabricError && error.status === 429;
        if (!isBusy || (this.held === 0 && performance.now() - this.lastHeldAtMs > PATIENCE_MS)) throw error;
        if (this.held === 0 && attempt === 10) onWait(error.message);
        await this.nextTurn();
      }
    }
  }

  private nextTurn(): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.waiting.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, POLL_MS);
      this.waiting.add(wake);
    });
  }
}
