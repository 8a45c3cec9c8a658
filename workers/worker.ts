import { Client } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, type WorkerOptions } from '@temporalio/worker';
import type { Logger } from 'pino';
import { Phones } from '../activities/devices/phones.js';
import { sessionActivities } from '../activities/session.js';
import { sharedActivities } from '../activities/shared.js';
import { messageOf } from '../core/errors.js';
import { type Settings, temporalConfigSource } from '../core/settings.js';
import { Teardown } from '../core/teardown.js';
import { Database } from '../store/database.js';
import { Keyring } from '../store/keyring.js';
import { joinDatabase } from '../store/startup.js';
import { registerWorker } from '../store/workers.js';
import { hostTaskQueue, SHARED_TASK_QUEUE } from '../workflows/messages.js';
import { FabricWorker, installRuntime, WORKFLOW_BUNDLE } from './runtime.js';
import { startTasks } from './tasks.js';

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
  // The SDK would gzip each message. Ours are a kilobyte or two, and that costs both ends more time than it saves.
  const options = { ...connectionOptions, grpcCompression: { codec: 'none' as const } };
  const connection = await NativeConnection.connect(options).catch((error) => {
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

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it stopped by itself. */
  stopped: Promise<void>;
  /** Finishes the steps that are running, and hands waits to another worker. */
  close(): Promise<void>;
}

export function startWorker(settings: Settings, log: Logger): Promise<RunningWorker> {
  return Teardown.unlessStarted(async (teardown) => {
    const db = new Database(settings.DATABASE_URL, { connections: 16 });
    teardown.add(() => db.close());
    const store = { db, keyring: new Keyring(settings) };
    await joinDatabase(store);
    const phones = await Phones.create(db, settings, log);
    teardown.add(() => phones.close());
    const temporal = await connectTemporal(settings, log, teardown);

    const shutdown = new AbortController();
    const host = {
      store,
      phones,
      worker: await registerWorker(db, settings.PHONE_HOST),
      shutdownSignal: shutdown.signal,
      log,
    };
    const runningCommands = new Map<string, Promise<unknown>>();
    await startTasks(host, settings, new Client(temporal), runningCommands, teardown);

    const serve = async (taskQueue: string, activities: object, tuning: Partial<WorkerOptions>) => {
      const worker = await FabricWorker.create({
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
      shutdown.abort(new Error('The worker is shutting down'));
      await Promise.allSettled(starting.map(async (worker) => (await worker).stop()));
      await Promise.allSettled(runningCommands.values());
    });
    const stopped = Promise.race((await Promise.all(starting)).map((worker) => worker.stopped));
    stopped.catch((error) => log.fatal({ err: error }, 'worker failed'));
    log.info({ host: settings.PHONE_HOST, worker: host.worker }, 'worker ready');
    return { stopped, close: () => teardown.run() };
  });
}
