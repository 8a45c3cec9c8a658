import { type Command, Option } from 'commander';
import { CREDENTIALS_HELP, examples, lazily, paged, subcommand, withSessionFilters } from './declare.js';

const load = () => import('../remote/audit.js');
const SESSION_FILTERS = ['status', 'agent', 'owner', 'device', 'token'];

export function registerAudit(program: Command): void {
  const audit = program
    .command('audit')
    .description('Verify and export the audit trail, and read the record of authority')
    .addHelpText(
      'after',
      examples(
        'phone-fabric audit verify',
        'phone-fabric audit export --agent bot --format csv > steps.csv',
        'phone-fabric audit export --authority > authority.jsonl',
      ),
    )
    .addHelpText('after', CREDENTIALS_HELP);

  subcommand(audit, 'verify', 'Check that no row was changed, inserted or removed; exits 1 if one was')
    .addHelpText('after', '\nWith DATABASE_URL and PHONE_FABRIC_SECRET set, it reads the database and needs no API.')
    .action(lazily(load, 'verify'));
  withSessionFilters(audit.command('export').description('Write the steps of every session, newest session first'))
    .addOption(
      new Option('--format <format>', 'CSV is safe in a spreadsheet').choices(['jsonl', 'csv']).default('jsonl'),
    )
    .addOption(new Option('--session <id>', 'only this session').conflicts(SESSION_FILTERS))
    .addOption(new Option('--authority', 'the record of authority instead').conflicts([...SESSION_FILTERS, 'session']))
    .action(lazily(() => import('../remote/audit-export.js'), 'exportAudit'));
  paged(subcommand(audit, 'authority', 'List who minted, revoked, clamped, killed, halted or enrolled what')).action(
    lazily(load, 'authority'),
  );
}
