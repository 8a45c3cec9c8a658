import type { Command } from 'commander';
import { duration, examples } from './declare.js';

const load = () => import('../roles.js');

const SETTINGS_HELP =
  "\nSet up by environment alone: DATABASE_URL, PHONE_FABRIC_SECRET, Temporal's TEMPORAL_* and the rest in docs/operating.md.";

export function registerRoles(program: Command): void {
  program
    .command('api')
    .description('Serve the HTTP API, MCP and the console')
    .addHelpText('after', SETTINGS_HELP)
    .action(async () => (await load()).runApi());
  program
    .command('worker')
    .description("Run sessions on this host's phones")
    .addHelpText('after', SETTINGS_HELP)
    .action(async () => (await load()).runWorker());
  program
    .command('migrate')
    .description('Bring the database at DATABASE_URL up to date')
    .action(async () => (await load()).runMigrate());
  program
    .command('admin-jwt')
    .description('Make a principal an admin and print its JWT, with no API or identity provider')
    .option('--subject <id>', 'the principal', 'admin')
    .option('--ttl <time>', 'how long the JWT lasts (default: 1h)', duration)
    .addHelpText(
      'after',
      `\nNeeds DATABASE_URL and PHONE_FABRIC_SECRET.\n${examples('export PHONE_FABRIC_JWT=$(phone-fabric admin-jwt --ttl 8h)')}`,
    )
    .action(async ({ subject, ttl = 3600 }) => (await load()).printAdminJwt(subject, ttl));
}
