import { type Command, Option } from 'commander';
import { CREDENTIALS_HELP, examples, lazily, list, OWNER_HELP, subcommand } from './declare.js';

const load = () => import('../remote/secrets.js');

export function registerSecrets(program: Command): void {
  const secrets = program
    .command('secrets')
    .description('Store passwords and one-time-code keys that agents can type but never see')
    .addHelpText(
      'after',
      examples(
        'phone-fabric secrets set bank-password --apps com.example.bank',
        'phone-fabric secrets set bank-code --totp --apps com.example.bank < key.txt',
      ),
    )
    .addHelpText('after', CREDENTIALS_HELP + OWNER_HELP);

  subcommand(secrets, 'set <name>', 'Store or replace a secret, read from a hidden prompt or standard input')
    .requiredOption('--apps <list>', 'the only packages in which it may be typed (required)', list)
    .option('--totp', 'it is the key of an authenticator app; the current code is typed')
    .addOption(
      new Option('--field <kind>', 'where it may go (default: password, or any with --totp)').choices([
        'password',
        'any',
      ]),
    )
    // The command refuses a value that is given as an argument, and says why.
    .allowExcessArguments()
    .action(lazily(load, 'set'));
  subcommand(secrets, 'list', 'List your secrets: names and rules, never values').action(lazily(load, 'list'));
  subcommand(secrets, 'remove <name>', 'Remove a secret').action(lazily(load, 'remove'));
}
