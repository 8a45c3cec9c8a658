import { once } from 'node:events';
import { destination, type Logger, pino } from 'pino';
import { readDatabaseUrl, readSettings, type Settings } from '../core/settings.js';
import { letHeapDouble } from './heap-growth.js';

/** Runs `api`, `worker` and their helpers from environment variables. */

// A write for each line would be a noticeable share of a step.
const LOG_BUFFERING = { minLength: 4096, periodicFlush: 100 };

async function serve(
  start: (settings: Settings, log: Logger) => Promise<{ stopped?: Promise<void>; close(): Promise<void> }>,
) {
  const settings = readSettings(process.env);
  letHeapDouble();
  const log = pino({ level: settings.PHONE_LOG_LEVEL }, destination(LOG_BUFFERING));
  // A second signal finds no listener, and ends the process at once.
  const signalled = Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
  const role = await start(settings, log);
  try {
    await Promise.race([signalled, role.stopped ?? signalled]);
    log.info('stopping');
  } finally {
    await role.close();
    log.flush();
  }
}

export const runApi = () => serve(async (settings, log) => (await import('../api/server.js')).startApi(settings, log));

export const runWorker = () =>
  serve(async (settings, log) => (await import('../workers/worker.js')).startWorker(settings, log));

export async function runMigrate(): Promise<void> {
  const { migrate } = await import('../store/migrate.js');
  const { from, to } = await migrate(readDatabaseUrl(process.env));
  console.log(
    from === to ? `The schema is up to date, at version ${to}.` : `Migrated the schema from version ${from} to ${to}.`,
  );
}

export async function printAdminJwt(subject: string, ttlSeconds: number): Promise<void> {
  const { ensureAdmin } = await import('../api/admin-jwt.js');
  console.log(await ensureAdmin(readSettings(process.env), { subject, ttlSeconds }));
}
