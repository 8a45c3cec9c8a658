import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { CONNECTION_LIMITS, Connections } from '../../api/connections.js';
import { Pacer, type Tenant } from '../../api/pacing.js';
import { Quota } from '../../api/quota.js';
import { FabricError } from '../../core/errors.js';
import { phonesSetAside } from '../../core/start-policy.js';
import { eventually } from '../support/eventually.js';

const pauses = vi.hoisted(() => [] as number[]);
vi.mock('node:timers/promises', () => ({ setTimeout: async (ms: number) => void pauses.push(ms) }));

const MB = 1024 * 1024;

describe('the share of the pool', () => {
  const waiting = (owner: string, phonesHeld: number, since: number, freePhones = ['a', 'b']) => ({
    owner,
    phonesHeld,
    waitingSince: new Date(since),
    freePhones,
  });
  const starter = (phonesHeld: number, endedAt: number) => ({
    owner: 'me',
    phonesHeld,
    lastSessionEndedAt: new Date(endedAt),
    freePhones: ['a', 'b'],
  });

  it.each([
    ['an owner who holds fewer', starter(2, 0), [waiting('x', 1, 5)], ['a']],
    ['not one who holds more', starter(1, 9), [waiting('x', 2, 5)], []],
    ['not one whom no free phone suits', starter(2, 9), [waiting('x', 0, 5, [])], []],
    ['an equal, once the starter has had its turn', starter(0, 9), [waiting('x', 0, 5)], ['a']],
    ['not an equal otherwise', starter(0, 1), [waiting('x', 0, 5)], []],
    [
      'each of two, whatever they asked for',
      starter(2, 0),
      [waiting('x', 0, 5), waiting('y', 0, 6, ['a'])],
      ['a', 'b'],
    ],
  ])('sets a phone aside for %s', (_whom, me, others, expected) => {
    expect(phonesSetAside(me, others)).toEqual(expected);
  });

  it('always lets one of the waiting owners take the last phone', () => {
    const owner = fc.record({ held: fc.nat(2), since: fc.nat(5), endedAt: fc.nat(9) });
    const property = fc.property(fc.array(owner, { minLength: 1, maxLength: 5 }), (owners) => {
      const all = owners.map(({ held, since }, n) => waiting(`owner-${n}`, held, since, ['a']));
      const blocked = all.map((it, n) =>
        phonesSetAside({ ...it, lastSessionEndedAt: new Date(owners[n].endedAt) }, all),
      );
      expect(blocked).toContainEqual([]);
    });
    fc.assert(property, { seed: 1 });
  });
});

it('a full quota still has a little for a tenant that holds none', () => {
  const quota = new Quota({ perTenant: 6, total: 8, assured: 1, refusal: 'Full' });
  quota.take('agents a', 6);
  expect(() => quota.take('agents a', 1)).toThrow('Full');
  quota.take('agents b', 2);
  expect(() => quota.take('agents b', 1)).toThrow('Full');
  quota.take('owner a', 1);
  quota.giveBack('agents a', 2);
  quota.take('agents b', 1);
});

describe('pacing', () => {
  const refuse = () => Promise.reject(new FabricError('pool_full', 'Full'));
  const floods: Record<string, (pacer: Pacer, tenant: Tenant) => Promise<unknown>> = {
    refusals: (pacer, tenant) => pacer.serve(tenant, { route: 'start' }, refuse).catch(() => {}),
    'one revoke': (pacer, tenant) => pacer.serve(tenant, { route: 'revoke', id: 'same' }, async () => {}),
    'one key': (pacer, tenant) => pacer.serve(tenant, { route: 'act', idempotencyKey: 'same' }, async () => {}),
    work: (pacer, tenant) => pacer.spend(tenant, 5).then(() => pacer.timed(tenant, async () => {})),
  };

  it.each(Object.entries(floods))('slows a flood of %s only beside another tenant', async (_what, send) => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const pacer = new Pacer();
    const pausesOf = async (tenant: Tenant, count: number) => {
      for (let n = 0; n < count; n++) await send(pacer, tenant);
      return pauses.splice(0);
    };
    expect(await pausesOf('agents loud', 1000)).toEqual([]);
    await pacer.serve('agents quiet', { route: 'act' }, async () => {});
    const [pauseMs] = await pausesOf('agents loud', 1);
    expect(pauseMs).toBeGreaterThan(1000);
    expect(pauseMs).toBeLessThanOrEqual(5000);
    expect(await pausesOf('agents quiet', 100)).toEqual([]);
    vi.advanceTimersByTime(2001);
    expect(await pausesOf('agents loud', 1)).toEqual([]);
  });

  it('slows agents for their owner, and an owner only for strangers', async () => {
    const pacer = new Pacer();
    const step = (tenant: Tenant) => pacer.serve(tenant, { route: 'act' }, async () => {});
    const isSlowed = (tenant: Tenant) => pacer.spend(tenant, 10_000).then(() => pauses.splice(0).length > 0);
    await step('agents kim');
    await step('owner kim');
    expect([await isSlowed('owner kim'), await isSlowed('agents kim')]).toEqual([false, true]);
    for (const tenant of ['agents lee', 'agents kim', 'owner kim'] as const) await step(tenant);
    expect(await isSlowed('owner kim')).toBe(true);
  });
});

describe('connections', () => {
  /** The path of a request names its tenant, and `app` answers it. */
  async function serving(limits: object, app: RequestListener) {
    const server = createServer();
    const connections = new Connections(server, { ...CONNECTION_LIMITS, ...limits });
    const cutOff: string[] = [];
    connections.serve((req, res) => {
      connections.claim(res, `agents ${req.url}`);
      req.socket.once('close', () => cutOff.push(req.url as string));
      app(req, res);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => connections.drain(0));
    async function ask(...paths: string[]) {
      const socket = connect((server.address() as AddressInfo).port, '127.0.0.1').on('error', () => {});
      onTestFinished(() => void socket.destroy());
      socket.write(paths.map((path) => `GET ${path} HTTP/1.1\r\nHost: test\r\n\r\n`).join(''));
      await once(server, paths.length > 0 ? 'request' : 'connection');
      return socket;
    }
    return { ask, cutOff };
  }

  // More than the kernel buffers for a client that does not read.
  const large = Buffer.alloc(24 * MB);

  it("cuts off a tenant's slow readers beyond its bytes, and no one else's", async () => {
    const { ask, cutOff } = await serving({}, (_req, res) => res.end(large));
    for (const path of ['/other', '/loud', '/loud', '/loud']) await ask(path);
    await eventually(() => expect(cutOff).toEqual(['/loud', '/loud']));
  });

  it('cuts off a reader that leaves its answer for too long', async () => {
    const { ask, cutOff } = await serving({ unreadMs: 1 }, (req, res) => req.url === '/slow' && res.end(large));
    for (const path of ['/waiting', '/slow']) await ask(path);
    await eventually(() => expect(cutOff).toEqual(['/slow']));
  });

  it('closes the oldest idle connection, and never one with a call in progress', async () => {
    const { ask, cutOff } = await serving({ unclaimed: 2 }, () => {});
    await ask('/busy');
    const idle = [await ask(), await ask(), await ask()].map((socket) => socket.resume());
    await eventually(() => expect(idle.map(({ destroyed }) => destroyed)).toEqual([true, false, false]));
    expect(cutOff).toEqual([]);
  });

  it('serves pipelined requests one at a time, and only so many', async () => {
    const order: string[] = [];
    const { ask, cutOff } = await serving({}, (req, res) => {
      order.push(`begin ${req.url}`);
      setImmediate(() => res.end(String(order.push(`end ${req.url}`))));
    });
    await ask('/1', '/2');
    await eventually(() => expect(order).toEqual(['begin /1', 'end /1', 'begin /2', 'end /2']));
    await ask(...Array(20).fill('/many'));
    await eventually(() => expect(cutOff).toEqual(['/many']));
  });
});
