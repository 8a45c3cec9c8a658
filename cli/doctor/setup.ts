import { readFile } from 'node:fs/promises';
import { Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { satisfies } from 'semver';
import { AdbServer, findAdb } from '../../activities/devices/android/adb-server.js';
import type { CheckResult } from '../../activities/devices/checks.js';
import { messageOf } from '../../core/errors.js';
import { type Environment, readSettings, type Settings, temporalConfigSource } from '../../core/settings.js';
import { Database } from '../../store/database.js';
import { postgresMajorVersion } from '../../store/diagnostics.js';
import { Keyring } from '../../store/keyring.js';
import { packagePath } from '../../store/package-path.js';
import { checkDatabase } from '../../store/startup.js';

const OLDEST_POSTGRES = 15;
const TEMPORAL_TIMEOUT_MS = 5000;
const NO_FABRIC = 'no fabric found: run `phone-fabric dev`, or set DATABASE_URL and PHONE_FABRIC_SECRET';

export async function check(name: string, run: () => Promise<string>): Promise<CheckResult> {
  const startedMs = performance.now();
  const result = await run().then(
    (detail) => ({ outcome: 'ok' as const, detail }),
    (error) => ({ outcome: 'failed' as const, detail: messageOf(error) }),
  );
  return { name, ms: Math.round(performance.now() - startedMs), ...result };
}

const skipped = (name: string, detail: string): CheckResult => ({ name, outcome: 'skipped', ms: 0, detail });

export async function withDatabase<Result>(
  settings: Settings,
  work: (db: Database) => Promise<Result>,
): Promise<Result> {
  const db = new Database(settings.DATABASE_URL, { connections: 1 });
  return work(db).finally(() => db.close());
}

async function node(): Promise<string> {
  const needed: string = JSON.parse(await readFile(packagePath('package.json'), 'utf8')).engines.node;
  if (!satisfies(process.version, needed))
    throw new Error(`this is ${process.version}, and the fabric needs ${needed}`);
  return process.version;
}

async function postgres(db: Database, settings: Settings): Promise<string> {
  const major = await postgresMajorVersion(db);
  if (major < OLDEST_POSTGRES)
    throw new Error(`this is version ${major}, and the fabric needs ${OLDEST_POSTGRES} or later`);
  await checkDatabase({ db, keyring: new Keyring(settings) });
  return `version ${major}, with the current schema`;
}

async function temporal(settings: Settings): Promise<string> {
  const { connectionOptions, namespace = 'default' } = loadClientConnectConfig(temporalConfigSource(settings));
  const connection = Connection.lazy({ ...connectionOptions, interceptors: [] });
  const where = `namespace ${namespace} at ${connection.options.address}`;
  try {
    const describe = () => connection.workflowService.describeNamespace({ namespace });
    await connection.withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, describe);
    return where;
  } catch (error) {
    throw new Error(`${where}: ${messageOf(error)}`);
  } finally {
    await connection.close();
  }
}

/** Checks the fabric that the environment names. `settings` is set if its database can be used. */
export async function checkFabric(env: Environment): Promise<{ results: CheckResult[]; settings?: Settings }> {
  const results = [await check('Node', node)];
  const isConfigured = Boolean(env.DATABASE_URL?.trim() || env.PHONE_FABRIC_SECRET?.trim());
  const describe = async () => {
    const { PHONE_FABRIC_ENABLED, PHONE_USE_MODE, PHONE_HOST } = readSettings(env);
    return `${PHONE_FABRIC_ENABLED ? 'enabled' : 'NOT enabled'}, mode ${PHONE_USE_MODE}, host ${PHONE_HOST}`;
  };
  const read = isConfigured ? await check('settings', describe) : skipped('settings', NO_FABRIC);
  if (read.outcome !== 'ok') {
    return { results: [...results, read, ...['PostgreSQL', 'Temporal'].map((it) => skipped(it, 'needs "settings"'))] };
  }
  const settings = readSettings(env);
  const database = await check('PostgreSQL', () => withDatabase(settings, (db) => postgres(db, settings)));
  results.push(read, database, await check('Temporal', () => temporal(settings)));
  return { results, ...(database.outcome === 'ok' && { settings }) };
}

/** Starts no adb server. A fabric of mock phones needs no adb, so its absence fails only when `isNeeded`. */
export async function checkAdb(port: number, isNeeded: boolean): Promise<CheckResult> {
  const result = await check('adb', async () => {
    const devices = await new AdbServer(port).devices().catch(() => undefined);
    // A running server is enough to drive a phone that it already lists.
    const program = await findAdb().catch((error) => (devices ? messageOf(error) : Promise.reject(error)));
    if (!devices) return `${program}; no server on port ${port} yet`;
    const listed = devices.map(({ serial, state }) => `${serial} (${state})`).join(', ');
    return `${program}; the server on port ${port} lists ${listed || 'no phones'}`;
  });
  return result.outcome === 'failed' && !isNeeded
    ? skipped('adb', `${result.detail}. Only Android phones need it`)
    : result;
}
