import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { CONTROL_WORKFLOW_ID } from '../../workflows/messages.js';
import { Link } from '../chaos/link.js';
import { resetWorkflow } from '../chaos/workflows.js';
import { admin, COUNTER, open, reset, tap } from '../support/agent.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { freshNamespace, temporalAddress } from '../support/servers.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric();
});
afterAll(() => fabric.close());

const devices = async () => (await admin(fabric, 'GET', '/phone/pool')).body.devices;

test('resetting the control workflow repeats no halt', async () => {
  const holder = await fabric.grant();
  const control = fabric.temporal.workflow.getHandle(CONTROL_WORKFLOW_ID);
  const halted = await open(fabric, holder);
  const { runId } = await eventually(() => control.describe());
  await control.signal('halt');
  await expect.poll(async () => (await halted.read()).end_reason).toBe('global_halt');
  await expect.poll(async () => (await control.describe()).runId).not.toBe(runId);

  const later = await open(fabric, holder);
  await eventually(() => resetWorkflow(fabric.temporal, CONTROL_WORKFLOW_ID));
  const { events } = await control.fetchHistory();
  expect(events?.filter((event) => event.workflowExecutionSignaledEventAttributes)).toEqual([]);
  await control.signal('pause');
  await expect.poll(async () => (await fabric.db.one<any>('SELECT paused FROM fabric')).paused).toBe(true);
  expect((await later.read()).status).toBe('active');
  await reset(fabric);
});

test('a second worker with fewer mock phones leaves the pool whole', async () => {
  const second = await fabric.startWorker({ PHONE_MOCK_DEVICES: '1' });
  await second.close();
  expect(await devices()).toHaveLength(4);
});

test('a host that is cut off from Temporal gets no new sessions, until it is back', async () => {
  const link = await Link.to(Number(temporalAddress().split(':')[1]));
  const env = { PHONE_HOST: 'far', PHONE_MOCK_DEVICES: '1', TEMPORAL_ADDRESS: `127.0.0.1:${link.port}` };
  const far = await fabric.startWorker(env);
  onTestFinished(() => far.close().finally(() => link.close()));
  const farPhone = async () => (await devices()).find((device) => device.id === 'mock-1@far');
  // Its phone is now the one that a start would draw first.
  await fabric.db.query(`UPDATE devices SET number = DEFAULT WHERE host = 'default'`);

  link.freeze();
  try {
    await expect.poll(farPhone).toMatchObject({ status: 'offline', reason: expect.stringContaining('Temporal') });
    expect((await open(fabric, await fabric.grant())).started.device_id).toMatch(/^mock-\d$/);
  } finally {
    link.mend();
  }
  await expect.poll(farPhone).toMatchObject({ status: 'free' });
  await reset(fabric);
});

test('when Temporal loses its data, live sessions and pending webhooks go on', async () => {
  const received: string[] = [];
  let status = 500;
  const receiver = createServer((req, res) => {
    received.push(`${status} ${req.headers['webhook-id']}`);
    res.writeHead(status).end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void receiver.close());
  const holder = await fabric.grant();
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`;
  expect((await admin(fabric, 'PUT', `/principals/${holder.owner.id}/webhook`, { url })).status).toBe(200);
  const before = await open(fabric, holder, { launch: COUNTER, device: 'mock-1' });
  await before.act(tap('Increment'));
  await expect.poll(() => received).not.toEqual([]);

  // A new namespace is what a Temporal with a new database looks like.
  await fabric.worker?.close();
  status = 200;
  const emptied = { TEMPORAL_NAMESPACE: await freshNamespace() };
  await fabric.startWorker(emptied);
  const { http } = await fabric.startApi(emptied);

  const path = `/phone/sessions/${before.id}`;
  const tapped = await http('POST', `${path}/act`, { ...holder, body: { ...tap('Increment'), observe: 'text' } });
  expect(JSON.stringify(tapped.body)).toContain('Count: 2');
  expect((await before.read()).status).toBe('active');
  await expect.poll(() => received).toContain(`200 evt_${before.id}_PhoneSessionStarted`);
});
