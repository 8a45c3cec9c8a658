import type { Command } from 'commander';
import { CREDENTIALS_HELP, lazily, subcommand } from './declare.js';
import { withReason } from './reason.js';

const load = () => import('../remote/halt.js');

export function registerHalt(program: Command): void {
  withReason(subcommand(program, 'halt', 'Kill every session, and refuse new ones until `resume`'))
    .option('--no-pause', 'go on accepting new sessions')
    .addHelpText('after', CREDENTIALS_HELP)
    .action(lazily(load, 'halt'));
  subcommand(program, 'resume', 'Accept new sessions again after a halt')
    .addHelpText('after', CREDENTIALS_HELP)
    .action(lazily(load, 'resume'));
}
