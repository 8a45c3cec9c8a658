import { vi } from 'vitest';

/** Retries until `check` stops throwing, and returns its value. `vi.waitFor` alone gives up after a second. */
export const eventually = <Value>(check: () => Value | Promise<Value>, timeout = 20_000) =>
  vi.waitFor(check, { timeout, interval: 50 });
