import type { Client } from '@temporalio/client';
import { FACTORY_APPS } from '../activities/devices/mock/apps/index.js';
import type { Host } from '../activities/host.js';
import type { Settings } from '../core/settings.js';
import type { Teardown } from '../core/teardown.js';
import { auditEndedSessions } from '../store/audit-ends.js';
import { recordApps } from '../store/catalog.js';
import { registerMockDevices } from '../store/devices.js';
import { purgeExpired } from '../store/purge.js';
import { reencryptSecrets } from '../store/secrets.js';
import { connectWorker, heartbeat, retireWorker } from '../store/workers.js';
import { keepControlWorkflowRunning } from './control-workflow.js';
import { Deadlines } from './deadlines.js';
import { DeviceJobs } from './device-jobs.js';
import { probePhones } from './device-maintenance.js';
import { drainOutbox } from './outbox.js';
import { PeriodicTask } from './periodic-task.js';
import { releaseDirtyPhones } from './phone-release.js';
import { StuckWorkflows } from './stuck-workflows.js';
import { reachesTemporal } from './temporal-calls.js';
import { WorkflowComparison } from './workflow-comparison.js';

/** Starts what a worker does outside workflows. Every worker reports and looks after its phones; the leader reconciles. */
export async function startTasks(
  host: Host,
  settings: Settings,
  temporal: Client,
  runningCommands: ReadonlyMap<string, unknown>,
  teardown: Teardown,
): Promise<void> {
  const { store, phones, worker, log } = host;
  const { db } = store;
  const hostName = settings.PHONE_HOST;

  const runOnNotice: PeriodicTask[] = [];
  const listener = await connectWorker(settings.DATABASE_URL, worker, () => {
    for (const task of runOnNotice) task.runSoon();
  });
  teardown.add(() => listener.close());
  if (settings.PHONE_MOCK_DEVICES > 0) {
    await registerMockDevices(db, hostName, settings.PHONE_MOCK_DEVICES, worker);
    await recordApps(
      db,
      'mock',
      FACTORY_APPS.map((app) => ({ package: app.package, name: app.name })),
    );
  }

  let temporalIsReachable = true;
  const beat = () => heartbeat(db, worker, hostName, [...runningCommands.keys()], temporalIsReachable);
  let leads = await beat();

  const tasks: PeriodicTask[] = [];
  function every(ms: number, name: string, work: () => Promise<unknown>): PeriodicTask {
    const task = new PeriodicTask(name, ms, log, work);
    tasks.push(task);
    return task;
  }
  const asLeader = (work: () => Promise<unknown>) => async () => leads && work();

  const [releases, probes] = [new DeviceJobs('phone release', log), new DeviceJobs('probe', log)];
  const release = every(1000, 'phone release', () => releaseDirtyPhones(host, hostName, releases, runningCommands));
  const onOnline = () => release.runSoon();
  const probe = every(2000, 'device maintenance', () => probePhones({ db, phones, hostName, jobs: probes, onOnline }));
  every(1000, 'heartbeat', async () => (leads = await beat()));
  every(2000, 'Temporal check', async () => (temporalIsReachable = await reachesTemporal(temporal)));

  const deadlines = new Deadlines(db, settings.PHONE_HOST_LOST_SECONDS);
  const comparison = new WorkflowComparison(store, temporal, settings, log);
  const stuck = new StuckWorkflows(store, temporal);
  const lead = (ms: number, name: string, work: () => Promise<unknown>) => every(ms, name, asLeader(work));
  // These two work in batches, and go again at once while more is waiting.
  const outbox: PeriodicTask = lead(1000, 'outbox', async () => (await drainOutbox(db, temporal)) && outbox.runSoon());
  const ends: PeriodicTask = lead(
    1000,
    'audit of ends',
    async () => (await auditEndedSessions(store)) && ends.runSoon(),
  );
  lead(1000, 'deadlines', () => deadlines.endOverdueSessions());
  lead(3000, 'control workflow', () => keepControlWorkflowRunning(db, temporal));
  lead(2000, 'workflow comparison', () => comparison.run());
  lead(2000, 'stuck workflows', () => stuck.reset());
  lead(30_000, 'purge', () => purgeExpired(db));
  lead(30_000, 'key rotation', () => reencryptSecrets(store));
  runOnNotice.push(release, probe, outbox, ends);

  teardown.add(async () => {
    await Promise.all(tasks.map((task) => task.stop()));
    await Promise.all([releases.finished(), probes.finished()]);
    await retireWorker(db, worker);
  });
}
