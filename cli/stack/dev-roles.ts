import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { ensureAdmin } from '../../api/admin-jwt.js';
import { startApi } from '../../api/server.js';
import { PhoneFabric } from '../../client/index.js';
import type { Settings } from '../../core/settings.js';
import type { Teardown } from '../../core/teardown.js';
import { Database } from '../../store/database.js';
import { registerMockDevices } from '../../store/devices.js';
import { migrate } from '../../store/migrate.js';
import { letHeapDouble } from '../heap-growth.js';
import { ADMIN_JWT_TTL_SECONDS, type DevCredentials } from './dev-credentials.js';

// Long enough for a step. A long `wait` must not hold up Ctrl-C.
const CALL_GRACE_MS = 2000;
// A worker cannot finish while a server is down. Exiting without it is safe, because the fabric survives a crash.
const WORKER_GRACE_MS = 5000;

type StartWorker = typeof import('../../workers/worker.js').startWorker;

interface RoleOptions {
  settings: Settings;
  credentials: DevCredentials;
  /** Absent when the fabric runs no worker. */
  startWorker?: StartWorker;
  teardown: Teardown;
  signal: AbortSignal;
}

async function registerPhones({ DATABASE_URL, PHONE_HOST, PHONE_MOCK_DEVICES }: Settings): Promise<void> {
  const db = new Database(DATABASE_URL);
  await registerMockDevices(db, PHONE_HOST, PHONE_MOCK_DEVICES).finally(() => db.close());
}

/** Runs `migrate`, `worker`, `api` and `admin-jwt` in this process. */
export async function startRoles({ settings, credentials, startWorker, teardown, signal }: RoleOptions) {
  letHeapDouble();
  const log = pino({ level: settings.PHONE_LOG_LEVEL }, process.stderr);
  await migrate(settings.DATABASE_URL);
  await registerPhones(settings);
  const freshJwt = await ensureAdmin(settings, { ttlSeconds: ADMIN_JWT_TTL_SECONDS });
  signal.throwIfAborted();
  const worker = await startWorker?.(settings, log);
  if (worker) teardown.add(() => Promise.race([worker.close(), sleep(WORKER_GRACE_MS, undefined, { ref: false })]));
  signal.throwIfAborted();
  const api = await startApi(settings, log);
  teardown.add(() => api.close(CALL_GRACE_MS));
  const accepts = (jwt: string) => new PhoneFabric({ url: api.url, jwt }).me().then(Boolean, () => false);
  return { url: api.url, adminJwt: await credentials.adminJwt(freshJwt, accepts), workerStopped: worker?.stopped };
}
