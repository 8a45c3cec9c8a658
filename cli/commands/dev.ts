import { type Command, InvalidArgumentError } from 'commander';
import { whole } from './declare.js';

function port(text: string): number {
  if (whole(text) <= 65_535) return whole(text);
  throw new InvalidArgumentError('Give a port from 0 to 65535.');
}

function folder(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError('Give a folder.');
}

export function registerDev(program: Command): void {
  program
    .command('dev')
    .description('Run a whole fabric on this machine: PostgreSQL, Temporal, the API, a worker and mock phones')
    .option('--data-dir <folder>', 'where its state is kept (default: your user data folder)', folder)
    .option('--port <n>', "the API's port; 0 takes a free one (default: 8080)", port)
    .option('--devices <n>', 'how many mock phones (default: 4)', whole)
    .option('--no-worker', 'run no worker, so that you can start your own')
    .option('--json', 'print one line of JSON when ready')
    .action(async (options) => (await import('../stack/dev.js')).runDev(options));
}
