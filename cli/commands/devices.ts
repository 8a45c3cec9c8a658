import { type Command, Option } from 'commander';
import { CREDENTIALS_HELP, examples, lazily, list, subcommand } from './declare.js';

const load = () => import('../remote/devices.js');

export function registerDevices(program: Command): void {
  const devices = program
    .command('devices')
    .description('See the pool, and enrol or remove phones')
    .addHelpText(
      'after',
      examples(
        'phone-fabric devices add emulator-5554 --wipe-between-leases --labels pixel,api34',
        'phone-fabric devices add 192.0.2.7:5555 --dedicated-to alice',
      ),
    )
    .addHelpText('after', CREDENTIALS_HELP);

  subcommand(devices, 'list', 'List the pool; for an owner, the phones kept for them').action(lazily(load, 'list'));
  subcommand(
    devices,
    'add <serial>',
    "Enrol an Android phone, by adb serial or host:port, and install the fabric's apps on it",
  )
    .addOption(
      new Option('--wipe-between-leases', "share it, ERASING its apps' data, accounts and files").conflicts(
        'dedicatedTo',
      ),
    )
    .option('--dedicated-to <owner>', "keep it as it is, for this owner's persistent sessions only")
    .option('--labels <list>', 'names by which tokens and starts can pick it', list)
    .option('--host <name>', 'the PHONE_HOST of the workers that reach it, when there are several')
    .addOption(
      new Option('--transport <name>', 'how to read and drive it').choices(['auto', 'helper', 'shell', 'uiautomator2']),
    )
    .action(lazily(load, 'add'));
  subcommand(devices, 'remove <id>', "Unenrol a phone and remove the fabric's apps from it, without wiping it").action(
    lazily(load, 'remove'),
  );
  subcommand(devices, 'reclean <id>', 'Retry cleaning a quarantined phone').action(lazily(load, 'reclean'));
  subcommand(devices, 'release <id>', 'Give up a persistent phone; one enrolled for wiping is then wiped').action(
    lazily(load, 'release'),
  );
}
