import type { CheckResult } from '../../activities/devices/checks.js';
import { counted } from '../remote/output.js';
import { table } from '../remote/table.js';

export function checkTable(results: CheckResult[]): string[] {
  const failures = results.filter(({ outcome }) => outcome === 'failed').length;
  return [
    ...table(results, {
      CHECK: ({ name }) => name,
      RESULT: ({ outcome }) => (outcome === 'failed' ? 'FAILED' : outcome),
      TIME: ({ outcome, ms }) => (outcome === 'skipped' ? undefined : `${ms} ms`),
      DETAIL: ({ detail }) => detail,
    }),
    '',
    failures === 0 ? 'No check failed.' : `${counted(failures, 'check')} failed.`,
  ];
}
