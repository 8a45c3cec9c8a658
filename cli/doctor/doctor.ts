import { writeFile } from 'node:fs/promises';
import { pino } from 'pino';
import type { AndroidPhone } from '../../activities/devices/android/android-phone.js';
import { cleaningChecks } from '../../activities/devices/android/diagnosis.js';
import { createAndroidPhones } from '../../activities/devices/android/index.js';
import { type CheckResult, runChecks } from '../../activities/devices/checks.js';
import { conformanceChecks } from '../../activities/devices/conformance.js';
import type { Fence } from '../../activities/devices/phone.js';
import { type Environment, readSettings, type Settings } from '../../core/settings.js';
import { isSerialInUse } from '../../store/diagnostics.js';
import { devVariables, variable } from '../remote/connect.js';
import { type OutputOptions, print } from '../remote/output.js';
import { checkTable } from './check-table.js';
import { check, checkAdb, checkFabric, withDatabase } from './setup.js';

const FENCE_MS = 60_000;

interface DoctorOptions extends OutputOptions {
  device?: string;
  app: string;
  report?: string;
}

/** Read as a worker reads it, though there may be no fabric to supply the settings that a worker requires. */
function readAdbServerPort({ ANDROID_ADB_SERVER_PORT }: Environment): number {
  const required = { DATABASE_URL: 'postgres://', PHONE_FABRIC_SECRET: '-'.repeat(32) };
  return readSettings({ ...required, ANDROID_ADB_SERVER_PORT }).ANDROID_ADB_SERVER_PORT;
}

const fence = (): Fence => ({ epoch: 0, seq: 0, deadline: new Date(Date.now() + FENCE_MS), lapsed: () => false });

async function requireIdle(settings: Settings, serial: string): Promise<string> {
  if (await withDatabase(settings, (db) => isSerialInUse(db, settings.PHONE_HOST, serial))) {
    throw new Error('a session or a cleaning holds this phone, and the checks would disturb it');
  }
  return 'no session holds it';
}

async function saveReport(phone: AndroidPhone, app: string, file: string): Promise<string> {
  // A phone that cannot open the app is reported as it stands.
  const activity = await phone.resolve({ package: app });
  if (activity) await phone.perform({ type: 'start', activity }, fence()).catch(() => {});
  await writeFile(file, `${JSON.stringify(await phone.report(), null, 2)}\n`);
  await phone.perform({ type: 'key', key: 'home' }, fence()).catch(() => {});
  return `saved to ${file}`;
}

async function checkDevice(
  adbServerPort: number,
  serial: string,
  { app, report }: DoctorOptions,
): Promise<CheckResult[]> {
  const state = { load: async () => undefined, save: async () => {} };
  const phones = createAndroidPhones({ adbServerPort, log: pino({ level: 'silent' }) });
  const phone = phones({ serial, transport: 'existing', wipe: false, state });
  return runChecks([
    ...conformanceChecks(phone, { app, fence }),
    ...cleaningChecks(phone),
    ...(report === undefined ? [] : [{ name: 'report', needs: 'probe', run: () => saveReport(phone, app, report) }]),
  ]).finally(() => phone.close());
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const { device } = options;
  if (options.report !== undefined && device === undefined) throw new Error('--report needs --device.');
  // A shell that names its own database means that fabric, and not a `dev` that happens to be running.
  const env = { ...process.env, ...(variable('DATABASE_URL') ? {} : await devVariables()) };
  const adbServerPort = readAdbServerPort(env);
  const { results, settings } = await checkFabric(env);
  results.push(await checkAdb(adbServerPort, device !== undefined));
  if (device !== undefined && results.at(-1)?.outcome === 'ok') {
    if (settings) results.push(await check('phone is idle', () => requireIdle(settings, device)));
    if (results.at(-1)?.outcome === 'ok') results.push(...(await checkDevice(adbServerPort, device, options)));
  }

  const ok = results.every(({ outcome }) => outcome !== 'failed');
  print(options, { ok, checks: results }, () => checkTable(results));
  if (!ok) process.exitCode = 1;
}
