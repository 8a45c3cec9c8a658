import { createReadStream } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import pRetry from 'p-retry';
import { pino } from 'pino';
import { cleaningChecks } from '../../../activities/devices/android/diagnosis.js';
import { FABRIC_PACKAGES } from '../../../activities/devices/android/fabric-packages.js';
import { createAndroidPhones } from '../../../activities/devices/android/index.js';
import { type Script, sh } from '../../../activities/devices/android/script.js';
import { type Check, type CheckResult, demand, runChecks } from '../../../activities/devices/checks.js';
import { conformanceChecks } from '../../../activities/devices/conformance.js';
import type { TransportName } from '../../../activities/devices/phone.js';
import { readApkPackage } from '../../../api/apk.js';
import { centreOf } from '../../../core/screen/geometry.js';
import { nodesOf, PhoneUser } from '../../support/phone-user.js';

/** Everything that a driver must do, wiping included, with only the apps that any Android has. It erases the phone. */

export interface DeviceOptions {
  adbServerPort: number;
  serial: string;
  /** An app with a list to scroll. */
  app: string;
  /** An app that opens on a text field, or on a search bar that leads to one. */
  typingApp: string;
  /** An APK of an app that the phone does not have. */
  apk?: string;
}

const TEXTS = ['tag+bills@example.net', `50%sale; "$(id)" it's`, 'Grüße', 'שלום 你好', '🎉'];
const LEFT_FILE = '/sdcard/Download/left-by-a-lease.txt';
const LEFT_SETTING = ['global', 'private_dns_specifier'];

function checksFor(options: DeviceOptions, transport: TransportName, state: AndroidState) {
  const { adbServerPort, serial, app, typingApp, apk } = options;
  const phones = createAndroidPhones({ adbServerPort, log: pino({ level: 'silent' }) });
  // On a phone with root `auto` closes the server's ports, as it does for users. Asking for the server might not.
  const choice = transport === 'uiautomator2' ? 'auto' : transport;
  const phone = phones({ serial, transport: choice, wipe: true, state });
  const leaving = phones({ serial, transport: choice, wipe: true, state, unenrolled: true });
  const user = new PhoneUser(phone);
  const shell = async (script: Script) => (await (await leaving.recognise()).adb.ask([script]))[0].text.trim();
  const focusedField = async () =>
    nodesOf(await phone.read({ settled: true })).findLast((it) => it.editable && it.focused);
  let installed: string | undefined;

  async function connect() {
    const health = await pRetry(
      async () => {
        const probed = await phone.probe();
        demand(probed.online, probed.online ? '' : probed.reason);
        return probed;
      },
      { retries: 4 },
    );
    demand(health.transport === transport, `it got ${health.transport}: ${health.transportReason}`);
    return health.transportReason;
  }

  async function tap() {
    await user.begin();
    await user.launch(typingApp);
    for (let taps = 0; taps < 2 && !(await focusedField()); taps++) {
      const nodes = nodesOf(await phone.read());
      const target = nodes.find((it) => it.editable) ?? nodes.find((it) => /search/i.test(it.resourceId ?? ''));
      demand(target, `${typingApp} shows neither a field nor a search bar`);
      await phone.perform({ type: 'tap', at: centreOf(target.bounds) }, user.fence(), { readFollows: true });
    }
    demand(await focusedField(), 'no field took the focus');
  }

  async function type() {
    const keyboard = await shell(sh`settings get secure default_input_method`);
    const enter = async (text: string, replace: boolean, expected = text) => {
      const field = await focusedField();
      demand(field, 'the field lost the focus');
      await user.perform({ type: 'type', at: centreOf(field.bounds), focused: true, text, replace, submit: false });
      const shown = (await focusedField())?.text;
      demand(shown === expected, `the field holds ${JSON.stringify(shown)}, not ${JSON.stringify(expected)}`);
    };
    for (const text of TEXTS) {
      if (await phone.canType(text)) await enter(text, true);
      else demand(transport === 'shell' && /[^ -~]/.test(text), `${text} is refused`);
    }
    await enter('12', true);
    await enter('34', false, '1234');
    demand((await shell(sh`settings get secure default_input_method`)) === keyboard, 'the keyboard was not put back');
  }

  async function hideKeyboard() {
    const before = await phone.foreground();
    for (let times = 0; times < 2; times++) await user.perform({ type: 'hide_keyboard' });
    const { foreground, windows } = await phone.read({ settled: true });
    demand(!windows.some(({ kind }) => kind === 'keyboard'), 'the keyboard is still open');
    demand(foreground.screen === before.screen, 'it navigated');
  }

  async function install() {
    const file = await open(apk as string);
    const name = await readApkPackage(file).finally(() => file.close());
    demand(!(await user.packages()).includes(name), `${name} is on the phone already`);
    const { size: sizeBytes } = await stat(apk as string);
    await user.perform({
      type: 'install',
      apk: { package: name, sizeBytes, open: () => createReadStream(apk as string) },
    });
    installed = name;
    const { package: front, about } = await user.launch(name);
    return `${about ?? front} is in front`;
  }

  async function allowlist() {
    await phone.beginLease([app], user.fence());
    const [other] = (await state.load())?.suspended ?? [];
    demand(other, 'no app was suspended');
    const front = await user.launch(other).catch(() => phone.foreground());
    demand(front.package !== other, `${other} started, though it is suspended`);
    await user.key('back');
    await user.key('home');
  }

  async function wipe() {
    const setting = await shell(sh`settings get ${LEFT_SETTING}`);
    await user.begin();
    await shell(sh`touch ${LEFT_FILE}; settings put ${LEFT_SETTING} dns.example.org`);
    demand(
      (await shell(sh`find /sdcard/ -type f`)).includes(LEFT_FILE),
      'no file could be left for the cleaning to find',
    );
    await user.end({ wipe: true });
    demand(!(await shell(sh`find /sdcard/ -type f`)).includes(LEFT_FILE), 'a file is still there');
    demand((await shell(sh`settings get ${LEFT_SETTING}`)) === setting, 'a setting was not put back');
    demand(!installed || !(await user.packages()).includes(installed), `${installed} is still installed`);
  }

  async function unenrol() {
    await phone.close();
    await leaving.endLease({ wipe: false }, user.fence());
    const left = await shell(sh`pm list packages --user 0`);
    demand(!FABRIC_PACKAGES.some((name) => left.includes(name)), "one of the fabric's apps is still installed");
  }

  const onceClean = (check: Check): Check => ({ needs: 'first cleaning', ...check });
  const checks: Check[] = [
    { name: 'connect', run: connect },
    { name: 'first cleaning', needs: 'connect', run: () => user.end({ wipe: true }) },
    ...[
      ...conformanceChecks(phone, { app, fence: user.fence }),
      ...cleaningChecks(phone).map((check) => ({ ...check, onlyWarns: false })),
      { name: 'tap', run: tap },
      // A read that the helper could not make falls to `shell` without an error, and shows only here.
      { name: 'still on its transport', run: connect },
      { name: 'type', needs: 'tap', run: type },
      { name: 'hide keyboard', needs: 'tap', run: hideKeyboard },
      { name: 'install', skipBecause: apk ? undefined : 'no --apk was given', run: install },
      { name: 'allowlist', run: allowlist },
      { name: 'wipe', run: wipe },
    ].map(onceClean),
    { name: 'unenrol', needs: 'connect', run: unenrol },
  ];
  return { checks, close: () => Promise.all([phone.close(), leaving.close()]) };
}

function stateInMemory() {
  let stored: { suspended?: string[] } | undefined;
  return {
    load: async () => stored,
    save: async (value: unknown) => {
      stored = JSON.parse(JSON.stringify(value));
    },
  };
}

type AndroidState = ReturnType<typeof stateInMemory>;

export async function testDevice(options: DeviceOptions, transport: TransportName): Promise<CheckResult[]> {
  const { checks, close } = checksFor(options, transport, stateInMemory());
  return runChecks(checks).finally(close);
}
