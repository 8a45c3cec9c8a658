import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { measureRecovery } from '../recovery/measure.js';
import { SCENARIO_NAMES } from '../recovery/scenarios.js';
import { BREAKS } from './breaks/index.js';
import { FAULT_NAMES } from './faults.js';
import { figuresOf, storm } from './storm.js';

const VIOLATIONS_SHOWN = 5;
const BREAK_SECONDS = 12;
const BREAK_ROUNDS = 6;
const OWNERS_SURE_AFTER_MINUTES = 3;

function between(lowest: number, highest: number) {
  return (text: string) => {
    if (!(Number(text) >= lowest && Number(text) <= highest)) {
      throw new InvalidArgumentError(`Give a number from ${lowest} to ${highest}.`);
    }
    return Number(text);
  };
}

const options = new Command('npm run chaos --')
  .description('Runs agents against real processes under faults, and checks every promise')
  .option('--seed <seed>', 'fixes the choices of every actor (default: a new one)')
  .option('--minutes <n>', 'how long the faults go on', between(0.05, 60), 1)
  .addOption(new Option('--faults <names...>', 'inject only these').choices(FAULT_NAMES))
  .option('--lenders-only', 'run only the owners who lend their Bank, and their agents')
  .option('--min-faults <n>', 'fail a run with fewer faults', between(0, 1e6), 1)
  .option('--min-steps <n>', 'fail a run with fewer steps', between(0, 1e9), 100)
  .option('--out <folder>', 'where the history and the logs are saved', 'test-results/chaos')
  .addOption(
    new Option('--break <names...>', 'break each of these guards, and expect the checker to notice')
      .choices(['all', ...Object.keys(BREAKS)])
      .conflicts(['recovery', 'faults', 'minutes']),
  )
  .addOption(
    new Option('--recovery [names...]', 'time the recovery from each single fault')
      .choices(SCENARIO_NAMES)
      .conflicts(['faults', 'minutes']),
  )
  .option('--repeat <n>', 'how often to time each recovery', between(1, 100), 3)
  .parse()
  .opts();
const seed: string = options.seed ?? String(randomInt(1e9));

async function runStorm(): Promise<boolean> {
  const { minutes, faults = FAULT_NAMES, out, minFaults, minSteps, lendersOnly } = options;
  console.log(`Seed ${seed}, ${minutes} min. The history and the logs go to ${out}.`);
  const { run, violations } = await storm({
    seed,
    seconds: minutes * 60,
    faults,
    hostile: !lendersOnly,
    lendersOnly,
    out,
  });
  for (const [name, figure] of Object.entries(figuresOf(run))) console.log(`${name.padEnd(13)} ${figure}`);
  for (const [name, found] of Object.entries(violations)) {
    console.log(`${name.padEnd(13)} ${found.length === 0 ? 'holds' : `VIOLATED ${found.length} times`}`);
    for (const line of found.slice(0, VIOLATIONS_SHOWN)) console.log(`  ${line}`);
  }
  const enough = run.history.faults.length >= minFaults && run.evidence.steps.length >= minSteps;
  if (!enough) console.log(`TOO LITTLE HAPPENED: the run needs ${minFaults} faults and ${minSteps} steps.`);
  const { payments } = run.evidence;
  const ownersTookPart =
    minutes < OWNERS_SURE_AFTER_MINUTES || (payments.length > 0 && run.history.takeovers.length > 0);
  if (!ownersTookPart) console.log('TOO LITTLE HAPPENED: a run this long needs a payment and a takeover.');
  return enough && ownersTookPart && Object.values(violations).flat().length === 0;
}

async function runBreaks(names: string[]): Promise<boolean> {
  console.log(`Seed ${seed}.`);
  let allCaught = true;
  for (const name of names) {
    const { check, ...broken } = BREAKS[name];
    const seek = { check, rounds: BREAK_ROUNDS };
    const found = (await storm({ seed, seconds: BREAK_SECONDS, faults: [], ...broken, seek })).violations[check];
    const verdict = found.length > 0 ? `caught by ${check}, ${found.length} times: ${found[0]}` : `MISSED by ${check}`;
    console.log(`${name.padEnd(13)} ${verdict}`);
    allCaught &&= found.length > 0;
  }
  return allCaught;
}

// Exiting runs the hooks that end the cluster's processes.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

const passed = options.break
  ? await runBreaks(options.break.includes('all') ? Object.keys(BREAKS) : options.break)
  : options.recovery
    ? await measureRecovery(options.recovery === true ? SCENARIO_NAMES : options.recovery, options.repeat)
    : await runStorm();
process.exit(passed ? 0 : 1);
