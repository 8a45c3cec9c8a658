import type { Logger } from 'pino';
import { messageOf } from '../core/errors.js';

/** Runs one job at a time for each phone, so that a slow phone holds up no other. A failure is logged, not thrown. */
export class DeviceJobs {
  private readonly running = new Map<string, Promise<void>>();

  constructor(
    private readonly name: string,
    private readonly log: Logger,
  ) {}

  /** Joins the phone's job if one is running. */
  start(deviceId: string, work: () => Promise<void>): Promise<void> {
    const job =
      this.running.get(deviceId) ??
      work()
        .catch((error) => this.log.warn({ deviceId, problem: messageOf(error) }, `${this.name} failed`))
        .finally(() => this.running.delete(deviceId));
    this.running.set(deviceId, job);
    return job;
  }

  async finished(): Promise<void> {
    await Promise.all(this.running.values());
  }
}
