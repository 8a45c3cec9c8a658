import { Client } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, Worker, type WorkerOptions } from '@temporalio/worker';
import type { Logger } from 'pino';
import { Phones } from '../activities/devices/phones.js';
import type { Host } from '../activities/host.js';
import { sessionActivities } from '../activities/session.js';
import { sharedActivities } from '../activities/shared.js';
import { messageOf } from '../core/errors.js';
import { type Settings, temporalConfigSource } from '../core/settings.js';
import { Teardown } from '../core/teardown.js';
import { Database } from '../store/database.js';
import { registerMockDevices } from '../store/devices.js';
import { Keyring } from '../store/keyring.js';
import { requireCurrentSchema } from '../store/migrate.js';
import { purgeExpired } from '../store/purge.js';
import { attend, heartbeat, registerWorker, retireWorker } from '../store/workers.js';
import { hostTaskQueue, SHARED_TASK_QUEUE } from '../workflows/messages.js';
import { Janitor } from './janitor.js';
import { PeriodicTask } from './periodic-task.js';
import { Reconciler } from './reconciler.js';
import { installRuntime, WORKFLOW_BUNDLE } from './runtime.js';

const SESSION_TUNING = {
  maxCachedWorkflows: 1200,
  // A step holds a workflow task for as long as its phone takes.
  maxConcurrentWorkflowTaskExecutions: 500,
  maxConcurrentLocalActivityExecutions: 500,
  maxConcurrentActivityTaskExecutions: 2000,
  stickyQueueScheduleToStartTimeout: '1 second',
  maxHeartbeatThrottleInterval: 700,
} satisfies Partial<WorkerOptions>;

const SHARED_TUNING = {
  maxCachedWorkflows: 50,
  maxConcurrentWorkflowTaskExecutions: 20,
  maxConcurrentWorkflowTaskPolls: 2,
  maxConcurrentActivityTaskPolls: 2,
  // Receivers that hang must leave room for a halt.
  maxConcurrentActivityTaskExecutions: 2000,
  stickyQueueScheduleToStartTimeout: '1 second',
} satisfies Partial<WorkerOptions>;

async function connectTemporal(settings: Settings, log: Logger, teardown: Teardown) {
  const { connectionOptions, namespace = 'default' } = loadClientConnectConfig(temporalConfigSource(settings));
  installRuntime(log);
  const connection = await NativeConnection.connect(connectionOptions).catch((error) => {
    throw new Error(
      `Cannot reach Temporal at ${connectionOptions.address ?? 'localhost:7233'} (TEMPORAL_ADDRESS): ${messageOf(error)}`,
    );
  });
  teardown.add(() => connection.close());
  await connection.workflowService.describeNamespace({ namespace }).catch((error) => {
    throw new Error(`Temporal refused the namespace ${namespace} (TEMPORAL_NAMESPACE): ${messageOf(error)}`);
  });
  return { connection, namespace };
}

/** Starts the timers by which a worker reports, looks after its phones and, if it is the oldest, reconciles. */
async function startChores(
  host: Host,
  settings: Settings,
  temporal: Client,
  runningCommands: Map<string, unknown>,
  teardown: Teardown,
) {
  const { store, worker, log } = host;
  const janitor = new Janitor(host, settings.PHONE_HOST, runningCommands);
  const reconciler = new Reconciler(store, temporal, settings.PHONE_HOST_LOST_SECONDS);
  const nudged: PeriodicTask[] = [];
  const listener = await attend(settings.DATABASE_URL, worker, () => {
    for (const chore of nudged) chore.nudge();
  });
  teardown.add(() => listener.close());

  const beat = () => heartbeat(store.db, worker, settings.PHONE_HOST, [...runningCommands.keys()]);
  let leads = await beat();
  const ifLeading = (work: () => Promise<unknown>) => async () => leads && work();
  const release = new PeriodicTask('release', 1000, log, () => janitor.releaseDirtyPhones());
  const outbox: PeriodicTask = new PeriodicTask(
    'outbox',
    1000,
    log,
    ifLeading(async () => (await reconciler.drainOutbox()) && outbox.nudge()),
  );
  const probe = new PeriodicTask('probe', 2000, log, () => janitor.probePhones(() => release.nudge()));
  nudged.push(release, outbox, probe);
  const chores = [
    ...nudged,
    new PeriodicTask('heartbeat', 1000, log, async () => (leads = await beat())),
    new PeriodicTask(
      'deadlines',
      1000,
      log,
      ifLeading(() => reconciler.endOverdueSessions()),
    ),
    new PeriodicTask(
      'control',
      3000,
      log,
      ifLeading(() => reconciler.keepControlRunning()),
    ),
    new PeriodicTask(
      'workflows',
      2000,
      log,
      ifLeading(() => reconciler.compareWorkflows()),
    ),
    new PeriodicTask(
      'purge',
      30_000,
      log,
      ifLeading(() => purgeExpired(store.db)),
    ),
  ];
  teardown.add(async () => {
    await Promise.all(chores.map((chore) => chore.stop()));
    await janitor.idle();
    await retireWorker(store.db, worker);
  });
}

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it stopped by itself. */
  stopped: Promise<void>;
  /** Finishes the steps in hand, and hands waits to another worker. */
  close(): Promise<void>;
}

export function startWorker(settings: Settings, log: Logger): Promise<RunningWorker> {
  return Teardown.unlessStarted(async (teardown) => {
    const db = new Database(settings.DATABASE_URL, { connections: 16 });
    teardown.add(() => db.close());
    await requireCurrentSchema(db);
    const store = { db, keyring: new Keyring(settings) };
    const phones = await Phones.create(db, settings, log);
    teardown.add(() => phones.close());
    const temporal = await connectTemporal(settings, log, teardown);

    if (settings.PHONE_MOCK_DEVICES > 0)
      await registerMockDevices(db, settings.PHONE_HOST, settings.PHONE_MOCK_DEVICES);
    const leaving = new AbortController();
    const host = {
      store,
      phones,
      worker: await registerWorker(db, settings.PHONE_HOST),
      shutdownSignal: leaving.signal,
      log,
    };
    const runningCommands = new Map<string, Promise<unknown>>();
    await startChores(host, settings, new Client(temporal), runningCommands, teardown);

    const serve = async (taskQueue: string, activities: object, tuning: Partial<WorkerOptions>) => {
      const worker = await Worker.create({
        ...temporal,
        taskQueue,
        activities,
        workflowBundle: WORKFLOW_BUNDLE,
        ...tuning,
      });
      const stopped = worker.run();
      const stop = () => {
        if (worker.getState() === 'RUNNING') worker.shutdown();
        return stopped;
      };
      return { stopped, stop };
    };
    const starting = [
      serve(hostTaskQueue(settings.PHONE_HOST), sessionActivities(host, runningCommands), SESSION_TUNING),
      serve(SHARED_TASK_QUEUE, sharedActivities(store), SHARED_TUNING),
    ];
    teardown.add(async () => {
      leaving.abort(new Error('The worker is shutting down'));
      await Promise.allSettled(starting.map(async (worker) => (await worker).stop()));
      await Promise.allSettled(runningCommands.values());
    });
    const stopped = Promise.race((await Promise.all(starting)).map((worker) => worker.stopped));
    stopped.catch((error) => log.fatal({ err: error }, 'worker failed'));
    log.info({ host: settings.PHONE_HOST, worker: host.worker }, 'worker ready');
    return { stopped, close: () => teardown.run() };
  });
}
