import { createInterface } from 'node:readline/promises';
import { parseArgs } from 'node:util';
import type { TransportName } from '../../../activities/devices/phone.js';
import { checkTable } from '../../../cli/doctor/check-table.js';
import { testDevice } from './suite.js';

const USAGE =
  'npm run test:device -- SERIAL [--transports helper,shell,uiautomator2] [--apk FILE] [--app PACKAGE] [--typing-app PACKAGE]';
const TRANSPORTS = ['helper', 'shell', 'uiautomator2'];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    transports: { type: 'string', default: 'helper,shell' },
    app: { type: 'string', default: 'com.android.settings' },
    'typing-app': { type: 'string' },
    apk: { type: 'string' },
  },
});
const [serial] = positionals;
const transports = values.transports.split(',') as TransportName[];
if (!serial || positionals.length > 1 || !transports.every((name) => TRANSPORTS.includes(name))) {
  console.error(`Usage: ${USAGE}\nIt ERASES the phone's app data, accounts and files.`);
  process.exit(2);
}

if (process.stdin.isTTY) {
  const terminal = createInterface(process.stdin, process.stdout);
  const answer = await terminal.question(`This ERASES the app data, accounts and files on ${serial}. Type "erase": `);
  terminal.close();
  if (answer.trim() !== 'erase') process.exit(2);
}

const options = {
  adbServerPort: Number(process.env.ANDROID_ADB_SERVER_PORT || 5037),
  serial,
  app: values.app,
  typingApp: values['typing-app'] ?? values.app,
  apk: values.apk,
};
for (const transport of transports) {
  const results = await testDevice(options, transport);
  console.log([`On ${transport}:`, ...checkTable(results), ''].join('\n'));
  if (results.some(({ outcome }) => outcome === 'failed')) process.exitCode = 1;
}
