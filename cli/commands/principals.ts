import type { Command } from 'commander';
import { CREDENTIALS_HELP, duration, examples, lazily, list, paged, subcommand } from './declare.js';

const load = () => import('../remote/principals.js');

export function registerPrincipals(program: Command): void {
  subcommand(program, 'whoami', 'Show who you are to the fabric, and its state')
    .addHelpText('after', CREDENTIALS_HELP)
    .action(lazily(load, 'whoami'));

  const principals = program
    .command('principals')
    .description('Register owners and admins, issue JWTs, set webhooks')
    .addHelpText(
      'after',
      examples(
        'phone-fabric principals set alice --permissions phone.use,authz.delegate',
        'phone-fabric principals jwt alice --ttl 30d',
        'phone-fabric principals set alice --suspend',
        'phone-fabric principals webhook alice https://example.com/hooks/phone',
      ),
    )
    .addHelpText('after', CREDENTIALS_HELP);

  paged(subcommand(principals, 'list', 'List registered principals')).action(lazily(load, 'list'));
  subcommand(principals, 'show <id>', 'Show a principal').action(lazily(load, 'show'));
  subcommand(principals, 'set <id>', 'Create, clamp or suspend a principal; what is left out stays as it is')
    .option(
      '--permissions <list>',
      "replaces them all ('' for none): phone.use, phone.persist, phone.install, phone.intent, phone.grant, phone.device, authz.delegate, platform.admin",
      list,
    )
    .option('--suspend', 'refuse the principal, and every token that it issued or holds')
    .option('--no-suspend', 'lift a suspension')
    .action(lazily(load, 'set'));
  subcommand(principals, 'jwt <id>', 'Print a JWT for a principal or an agent')
    .option('--ttl <time>', 'how long it lasts (default: 24h)', duration)
    .action(lazily(load, 'jwt'));
  subcommand(principals, 'webhook <id> [url]', "Set an owner's webhook, and print its signing secret")
    .option('--remove', 'remove the webhook instead')
    .action(lazily(load, 'webhook'));
}
