import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import {
  bundleWorkflowCode,
  DefaultLogger,
  NativeConnection,
  Runtime,
  Worker,
  type WorkerOptions,
} from '@temporalio/worker';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { packagePath } from '../../store/package-path.js';
import { FabricWorker, installRuntime, WORKFLOW_BUNDLE } from '../../workers/runtime.js';
import { SESSION_WORKFLOW } from '../../workflows/messages.js';
import { Link } from '../chaos/link.js';
import { resetWorkflow } from '../chaos/workflows.js';
import { eventually } from '../support/eventually.js';
import { freshNamespace, temporalAddress } from '../support/servers.js';

/** Workflows on activities that only answer, in the cases that the SDK gets wrong. */

const activitiesFor = (ttlMs: number) => ({
  advance: async () => ({ outcome: 'ok', seq: 1 }),
  expireSession: async () => ({ remainingMs: ttlMs }),
  stopSession: async () => ({ status: 'ended', endReason: 'agent' }),
});

let client: Client;
let connection: NativeConnection;
beforeAll(async () => {
  installRuntime(pino({ level: 'silent' }));
  const address = temporalAddress();
  client = new Client({ connection: await Connection.connect({ address }), namespace: await freshNamespace() });
  connection = await NativeConnection.connect({ address });
});
afterAll(() => Promise.all([client.connection.close(), connection.close()]));

async function withWorkerFor(options: WorkerOptions, work: () => Promise<unknown>) {
  const worker = await FabricWorker.create({ connection, namespace: client.options.namespace, ...options });
  await worker.runUntil(work);
}

async function startSession(ttlMs = 600_000, startOptions = {}) {
  const id = randomUUID();
  const args = [{ sessionId: id, expiresAtMs: Date.now() + ttlMs }];
  const workflow = await client.workflow.start(SESSION_WORKFLOW, {
    workflowId: id,
    taskQueue: id,
    args,
    ...startOptions,
  });
  return {
    workflow,
    call: (command: string) => workflow.executeUpdate('act', { args: [{ id: command, kind: 'tap' }] }),
    withWorker: (work: () => Promise<unknown>) =>
      withWorkerFor({ taskQueue: id, workflowBundle: WORKFLOW_BUNDLE, activities: activitiesFor(ttlMs) }, work),
    async replayWhenEnded() {
      const latest = client.workflow.getHandle(id);
      expect(await latest.result()).toMatchObject({ status: 'ended' });
      await Worker.runReplayHistory({ workflowBundle: WORKFLOW_BUNDLE }, await latest.fetchHistory());
    },
  };
}

it('writes a history that replays after a reset delivers an Update and a later signal together', async () => {
  const workflowBundle = await bundleWorkflowCode({
    workflowsPath: packagePath('test/replay/order-workflow.ts'),
    logger: new DefaultLogger('ERROR'),
  });
  const id = randomUUID();
  await withWorkerFor({ taskQueue: id, workflowBundle, activities: activitiesFor(0) }, async () => {
    const workflow = await client.workflow.start('orderMatters', { workflowId: id, taskQueue: id });
    // Messages in the first task wait for their handlers, and so come in the order of those.
    await eventually(async () => expect((await workflow.describe()).raw.pendingWorkflowTask).toBeFalsy());
    await workflow.executeUpdate('act');
    await workflow.signal('wake');
    await workflow.result();
    await resetWorkflow(client, id, { choose: (tasks) => tasks[1] });
    const reset = client.workflow.getHandle(id);
    await reset.result();
    const history = await reset.fetchHistory();
    expect(history.events?.filter((event) => event.workflowExecutionUpdateAdmittedEventAttributes)).toHaveLength(1);
    await Worker.runReplayHistory({ workflowBundle }, history);
  });
});

/** A session with no worker, whose timer fired while a query was waiting. A slow machine needs a longer timer. */
async function overtakenQuery(ttlMs = 1500) {
  const session = await startSession(ttlMs);
  const hasTask = async () => Boolean((await session.workflow.describe()).raw.pendingWorkflowTask);
  await session.withWorker(() => session.call('first'));
  const query = session.workflow.query('state').catch((error) => error);
  // Nothing shows when the query has reached the task queue.
  await sleep(ttlMs / 5);
  if (await hasTask()) return overtakenQuery(ttlMs * 2);
  await eventually(async () => expect(await hasTask()).toBe(true));
  return { ...session, query };
}

it('writes a history that replays after a timer overtakes a query that waits for a worker', async () => {
  const { workflow, call, withWorker, replayWhenEnded, query } = await overtakenQuery();
  const second = call('second');
  await withWorker(async () => {
    await Promise.all([query, second]);
    await workflow.signal('end');
    await replayWhenEnded();
  });
});

it('reports no nondeterminism for a task that reaches its worker after another has completed it', async () => {
  const { namespace } = client.options;
  const taskQueue = randomUUID();
  const options = { taskQueue, workflowBundle: WORKFLOW_BUNDLE, activities: activitiesFor(600_000) };
  const link = await Link.to(Number(temporalAddress().split(':')[1]));
  const linked = await NativeConnection.connect({ address: `127.0.0.1:${link.port}` });
  const slow = await FabricWorker.create({
    ...options,
    namespace,
    connection: linked,
    maxCachedWorkflows: 2,
    maxConcurrentWorkflowTaskExecutions: 2,
  });
  const logged = vi.spyOn(Runtime.instance().options.userLogger, 'log');
  onTestFinished(() => logged.mockRestore());
  async function open() {
    const session = await startSession(600_000, { taskQueue, workflowTaskTimeout: 2000 });
    await session.call('first');
    return session;
  }

  await slow
    .runUntil(async () => {
      // The later two push the first out of the cache, so that its next task makes the worker fetch its history.
      const [{ workflow, call }] = [await open(), await open(), await open()];
      // Nothing shows when the worker's next poll has reached the server.
      await sleep(1000);
      link.freeze();
      const second = call('second');
      await withWorkerFor(options, () => second);
      link.mend();
      const failures = () =>
        logged.mock.calls.flatMap(([, , meta]) => (meta?.runId === workflow.firstExecutionRunId && meta.failure) || []);
      await eventually(async () => expect(failures()).not.toEqual([]));
      expect(failures().join()).not.toMatch(/nondeterminism/i);
    })
    .finally(() => linked.close().then(() => link.close()));
});

it('answers a query about a run whose last task wrote no commands, as the control workflow is when idle', async () => {
  const { workflow, call, withWorker } = await startSession();
  await withWorker(async () => {
    await call('first');
    await workflow.signal('unknown');
    await eventually(async () => expect((await workflow.describe()).raw.pendingWorkflowTask).toBeFalsy());
  });
  await withWorker(async () => expect(await workflow.query('state')).toMatchObject({ calls: 1 }));
});

it('answers a query about a run at rest, open or closed, that its worker has to load', async () => {
  const { workflow, call, withWorker, replayWhenEnded } = await startSession();
  await withWorker(() => call('first'));
  await withWorker(async () => {
    expect(await workflow.query('state')).toMatchObject({ status: 'active', calls: 1 });
    await call('second');
    await workflow.signal('end');
    await replayWhenEnded();
    expect(await workflow.query('state')).toMatchObject({ status: 'ended', calls: 2 });
  });
});
