import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { SimulatedPhone } from './index.js';
import { PROFILES, type ProfileName } from './profiles.js';

/** Runs one simulated phone on a loopback port until it is stopped. */

const { values } = parseArgs({
  options: { profile: { type: 'string', default: 'emulator' }, report: { type: 'string' } },
});
if (!Object.hasOwn(PROFILES, values.profile))
  throw new Error(`--profile is one of ${Object.keys(PROFILES).join(', ')}`);

const phone = values.report
  ? await SimulatedPhone.replay(JSON.parse(readFileSync(values.report, 'utf8')))
  : await SimulatedPhone.start({ profile: values.profile as ProfileName, settingsPackage: 'com.android.settings' });
console.log(phone.serial);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void phone.close());
