import { type Command, Option } from 'commander';
import type { ScreenFormat } from '../../core/actions.js';

export function registerScreen(program: Command): void {
  program
    .command('screen')
    .description('Show a saved UI dump, from uiautomator or Appium, as an agent reads it')
    .argument('<file>', 'the dump, or - for standard input')
    .addOption(new Option('--format <format>', 'how to print it').choices(['text', 'json']).default('text'))
    .action(async (file: string, { format }: { format: ScreenFormat }) => {
      const { showDump } = await import('../show-dump.js');
      console.log(await showDump(file, format));
    });
}
