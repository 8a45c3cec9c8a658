import { pino } from 'pino';
import { createAndroidPhones } from '../../activities/devices/android/index.js';
import { type CheckResult, runConformance } from '../../activities/devices/conformance.js';
import type { Fence } from '../../activities/devices/phone.js';
import { type Environment, readSettings, type Settings } from '../../core/settings.js';
import { isSerialInUse } from '../../store/diagnostics.js';
import { devVariables, variable } from '../remote/connect.js';
import { counted, type OutputOptions, print } from '../remote/output.js';
import { table } from '../remote/table.js';
import { check, checkAdb, checkFabric, withDatabase } from './setup.js';

const FENCE_MS = 60_000;

interface DoctorOptions extends OutputOptions {
  device?: string;
  app: string;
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

async function checkDevice(adbServerPort: number, serial: string, app: string): Promise<CheckResult[]> {
  const state = { load: async () => undefined, save: async () => {} };
  const phones = createAndroidPhones({ adbServerPort, log: pino({ level: 'silent' }) });
  const phone = phones({ serial, transport: 'existing', wipe: false, state });
  return runConformance(phone, { app, fence }).finally(() => phone.close());
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const { device, app } = options;
  // A shell that names its own database means that fabric, and not a `dev` that happens to be running.
  const env = { ...process.env, ...(variable('DATABASE_URL') ? {} : await devVariables()) };
  const adbServerPort = readAdbServerPort(env);
  const { results, settings } = await checkFabric(env);
  results.push(await checkAdb(adbServerPort, device !== undefined));
  if (device !== undefined && results.at(-1)?.outcome === 'ok') {
    if (settings) results.push(await check('phone is idle', () => requireIdle(settings, device)));
    if (results.at(-1)?.outcome === 'ok') results.push(...(await checkDevice(adbServerPort, device, app)));
  }

  const failures = results.filter(({ outcome }) => outcome === 'failed').length;
  print(options, { ok: failures === 0, checks: results }, () => [
    ...table(results, {
      CHECK: ({ name }) => name,
      RESULT: ({ outcome }) => (outcome === 'failed' ? 'FAILED' : outcome),
      TIME: ({ outcome, ms }) => (outcome === 'skipped' ? undefined : `${ms} ms`),
      DETAIL: ({ detail }) => detail,
    }),
    '',
    failures === 0 ? 'No check failed.' : `${counted(failures, 'check')} failed.`,
  ]);
  if (failures > 0) process.exitCode = 1;
}
