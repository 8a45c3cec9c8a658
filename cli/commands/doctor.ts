import type { Command } from 'commander';
import { examples, lazily, subcommand } from './declare.js';

export function registerDoctor(program: Command): void {
  subcommand(program, 'doctor', 'Check the set-up and, with --device, try the driver on an Android phone')
    .option('--device <serial>', 'an adb serial or host:port; it opens one app, and installs, taps and removes nothing')
    .option('--app <package>', 'the app to open and scroll on that phone', 'com.android.settings')
    .option('--report <file>', 'save what that phone printed, without screen text or accounts, for a bug report')
    .addHelpText('after', examples('phone-fabric doctor', 'phone-fabric doctor --device emulator-5554'))
    .action(lazily(() => import('../doctor/doctor.js'), 'doctor'));
}
