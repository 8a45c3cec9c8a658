import { readdirSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.test.ts'))
  .map((name) => `test/${name}`);
// Loading the product and warming it up costs seconds a file, so files share processes unless they replace something global.
const mocking = files.filter((file) => /\bvi\.(mock|stubEnv|useFakeTimers)\b/.test(readFileSync(file, 'utf8')));

// These are generous, for slow and busy machines. Speed is the benchmark's business.
const timeouts = { testTimeout: 60_000, hookTimeout: 120_000, expect: { poll: { timeout: 20_000 } } };

// Vitest starts with the largest files, and these are small ones that import their tests. Run last, they would run alone.
const LONGEST = ['console/console', 'recovery/recovery', 'mcp/mcp', 'replay/replay', 'stack/dev'];

class LongestFirst extends BaseSequencer {
  override async sort(specifications: TestSpecification[]) {
    const isLong = ({ moduleId }: TestSpecification) => LONGEST.some((name) => moduleId.endsWith(`/${name}.test.ts`));
    const sorted = await super.sort(specifications);
    return [...sorted.filter(isLong), ...sorted.filter((it) => !isLong(it))];
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: LongestFirst },
    globalSetup: 'test/support/global-setup.ts',
    // Many tests wait for a timer or a server, so one worker more than the two cores of a small machine keeps them busy.
    maxWorkers: 3,
    projects: [
      { test: { name: 'shared', include: files, exclude: mocking, isolate: false, ...timeouts } },
      { test: { name: 'isolated', include: mocking, ...timeouts } },
    ],
  },
});
