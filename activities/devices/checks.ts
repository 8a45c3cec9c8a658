import { messageOf } from '../../core/errors.js';

export interface CheckResult {
  name: string;
  outcome: 'ok' | 'warning' | 'failed' | 'skipped';
  ms: number;
  detail?: string;
}

export interface Check {
  name: string;
  /** An earlier check that must have passed. */
  needs?: string;
  skipBecause?: string;
  /** What it finds stands in the way of only some uses, so it is a warning rather than a failure. */
  onlyWarns?: boolean;
  /** May return a detail, which never holds screen content. */
  run(): Promise<string | undefined> | Promise<void>;
}

export function demand(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Error(otherwise);
}

/** Runs every check in order, and times it. A failure is a result, never an exception. */
export async function runChecks(checks: Check[]): Promise<CheckResult[]> {
  const results: CheckResult[] = [];
  for (const { name, needs, skipBecause, onlyWarns, run } of checks) {
    const blocked = results.some((result) => result.name === needs && result.outcome !== 'ok');
    if (blocked || skipBecause) {
      results.push({ name, outcome: 'skipped', ms: 0, detail: skipBecause ?? `needs "${needs}"` });
      continue;
    }
    const startedMs = performance.now();
    const result = await run().then(
      (detail) => ({ outcome: 'ok' as const, ...(typeof detail === 'string' && { detail }) }),
      (error) => ({ outcome: onlyWarns ? ('warning' as const) : ('failed' as const), detail: messageOf(error) }),
    );
    results.push({ name, ms: Math.round(performance.now() - startedMs), ...result });
  }
  return results;
}
