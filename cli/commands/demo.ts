import type { Command } from 'commander';

export function registerDemo(program: Command): void {
  program
    .command('demo')
    .description('Start a throwaway fabric, and narrate an agent working on its leash')
    .action(async () => (await import('../demo/demo.js')).demo());
}
