import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SERVER_APK_PATH, TEST_APK_PATH } from 'appium-uiautomator2-server';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { AdbServer } from '../../activities/devices/android/adb-server.js';
import type { AndroidOptions } from '../../activities/devices/android/android-phone.js';
import { createAndroidPhones } from '../../activities/devices/android/index.js';
import type { PhoneDriver, TransportName } from '../../activities/devices/phone.js';
import type { Rect, UiNode } from '../../core/screen/model.js';
import { packagePath } from '../../store/package-path.js';
import { eventually } from '../support/eventually.js';
import { PhoneUser } from '../support/phone-user.js';
import { MISSING_PROGRAMS, startAdbServer } from './simulator/adb.js';
import { SimulatedPhone } from './simulator/index.js';
import { PROFILES, type ProfileName } from './simulator/profiles.js';
import {
  installedAt,
  KEYBOARD_HELPER,
  type PhoneOptions,
  SERVER,
  type SimWindow,
  SNAPSHOT_HELPER,
} from './simulator/state.js';

export const TRANSPORTS = ['helper', 'shell', 'uiautomator2'] as const;

const USUAL_PROFILE = { helper: 'samsung', shell: 'vivo', uiautomator2: 'emulator' } as const;

/** Each transport on one profile, so that all of both are met. PHONE_TEST_ANDROID=all gives all nine pairs. */
export const PAIRS = TRANSPORTS.flatMap((transport) =>
  (Object.keys(PROFILES) as ProfileName[])
    .filter((profile) => process.env.PHONE_TEST_ANDROID === 'all' || profile === USUAL_PROFILE[transport])
    .map((profile) => ({ transport, profile, name: `${transport}, ${profile}` })),
);

export { BANK, COUNTER, MESSAGES, NOTES, SETTINGS } from '../support/agent.js';
export const GALLERY = 'com.example.gallery';
export const SYSTEM_UI = 'com.android.systemui';

export const rect = (left: number, top: number, right: number, bottom: number): Rect => ({ left, top, right, bottom });

/** A window of another app, showing one text. */
export function windowSaying(text: string, window: Omit<SimWindow, 'title'> & { title?: string }): SimWindow {
  const node = { package: window.package, bounds: window.bounds };
  const label: UiNode = { ...node, className: 'android.widget.TextView', text, clickable: true, children: [] };
  return {
    title: window.type,
    root: { ...node, className: 'android.widget.FrameLayout', children: [label] },
    ...window,
  };
}

const SERVER_APKS = { [SERVER]: SERVER_APK_PATH, [`${SERVER}.test`]: TEST_APK_PATH };

export const shippedHash = (name: string) =>
  createHash('sha256')
    .update(readFileSync(SERVER_APKS[name] ?? packagePath(`dist/android-helpers/${name}.apk`)))
    .digest('hex');

/** Only `shell` has to be asked for: the driver chooses the others by itself. */
export const choiceFor = (transport: TransportName) => (transport === 'shell' ? transport : 'auto');

export const untilOnline = (phone: PhoneDriver) =>
  eventually(async () => {
    const health = await phone.probe();
    expect(health).toMatchObject({ online: true });
    return health;
  });

/** One adb server, and the simulated phones and drivers that tests put on either side of it. */
class Rig {
  port = 0;
  /** Where adb keeps its keys. */
  home = '';
  private readonly closers: (() => Promise<void>)[] = [];

  async start() {
    const adb = await startAdbServer();
    [this.port, this.home] = [adb.port, adb.home];
    this.closers.push(adb.close);
  }

  async simulate(options: PhoneOptions = {}) {
    const sim = await SimulatedPhone.start(options);
    this.closers.push(() => sim.close());
    sim.gathersOutput = true;
    return sim;
  }

  /** A phone that can have this transport. The APKs that it needs are on it, to save time. */
  async simulateFor(transport: TransportName, options: PhoneOptions = {}) {
    const sim = await this.simulate({ root: transport === 'uiautomator2' ? 'su' : 'none', ...options });
    const apps = { shell: [], helper: [SNAPSHOT_HELPER, KEYBOARD_HELPER], uiautomator2: [SERVER, `${SERVER}.test`] };
    for (const name of apps[transport]) {
      sim.packages.set(name, installedAt(name, shippedHash(name)));
    }
    return sim;
  }

  /** Attaches a phone to adb, and no more. */
  async connect(sim: SimulatedPhone) {
    expect(await new AdbServer(this.port).attach(sim.serial)).toBeNull();
  }

  /** Each call of the result is another worker's driver for the phone. They share only its stored state. */
  enrol(sim: SimulatedPhone, options: Partial<AndroidOptions> = {}) {
    let stored = 'null';
    const state = {
      load: async () => JSON.parse(stored),
      save: async (value: unknown) => {
        stored = JSON.stringify(value);
      },
    };
    const open = () => {
      const phones = createAndroidPhones({ adbServerPort: this.port, log: pino({ level: 'silent' }) });
      const phone = phones({ serial: sim.serial, transport: 'auto', wipe: true, state, ...options });
      this.closers.push(() => phone.close());
      return phone;
    };
    return Object.assign(open, { state });
  }

  /** A fresh phone, online. */
  async phone(transport: TransportName, options: PhoneOptions = {}, enrolment: Partial<AndroidOptions> = {}) {
    const sim = await this.simulateFor(transport, options);
    const open = this.enrol(sim, { transport: choiceFor(transport), ...enrolment });
    const phone = open();
    expect(await untilOnline(phone)).toMatchObject({ transport });
    return { sim, open, phone, user: new PhoneUser(phone) };
  }

  async close() {
    for (const close of this.closers.splice(0).reverse()) await close();
  }
}

/** A suite that needs adb and mksh, and says so when it is skipped for want of them. */
export function describeAndroid(name: string, suite: (rig: Rig) => void) {
  if (MISSING_PROGRAMS.length > 0) {
    const skipped = `${name}: skipped, because ${MISSING_PROGRAMS.join(' and ')} must be installed`;
    process.stderr.write(`${skipped}\n`);
    describe.skip(skipped, () => suite(new Rig()));
    return;
  }
  describe(name, () => {
    const rig = new Rig();
    beforeAll(() => rig.start());
    afterAll(() => rig.close());
    suite(rig);
  });
}
