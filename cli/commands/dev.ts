import { type Command, InvalidArgumentError } from 'commander';

const wholeNumberUpTo = (max: number) => (text: string) => {
  if (/^\d+$/.test(text.trim()) && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 0 to ${max}.`);
};

function folder(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError('It must name a folder.');
}

export function registerDev(program: Command): void {
  program
    .command('dev')
    .description('Run a whole fabric on this machine: PostgreSQL, Temporal, the API, a worker and mock phones')
    .option('--data-dir <folder>', 'where its state is kept (default: your user data folder)', folder)
    .option('--port <n>', "the API's port; 0 takes a free one (default: 8080)", wholeNumberUpTo(65_535))
    .option('--devices <n>', 'how many mock phones (default: 4)', wholeNumberUpTo(100_000))
    .option('--no-worker', 'run no worker, so that you can start your own')
    .option('--json', 'print one line of JSON when ready')
    .action(async (options) => (await import('../stack/dev.js')).runDev(options));
}
