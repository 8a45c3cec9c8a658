import { type Command, Option } from 'commander';
import { examples } from './declare.js';

export function registerMcp(program: Command): void {
  program
    .command('mcp')
    .description('Serve a leashed phone to an MCP client over stdio')
    .addOption(
      new Option('--apk-dir <folder>', 'let the agent install APKs from this folder').env('PHONE_FABRIC_APK_DIR'),
    )
    .addOption(new Option('--state <state>', 'a persistent phone keeps its data').choices(['clean', 'persistent']))
    .option('--device <name>', 'a device id, kind or label')
    .addHelpText(
      'after',
      `\nReads PHONE_FABRIC_URL, PHONE_FABRIC_JWT and PHONE_FABRIC_TOKEN, all required.\n${examples(
        'phone-fabric tokens mint --subject claude --apps com.example.notes --budget 200 --mcp-config',
      )}`,
    )
    .action(async (options) => (await import('../remote/mcp.js')).mcp(options));
}
