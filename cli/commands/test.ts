import { type Command, InvalidArgumentError } from 'commander';
import { duration, examples, lazily, list, positive, subcommand } from './declare.js';

function assignment(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ''] = /^\s*([A-Za-z_]\w*)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('Give NAME=VALUE.');
  return { ...earlier, [name]: value };
}

export function registerTest(program: Command): void {
  subcommand(program, 'test <paths...>', 'Run Maestro flows, each in a clean session')
    .option('--apk <file>', 'install this .apk, .apks or .xapk before each flow', (file, earlier: string[] = []) => [
      ...earlier,
      file,
    ])
    .option('--junit <file>', 'write a JUnit report')
    .option('--artifacts <folder>', "where screenshots go, and a failure's screen and log", 'flow-artifacts')
    .option('--parallel <n>', 'use at most this many phones at once', positive, 32)
    .option('-e, --env <NAME=VALUE>', 'set a variable', assignment)
    .option('--device <name>', 'a device id, kind or label')
    .option('--timeout <time>', 'how long a command waits for its element (default: 17s)', duration)
    .option('--include-tags <list>', 'only flows with one of these tags', list)
    .option('--exclude-tags <list>', 'no flows with one of these tags', list)
    .option('--check', 'only read the flows, and say what cannot be run')
    .addHelpText(
      'after',
      `${examples(
        'phone-fabric test .maestro --apk app-debug.apk --junit report.xml',
        'phone-fabric test sign-in.yaml -e PASSWORD=swordfish',
      )}\n\nRuns under PHONE_FABRIC_TOKEN. Without one it mints a token for the run, so beside \`phone-fabric dev\` it needs no set-up.\nExits 1 if a flow fails.`,
    )
    .action(lazily(() => import('../flows/test.js'), 'test'));
}

export function registerRecordings(sessions: Command): void {
  const load = () => import('../flows/recorded.js');
  subcommand(sessions, 'export <id>', 'Write a recorded session as a Maestro flow')
    .requiredOption('--flow <file>', 'the YAML file to write')
    .action(lazily(load, 'exportSession'));
  subcommand(sessions, 'report <id>', 'Write one HTML page with each step, its screen and any crash log')
    .requiredOption('--out <folder>', 'the folder for index.html')
    .action(lazily(load, 'report'));
}
