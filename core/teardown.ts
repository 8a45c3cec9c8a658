import { messageOf } from './errors.js';

const joined = (errors: unknown[]) => errors.map(messageOf).join('; ');

/** Undoes a start-up in reverse order, once. It carries on past a step that fails, and then rejects with every failure. */
export class Teardown {
  private readonly steps: (() => unknown)[] = [];
  private done: Promise<void> | undefined;

  /** Runs a start-up, and undoes as much of it as had happened if it fails. */
  static async unlessStarted<Started>(start: (teardown: Teardown) => Promise<Started>): Promise<Started> {
    const teardown = new Teardown();
    try {
      return await start(teardown);
    } catch (error) {
      await teardown.run().catch((failure) => {
        throw new AggregateError([error, failure], joined([error, failure]));
      });
      throw error;
    }
  }

  add(step: () => unknown): void {
    this.steps.unshift(step);
  }

  run(): Promise<void> {
    this.done ??= this.runSteps();
    return this.done;
  }

  private async runSteps(): Promise<void> {
    const failures: unknown[] = [];
    for (const step of this.steps) {
      try {
        await step();
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw new AggregateError(failures, `Could not stop cleanly: ${joined(failures)}`);
  }
}
