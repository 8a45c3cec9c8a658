import pg from 'pg';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { LOCK } from '../../store/locks.js';
import { admin, delegate, open, refusal, reset, start } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric();
});
afterEach(() => reset(fabric));
afterAll(() => fabric.close());

const HOME = { type: 'home' };
const times = <Result>(count: number, make: (n: number) => Promise<Result>) =>
  Promise.all(Array.from({ length: count }, (_, n) => make(n)));
const revoke = ({ jwt, token }: any, id: string, body?: object) =>
  fabric.http('POST', `/tokens/${id}/revoke`, { jwt, token, body });

/** Runs `work` while another connection holds the lock that `sql` takes. */
async function whileHolding(sql: string, values: unknown[], work: () => Promise<void>) {
  const holder = new pg.Client(fabric.env.DATABASE_URL);
  await holder.connect();
  try {
    await holder.query('BEGIN');
    await holder.query(sql, values);
    await work();
  } finally {
    await holder.end();
  }
}

const whileTreeIsLocked = (rootId: string, work: () => Promise<void>) =>
  whileHolding(`SELECT pg_advisory_xact_lock(${LOCK.tree}, hashtext($1))`, [rootId], work);

async function connectionsWaiting(): Promise<number> {
  const sql = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
  return (await fabric.db.one<{ count: number }>(sql)).count;
}

describe('a stop says who and why', () => {
  const reason = 'wrong account';
  const body = { reason };

  it.each<[string, string, RegExp, (agent: any, id: string) => Promise<unknown>]>([
    [
      'agent',
      'agent',
      /^This session was ended/,
      (agent, id) => fabric.http('POST', `/phone/sessions/${id}/end`, { ...agent, body }),
    ],
    [
      'agent',
      'owner',
      /^Your owner ended/,
      ({ owner }, id) => fabric.http('POST', `/phone/sessions/${id}/end`, { ...owner, body }),
    ],
    ['token_revoked', 'owner', /was revoked/, ({ owner, tokenId }) => revoke(owner, tokenId, body)],
    ['operator', 'admin', /killed/, (_, id) => admin(fabric, 'POST', `/phone/sessions/${id}/kill`, body)],
    ['global_halt', 'admin', /halted/, () => admin(fabric, 'POST', '/phone/global-halt', body)],
  ])('%s, by the %s', async (end_reason, ended_as, advice, stop) => {
    const agent = await fabric.grant();
    const phone = await open(fabric, agent);
    await stop(agent, phone.id);
    await revoke(agent.owner, agent.tokenId, { reason: 'a later stop changes nothing' });
    const ended_by = { agent: agent.subject, owner: agent.owner.id, admin: 'admin' }[ended_as];
    const ending = { end_reason, ended_by, ended_as, end_note: reason };
    expect(await phone.read()).toMatchObject(ending);
    const { message, details } = (await phone.batch([HOME])).body;
    expect(details).toMatchObject({ ...ending, results: [] });
    expect([message, message]).toEqual([expect.stringMatching(advice), expect.stringContaining(reason)]);
  });

  it("and an agent that takes its owner's name is still recorded as an agent", async () => {
    const root = await fabric.grant();
    const impostor = await delegate(fabric, root, { subject: root.owner.id });
    const victim = await delegate(fabric, impostor, { subject: 'victim' });
    const phone = await open(fabric, victim);
    await fabric.http('POST', `/phone/sessions/${phone.id}/end`, { ...impostor, body });
    expect((await phone.act(HOME)).body).toMatchObject({
      message: expect.not.stringContaining('Your owner'),
      details: { ended_by: root.owner.id, ended_as: 'agent' },
    });
    const [record] = (await fabric.http('GET', '/authority', root.owner)).body.records;
    expect(record).toMatchObject({ action: 'end', detail: { reason, by_token: impostor.tokenId } });
  });
});

describe('a revoke', () => {
  it("counts and kills a whole subtree without touching its descendants' rows", async () => {
    const root = await fabric.grant();
    const [branch, spent] = [
      await delegate(fabric, root, { subject: 'a' }),
      await delegate(fabric, root, { subject: 'b', budget: 1 }),
    ];
    const leaves = await times(3, () => delegate(fabric, branch, { subject: 'leaf' }));
    const belowSpent = await delegate(fabric, spent, { subject: 'below' });
    await start(fabric, spent);
    const listed = async (status: string) => {
      const { tokens } = (await fabric.http('GET', `/tokens?status=${status}`, root.owner)).body;
      expect(tokens.filter((it) => it.status !== status)).toEqual([]);
      return tokens.length;
    };
    const counts = () => Promise.all(['active', 'exhausted', 'revoked'].map(listed));

    expect((await revoke(branch, leaves[0].tokenId)).body.tokens_revoked).toBe(1);
    expect(await counts()).toEqual([4, 2, 1]);
    expect(refusal(await start(fabric, belowSpent))).toBe('403 token_exhausted');
    await whileHolding('SELECT FROM balances WHERE token_id <> $1 FOR UPDATE', [root.tokenId], async () => {
      expect((await revoke(root, root.tokenId)).body.tokens_revoked).toBe(6);
    });
    expect(await counts()).toEqual([0, 0, 7]);
    expect(refusal(await start(fabric, leaves[1]))).toBe('403 token_revoked');
    expect((await revoke(root.owner, branch.tokenId)).body.tokens_revoked).toBe(0);
  });

  it("keeps an owner's reason, but not an agent's that ended no session and so cost nothing", async () => {
    const root = await fabric.grant();
    await revoke(root, (await delegate(fabric, root, { subject: 'child' })).tokenId, { reason: 'filler' });
    await revoke(root.owner, root.tokenId, { reason: 'done' });
    const { records } = (await fabric.http('GET', '/authority', root.owner)).body;
    expect(records.filter((it) => it.action === 'revoke').map((it) => it.detail.reason)).toEqual(['done', undefined]);
  });

  it('takes no lock when it is repeated, and neither does an end', async () => {
    const agent = await fabric.grant();
    const phone = await open(fabric, agent);
    await revoke(agent, agent.tokenId);
    await whileTreeIsLocked(agent.tokenId, async () => {
      for (const caller of [agent, agent.owner]) {
        expect((await revoke(caller, agent.tokenId)).body).toEqual({ tokens_revoked: 0, sessions_ended: 0 });
      }
      expect((await phone.end()).body.end_reason).toBe('token_revoked');
    });
  });
});

it("keeps an agent's flood to a few connections, and off the reserved ones", async () => {
  const [hostile, other] = [await fabric.grant(), await fabric.grant()];
  const sibling = await fabric.grant({ owner: hostile.owner });
  const children = await times(20, (n) => delegate(fabric, hostile, { subject: `child-${n}` }));
  let flood: Promise<unknown> | undefined;
  await whileTreeIsLocked(hostile.tokenId, async () => {
    flood = times(40, (n) =>
      n < 20
        ? revoke(children[n], children[n].tokenId)
        : fabric.http('POST', '/tokens/attenuate', { ...children[n - 20], body: { subject: 'more' } }),
    );
    await expect.poll(connectionsWaiting).toBeGreaterThanOrEqual(3);
    expect((await fabric.http('GET', '/tokens', sibling)).status).toBe(200);
    expect((await revoke(other.owner, other.tokenId)).status).toBe(200);
    expect((await revoke(hostile.owner, sibling.tokenId)).status).toBe(200);
    expect(await connectionsWaiting()).toBe(3);
  });
  await flood;
});

it('serves the brakes of owners and admins while every ordinary connection is stuck', async () => {
  const agent = await fabric.grant();
  const [ended, killed] = [await open(fabric, agent), await open(fabric, agent), await open(fabric, agent)];
  const readers = await times(4, () => fabric.owner(undefined, ['platform.admin']));
  let flood: Promise<unknown> | undefined;
  // No brake needs the table of screens, and each read of a screen waits for it.
  await whileHolding('LOCK TABLE looks', [], async () => {
    flood = times(24, (n) => fabric.http('GET', `/phone/sessions/${ended.id}/screen`, readers[n % readers.length]));
    await expect.poll(connectionsWaiting).toBeGreaterThanOrEqual(12);
    expect((await fabric.http('POST', `/phone/sessions/${ended.id}/end`, agent.owner)).body.status).toBe('ended');
    expect((await admin(fabric, 'POST', `/phone/sessions/${killed.id}/kill`)).body.sessions_ended).toBe(1);
    expect((await revoke(agent.owner, agent.tokenId)).body.sessions_ended).toBe(1);
    expect((await admin(fabric, 'POST', '/phone/global-halt')).status).toBe(200);
    expect(await connectionsWaiting()).toBeGreaterThanOrEqual(12);
  });
  await flood;
});

it('ends a lapsed session while another tree is in the middle of a step', async () => {
  const agent = await fabric.grant();
  const [read, listed] = [await open(fabric, agent), await open(fabric, agent)];
  await whileHolding(`SELECT pg_advisory_xact_lock_shared(${LOCK.fabric}, 0)`, [], async () => {
    await fabric.db.query('UPDATE sessions SET expires_at = now() WHERE id = ANY ($1)', [[read.id, listed.id]]);
    expect(await read.read()).toMatchObject({ status: 'expired', ended_by: null });
    const { sessions } = (await fabric.http('GET', '/phone/sessions', agent)).body;
    expect(sessions.map((it) => it.status)).toEqual(['expired', 'expired']);
  });
});
