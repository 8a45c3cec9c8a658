/** Undoes a start-up in reverse order, once, and carries on past a step that fails. */
export class Teardown {
  private readonly steps: (() => unknown)[] = [];
  private done: Promise<void> | undefined;

  /** Runs a start-up, and undoes as much of it as had happened if it fails. */
  static async unlessStarted<Started>(start: (teardown: Teardown) => Promise<Started>): Promise<Started> {
    const teardown = new Teardown();
    try {
      return await start(teardown);
    } catch (error) {
      await teardown.run();
      throw error;
    }
  }

  add(step: () => unknown): void {
    this.steps.unshift(step);
  }

  run(): Promise<void> {
    this.done ??= (async () => {
      for (const step of this.steps) await Promise.allSettled([(async () => step())()]);
    })();
    return this.done;
  }
}
