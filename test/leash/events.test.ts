import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { admin, open, refusal } from '../support/agent.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric();
});
afterAll(() => fabric.close());

async function follow(url: string, jwt: string, headers = {}) {
  const stop = new AbortController();
  const response = await fetch(`${url}/api/v1/phone/events`, {
    headers: { authorization: `Bearer ${jwt}`, ...headers },
    signal: stop.signal,
  });
  let received = '';
  void (async () => {
    for await (const chunk of response.body as any) received += Buffer.from(chunk);
  })().catch(() => {});
  const events = () =>
    [...received.matchAll(/^id: (\d+)\nevent: (\w+)\ndata: (.*)\n\n/gm)].map(([, id, event, data]) => ({
      id,
      event,
      ...JSON.parse(data),
    }));
  return { events, close: () => stop.abort() };
}

it("streams an owner's events from any API node, to no one else, and resumes after a gap", async () => {
  const [agent, stranger] = [await fabric.grant(), await fabric.owner()];
  const other = await fabric.startApi();
  const [stream, strangers] = [await follow(other.url, agent.owner.jwt), await follow(fabric.url, stranger.jwt)];
  const phone = await open(fabric, agent);
  await expect
    .poll(stream.events)
    .toMatchObject([{ event: 'PhoneSessionStarted', session_id: phone.id, agent: agent.subject, status: 'active' }]);
  stream.close();
  await phone.end();
  const resumed = await follow(fabric.url, agent.owner.jwt, { 'last-event-id': stream.events()[0].id });
  await expect
    .poll(resumed.events)
    .toMatchObject([{ event: 'PhoneSessionEnded', session_id: phone.id, status: 'ended', end_reason: 'agent' }]);
  expect(strangers.events()).toEqual([]);
  resumed.close();
  strangers.close();
  expect(refusal(await fabric.http('GET', '/phone/events', { ...stranger, headers: { 'last-event-id': 'x' } }))).toBe(
    '400 invalid_request',
  );
});

it('delivers every event, signed, to a webhook that was down and then failing', async () => {
  const deliveries: any[] = [];
  let failuresLeft = 2;
  const receiver = createServer(async (req, res) => {
    const body = await text(req);
    if (failuresLeft-- > 0) return res.writeHead(500).end();
    deliveries.push({ body, headers: req.headers });
    res.end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const { port } = receiver.address() as any;
  await new Promise((closed) => receiver.close(closed));

  const agent = await fabric.grant();
  const { secret } = (
    await admin(fabric, 'PUT', `/principals/${agent.owner.id}/webhook`, { url: `http://127.0.0.1:${port}/hook` })
  ).body;
  const phone = await open(fabric, agent);
  await phone.end();
  await (await open(fabric, await fabric.grant())).end();
  await eventually(async () => {
    const { raw } = await fabric.temporal.workflow.getHandle(`phone-webhook-${phone.id}-PhoneSessionEnded`).describe();
    expect(raw.pendingActivities?.[0]?.lastFailure?.message).toContain('ECONNREFUSED');
  });

  receiver.listen(port, '127.0.0.1');
  await expect.poll(() => deliveries.length, { timeout: 40_000 }).toBe(2);
  receiver.close();
  const verified: any[] = deliveries.map(({ body, headers }) => new Webhook(secret).verify(body, headers));
  expect(verified.map(({ type, data }) => `${type} ${data.session_id}`).sort()).toEqual([
    `PhoneSessionEnded ${phone.id}`,
    `PhoneSessionStarted ${phone.id}`,
  ]);
  expect(() => new Webhook(secret).verify(`${deliveries[0].body} `, deliveries[0].headers)).toThrow();
});
