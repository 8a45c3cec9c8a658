import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { FabricWorker, installRuntime, WORKFLOW_BUNDLE } from '../../workers/runtime.js';
import { SESSION_WORKFLOW } from '../../workflows/messages.js';
import { resetWorkflow } from '../chaos/workflows.js';
import { eventually } from '../support/eventually.js';
import { freshNamespace, temporalAddress } from '../support/servers.js';

/** The real session workflow, on activities that only answer, in the two orders of events that the SDK gets wrong. */

const activitiesFor = (ttlMs: number) => ({
  advance: async (_sessionId, commandId, mayWait) =>
    commandId === 'held' && mayWait ? { next: 'owner', requestId: 'r', waitMs: 60_000 } : { outcome: 'ok', seq: 1 },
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

async function startSession(ttlMs = 600_000) {
  const activities = activitiesFor(ttlMs);
  const id = randomUUID();
  const args = [{ sessionId: id, expiresAtMs: Date.now() + ttlMs }];
  const workflow = await client.workflow.start(SESSION_WORKFLOW, { workflowId: id, taskQueue: id, args });
  const { namespace } = client.options;
  return {
    workflow,
    call: (command: string) => workflow.executeUpdate('act', { args: [{ id: command, kind: 'tap' }] }),
    async withWorker(work: () => Promise<unknown>) {
      const options = { connection, namespace, taskQueue: id, activities, workflowBundle: WORKFLOW_BUNDLE };
      await (await FabricWorker.create(options)).runUntil(work);
    },
    async replayWhenEnded() {
      const latest = client.workflow.getHandle(id);
      expect(await latest.result()).toMatchObject({ status: 'ended' });
      await Worker.runReplayHistory({ workflowBundle: WORKFLOW_BUNDLE }, await latest.fetchHistory());
    },
  };
}

it('writes a history that replays after a reset delivers an Update and a later signal together', async () => {
  const { workflow, call, withWorker, replayWhenEnded } = await startSession();
  const completedTasks = async () =>
    (await workflow.fetchHistory()).events?.filter((event) => event.workflowTaskCompletedEventAttributes).length;
  await withWorker(async () => {
    const held = call('held');
    await eventually(async () => expect(await workflow.query('state')).toMatchObject({ openRequest: 'r' }));
    const tasksBefore = await completedTasks();
    await Promise.all([held, call('later')]);
    await workflow.signal('wake');
    await resetWorkflow(client, workflow.workflowId, { choose: (tasks) => tasks[tasksBefore] });
    await eventually(async () => expect(await workflow.query('state')).toMatchObject({ calls: 2, running: null }));
    await workflow.signal('end');
    await replayWhenEnded();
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
