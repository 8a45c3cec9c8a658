import { once } from 'node:events';
import { resolve } from 'node:path';
import { Command } from 'commander';
import { describeMachine, Report } from './report.js';
import { Lab } from './rig/lab.js';
import { SCENARIOS } from './scenarios/index.js';
import { FULL, SMOKE } from './sizes.js';

const INTERRUPTED_EXIT_CODE = 130;

const titles = Object.entries(SCENARIOS).map(
  ([name, { title, onlyByName }]) => `  ${name.padEnd(12)}${title}${onlyByName ? ' (only when named)' : ''}`,
);
const command = new Command('npm run bench --')
  .description('Time the built fabric against bare Temporal. It exits 1 on an error, and 0 on a missed target.')
  .argument('[scenarios...]')
  .option('--smoke', 'tiny sizes, to see that every scenario runs')
  .option('--json', 'print JSON, and send the table to standard error')
  .option('--profile <folder>', 'write CPU profiles of each API and worker there')
  .addHelpText('after', `\nScenarios:\n${titles.join('\n')}`)
  .parse();
const options = command.opts<{ smoke?: true; json?: true; profile?: string }>();

const unknown = command.args.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown !== undefined) command.error(`There is no scenario "${unknown}". Choose from:\n${titles.join('\n')}`);
if (process.platform !== 'linux') command.error('The benchmark reads CPU time and memory from /proc: it needs Linux.');

const chosen = Object.entries(SCENARIOS).filter(([name, { onlyByName }]) =>
  command.args.length > 0 ? command.args.includes(name) : options.smoke || !onlyByName,
);
const sizes = options.smoke ? SMOKE : FULL;
const report = new Report(options.json ? console.error : console.log, !options.smoke);
const interruption = new AbortController();
// Repeats are ignored: under npm one Ctrl-C arrives twice.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interruption.abort());
process.stdout.on('error', () => interruption.abort());
const lab = new Lab({ sizes, profileDir: options.profile && resolve(options.profile), signal: interruption.signal });

async function runScenarios(): Promise<void> {
  const machine = { ...describeMachine(), ...(await lab.serverVersions()) };
  for (const [name, value] of Object.entries(machine)) report.print(`${name.padEnd(15)}${value}`);
  for (const [name, scenario] of chosen) {
    report.begin(name, scenario.title);
    const began = performance.now();
    try {
      await scenario.run(lab, report, sizes).finally(() => lab.tidy());
    } catch (error) {
      if (interruption.signal.aborted) return;
      report.fail(error);
    }
    report.print(`  (${Math.round((performance.now() - began) / 1000)} s)`);
  }
  report.summarise(process.uptime());
  const { figures, errors } = report;
  if (options.json) console.log(JSON.stringify({ machine, sizes, figures, errors }, null, 2));
}

await Promise.race([runScenarios(), once(interruption.signal, 'abort')]).catch((error) => report.fail(error));
await lab.close();
// An interrupted or failed scenario may still have calls in flight.
process.stdout.write('', () =>
  process.exit(interruption.signal.aborted ? INTERRUPTED_EXIT_CODE : Math.min(report.errors.length, 1)),
);
