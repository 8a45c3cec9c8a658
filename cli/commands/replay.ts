import type { Command } from 'commander';
import { examples } from './declare.js';

export function registerReplay(program: Command): void {
  program
    .command('replay <file...>')
    .description("Replay exported histories against this release's workflows, with no server, database or key")
    .option('--json', 'print JSON, for programs')
    .addHelpText(
      'after',
      examples(
        'phone-fabric sessions history ID > session.json && phone-fabric replay session.json',
        'temporal workflow show -w phone-session-ID -o json > run.json && phone-fabric replay run.json',
      ),
    )
    .action(async (files, options) => (await import('../replay/replay.js')).replay(files, options));
}
