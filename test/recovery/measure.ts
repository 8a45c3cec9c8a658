import { startCluster } from '../chaos/cluster.js';
import { SUITES } from './scenarios.js';
import type { Timings } from './support.js';

const LIMITS_MS: Timings = { answered: 4000, refused: 10_000, freed: 10_000 };

const seconds = (ms: number) => `${(ms / 1000).toFixed(2)} s`;

/** Prints the timings of these scenarios, and returns whether the worst of each is within its limit. */
export async function measureRecovery(names: string[], repeats: number): Promise<boolean> {
  let withinLimits = true;
  for (const suite of Object.values(SUITES)) {
    const chosen = Object.entries(suite.scenarios).filter(([name]) => names.includes(name));
    if (chosen.length === 0) continue;
    const cluster = await startCluster(suite.cluster);
    try {
      for (const [name, scenario] of chosen) {
        const runs = [await scenario(cluster)];
        const timed = Object.keys(runs[0]);
        while (timed.length > 0 && runs.length < repeats) runs.push(await scenario(cluster));
        const figures = timed.map((what) => {
          const times = runs.map((run) => run[what]);
          const [best, worst, limit = Infinity] = [Math.min(...times), Math.max(...times), LIMITS_MS[what]];
          withinLimits &&= worst <= limit;
          return `${what} in ${seconds(best)} to ${seconds(worst)}${worst > limit ? ` (OVER ${seconds(limit)})` : ''}`;
        });
        console.log(`${name.padEnd(24)} ${figures.join('; ') || 'holds'}`);
      }
    } finally {
      await cluster.close();
    }
  }
  return withinLimits;
}
