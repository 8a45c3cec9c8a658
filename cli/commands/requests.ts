import { type Command, Option } from 'commander';
import { REQUEST_STATUSES } from '../../core/owner-requests.js';
import { CREDENTIALS_HELP, examples, lazily, OWNER_HELP, paged, subcommand } from './declare.js';

const load = () => import('../remote/requests.js');

export function registerRequests(program: Command): void {
  const requests = program
    .command('requests')
    .description('Approve, deny or answer what your agents ask')
    .addHelpText(
      'after',
      examples(
        'phone-fabric requests watch',
        'phone-fabric requests show ID --screenshot screen.jpg',
        'phone-fabric requests approve ID',
        "phone-fabric requests deny ID --message 'Too much'",
      ),
    )
    .addHelpText('after', CREDENTIALS_HELP + OWNER_HELP);

  paged(subcommand(requests, 'list', 'List requests, newest first'))
    .addOption(new Option('--status <status>', 'only requests in this state').choices(REQUEST_STATUSES))
    .option('--session <id>', "only this session's")
    .option('--owner <id>', "for an admin: only this owner's")
    .action(lazily(load, 'list'));
  subcommand(requests, 'show <id>', 'Show a request, what the agent typed, and the screen')
    .option('--screenshot <file>', 'also save the screen as a JPEG')
    .action(lazily(load, 'show'));
  subcommand(requests, 'approve <id>', 'Let the held step run once').action(lazily(load, 'approve'));
  subcommand(requests, 'deny <id>', 'Refuse a request, or take back an approval that is not yet used')
    .option('--message <text>', 'the agent is given this')
    .action(lazily(load, 'deny'));
  subcommand(requests, 'answer <id> <text>', "Answer an agent's question").action(lazily(load, 'answer'));
  subcommand(requests, 'watch', 'Print your waiting requests, and then each that opens or closes').action(
    lazily(load, 'watch'),
  );
}
