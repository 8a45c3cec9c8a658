import type { Logger } from 'pino';
import { messageOf } from '../core/errors.js';

/** Work that repeats on a timer, never overlaps itself, and can be asked to run at once. */
export class PeriodicTask {
  private running: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;
  private asked = false;
  private stopped = false;
  private lastProblem: string | undefined;

  constructor(
    private readonly name: string,
    private readonly everyMs: number,
    private readonly log: Logger,
    private readonly work: () => Promise<unknown>,
  ) {
    this.runSoon();
  }

  runSoon(): void {
    this.asked = true;
    if (this.stopped || this.running) return;
    clearTimeout(this.timer);
    this.running = this.run();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private async run(): Promise<void> {
    while (this.asked && !this.stopped) {
      this.asked = false;
      const problem = await Promise.resolve()
        .then(this.work)
        .then(() => undefined, messageOf);
      // An outage is logged once, and not on every round.
      if (problem && problem !== this.lastProblem && !this.stopped)
        this.log.warn({ task: this.name, problem }, 'periodic task failed');
      this.lastProblem = problem;
    }
    this.running = undefined;
    if (!this.stopped) this.timer = setTimeout(() => this.runSoon(), this.everyMs);
  }
}
