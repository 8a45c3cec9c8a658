import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 20;

/** Polls until `probe` gives something truthy, and returns it. An error counts as "not yet". */
export async function until<Value>(
  what: string,
  probe: () => Value | Promise<Value>,
  { timeoutMs = 45_000, pollMs = POLL_MS } = {},
): Promise<NonNullable<Value>> {
  const giveUpAt = performance.now() + timeoutMs;
  for (let cause: unknown; ; await sleep(pollMs)) {
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > giveUpAt) throw new Error(`Gave up waiting until ${what}`, { cause });
  }
}
