import { type Command, Option } from 'commander';
import { TOKEN_STATUSES } from '../../core/lifecycle.js';
import { confirmRule } from './confirm-rule.js';
import {
  CREDENTIALS_HELP,
  duration,
  durationOrZero,
  examples,
  lazily,
  list,
  paged,
  subcommand,
  whole,
} from './declare.js';
import { withReason } from './reason.js';

const load = () => import('../remote/tokens.js');
const loadGrants = () => import('../remote/grants.js');

function withGrantOptions(command: Command, isRoot: boolean): Command {
  const unless = (fallback: string) => (isRoot ? ` (default: ${fallback})` : '');
  const needed = (flags: string, description: string) =>
    new Option(flags, isRoot ? `${description} (required)` : description).makeOptionMandatory(isRoot);
  return command
    .requiredOption('--subject <id>', 'the agent that will hold the token (required)')
    .addOption(needed('--apps <list>', "packages that it may use; '*' is any, '' is none").argParser(list))
    .addOption(needed('--budget <n>', 'units to spend on starts, actions and looks').argParser(whole))
    .option('--ttl <time>', `how long each session lasts${unless("the fabric's, 10m unless changed")}`, duration)
    .option('--expires <time>', `how long the token lasts${unless('24h')}`, duration)
    .option('--max-actions <n>', 'actions in each session', whole)
    .option('--max-uses <n>', 'charged steps in all', whole)
    .option('--max-sessions <n>', 'phones held at once', whole)
    .option('--devices <list>', 'ids, kinds or labels of the phones that it may lease', list)
    .option('--no-screenshot', 'no pixels and no points, only the text screen')
    .option(
      '--permissions <list>',
      'besides phone.use: phone.persist, phone.install, phone.intent, phone.grant, phone.device',
      list,
    )
    .option(
      '--confirm <app[:label,…]>',
      "ask you before a tap in this app ('*' is any) on a control with one of these words, or with none given, before every tap; repeatable",
      confirmRule('labels'),
    )
    .option(
      '--confirm-except <app:label,…>',
      'ask you before every tap in this app, but for controls with exactly these labels; repeatable',
      confirmRule('except'),
    )
    .option(
      '--wait <time>',
      `how long a session's clock may stand still while it waits for you${unless('1h with a rule, else 0')}`,
      durationOrZero,
    )
    .option('--secrets <list>', 'names of your secrets that it may type, without seeing them', list)
    .addOption(
      new Option('--record [how]', "keep each step's screen for you")
        .choices(['text', 'screenshots'])
        .preset('screenshots'),
    )
    .addOption(
      new Option('--mcp-config [transport]', "print an MCP client's config").choices(['stdio', 'http']).preset('stdio'),
    )
    .addOption(
      new Option('--env', "print shell exports of the agent's three variables").conflicts(['mcpConfig', 'json']),
    )
    .addOption(new Option('--secret-only', 'print only the att_ secret').conflicts(['mcpConfig', 'env', 'json']))
    .option('--agent-jwt <jwt>', "for --mcp-config and --env: an ext: subject's JWT from its provider");
}

export function registerTokens(program: Command): void {
  const tokens = program
    .command('tokens')
    .description('Mint, narrow, list and revoke capability tokens')
    .addHelpText('after', CREDENTIALS_HELP);

  withGrantOptions(subcommand(tokens, 'mint', 'Lend an agent a phone; the secret is shown only once'), true)
    .addHelpText(
      'after',
      examples(
        'phone-fabric tokens mint --subject bot --apps com.example.notes --budget 50 --ttl 5m --expires 7d',
        "phone-fabric tokens mint --subject claude --apps '*' --budget 500 --mcp-config > .mcp.json",
        'phone-fabric tokens mint --subject bot --apps com.example.bank --budget 99 --confirm com.example.bank:Send --secrets bank-password',
      ),
    )
    .action(lazily(loadGrants, 'mint'));
  withGrantOptions(
    subcommand(tokens, 'attenuate', 'Derive a narrower token from PHONE_FABRIC_TOKEN; what is left out is inherited'),
    false,
  )
    .addHelpText('after', examples('phone-fabric tokens attenuate --subject helper --budget 10 --expires 1h'))
    .action(lazily(loadGrants, 'attenuate'));
  paged(subcommand(tokens, 'list', 'List tokens as a tree, newest first'))
    .addOption(new Option('--status <status>', 'only tokens in this state').choices(TOKEN_STATUSES))
    .option('--subject <id>', "only this agent's")
    .option('--issuer <id>', "only this owner's")
    .option('--parent <id>', "only this token's children")
    .action(lazily(load, 'list'));
  subcommand(tokens, 'show <id>', 'Show a token and what is left of it').action(lazily(load, 'show'));
  subcommand(tokens, 'jwt <id>', "Print a new JWT for a token's agent, as after the fabric's secret changes").action(
    lazily(load, 'jwt'),
  );
  withReason(subcommand(tokens, 'revoke <id>', 'Revoke a token and its descendants, and end their sessions')).action(
    lazily(load, 'revoke'),
  );
}
