import type { Command } from 'commander';

export function withReason(command: Command): Command {
  return command.option(
    '--reason <text>',
    'why; it is kept with the sessions that this ends, and their agents are told',
  );
}
