import pg from 'pg';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { apply, initialState, resolve } from '../../activities/devices/mock/machine.js';
import { admin, MESSAGES, NOTES, open, phonesAreFree, refusal, reset, start, tap } from '../support/agent.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric({ devices: 2 });
});
afterEach(async () => {
  await reset(fabric);
  for (const id of ['mock-1', 'mock-2'])
    await fabric.http('POST', `/phone/devices/${id}/release`, { jwt: fabric.adminJwt });
  await phonesAreFree(fabric);
});
afterAll(() => fabric.close());

const PERSIST = { permissions: ['phone.use', 'phone.persist'] };
const writeNote = (phone, title: string) =>
  phone.batch([tap('New note'), { type: 'type', target: { text: 'Title' }, text: title }, tap('Save')]);

it("times a lease from after the phone's last one, though its start began before that ended", async () => {
  const first = await open(fabric, await fabric.grant(), { device: 'mock-1' });
  const agent = await fabric.grant();
  const blocker = new pg.Client(fabric.db.url);
  await blocker.connect();
  try {
    // A start reads this table between its checks and its claim.
    await blocker.query('BEGIN; LOCK TABLE waiting_owners');
    const starting = open(fabric, agent, { device: 'mock-1' });
    const waiters = `SELECT FROM pg_locks WHERE NOT granted AND relation = 'waiting_owners'::regclass`;
    await eventually(async () => expect(await fabric.db.query(waiters)).not.toEqual([]));
    await first.end();
    await phonesAreFree(fabric);
    await blocker.query('COMMIT');
    const sql = 'SELECT a.ended_at <= b.started_at AS apart FROM sessions a, sessions b WHERE a.id = $1 AND b.id = $2';
    expect(await fabric.db.one(sql, [first.id, (await starting).id])).toEqual({ apart: true });
  } finally {
    await blocker.end();
  }
});

describe('state', () => {
  it('never passes from one clean lease to the next', async () => {
    const first = await open(fabric, await fabric.grant(), { launch: NOTES, device: 'mock-1' });
    await writeNote(first, 'Private');
    await first.end();
    const second = await open(fabric, await fabric.grant(), { launch: NOTES, device: 'mock-1' });
    expect(await second.text()).not.toContain('Private');
  });

  it('persists for its owner alone, across a restart, until it is given up', async () => {
    const persistent = { launch: NOTES, state: 'persistent' };
    expect((await start(fabric, await fabric.grant(), persistent)).body.details).toEqual({
      permission: 'phone.persist',
    });
    const [agent, stranger] = [await fabric.grant(PERSIST), await fabric.grant(PERSIST)];
    const first = await open(fabric, agent, persistent);
    const device = first.started.device_id;
    await writeNote(first, 'Kept');
    expect(refusal(await start(fabric, agent, persistent))).toBe('429 pool_full');
    expect(refusal(await fabric.http('POST', `/phone/devices/${device}/release`, agent.owner))).toBe('429 device_busy');
    await first.end();
    await fabric.worker?.close();
    await fabric.startWorker();

    expect((await open(fabric, stranger)).started.device_id).not.toBe(device);
    expect(refusal(await start(fabric, stranger, persistent))).toBe('429 pool_full');
    expect(refusal(await start(fabric, agent))).toBe('429 pool_full');
    expect(refusal(await start(fabric, stranger, { ...persistent, device }))).toBe('403 forbidden');
    expect(refusal(await fabric.http('POST', `/phone/devices/${device}/release`, stranger.owner))).toBe(
      '403 forbidden',
    );

    const second = await open(fabric, await fabric.grant({ ...PERSIST, owner: agent.owner }), persistent);
    expect(await second.text()).toContain('Kept');
    await second.end();
    expect((await fabric.http('GET', '/phone/devices', agent.owner)).body.devices).toMatchObject([
      { id: device, kept_for: agent.owner.id },
    ]);
    await fabric.http('POST', `/phone/devices/${device}/release`, agent.owner);
    expect(await (await open(fabric, stranger, { launch: NOTES, device })).text()).not.toContain('Kept');
  });

  it('is kept on no more phones than the operator allows an owner', async () => {
    const api = await fabric.startApi({ PHONE_MAX_KEPT_PER_OWNER: '1' });
    const agent = await fabric.grant(PERSIST);
    await (await open(api, agent, { state: 'persistent', device: 'mock-1' })).end();
    expect((await start(api, agent, { state: 'persistent', device: 'mock-2' })).body.message).toContain('may keep 1');
    const { devices } = (await admin(fabric, 'GET', '/phone/pool')).body;
    expect(devices.map((device) => device.reason)).toEqual([`Kept for ${agent.owner.id}`, null]);
    await api.close();
  });
});

describe('text in a forbidden app', () => {
  const CODE = '493817';

  /** As the phone's owner might, with no step of the agent's. */
  async function openBehindTheAgentsBack(deviceId: string, app: string) {
    const activity = resolve(initialState(), { package: app }) as any;
    const { state } = apply(initialState(), { type: 'start', activity }, Date.now(), []);
    await fabric.db.query('UPDATE mock_phones SET state = $2, revision = gen_random_uuid() WHERE device_id = $1', [
      deviceId,
      JSON.stringify(state),
    ]);
  }

  async function everyWayOfAsking(phone) {
    const answers = [
      await phone.observe('format=text&screenshot=true'),
      await phone.observe('format=json'),
      await phone.act({ type: 'wait', text: 'Your code is', timeout: 100 }),
      await phone.act(tap('Your code')),
      await phone.act(tap('Your cod is 49381')),
      await phone.act({ type: 'scroll', direction: 'down', until: { text: 'Your code is' } }),
      await phone.act({ type: 'type', text: 'x', observe: 'text' }),
      await phone.apps(),
    ];
    expect(answers[2].body.error).toBe('WaitTimeout');
    expect(
      JSON.stringify([
        answers.map(({ body }) => ({ ...body, requestId: null })),
        (await phone.trace()).map((row) => [row.target, row.detail]),
      ]),
    ).not.toContain(CODE);
    return answers;
  }

  it('is there for a lease that may see it', async () => {
    expect(await (await open(fabric, await fabric.grant(), { launch: MESSAGES })).text()).toContain(CODE);
  });

  it('stays hidden when a tap leads into the app', async () => {
    const phone = await open(fabric, await fabric.grant({ caveats: { phone_allowed_apps: [NOTES] } }), {
      launch: NOTES,
    });
    const picture = async () => (await phone.observe('screenshot=true')).body.screenshot.data;
    const before = await picture();
    const shared = await phone.act({ ...tap('Share'), observe: 'text' });
    expect([refusal(shared), JSON.stringify(shared.body.details).includes(CODE), shared.body.observation]).toEqual([
      '403 app_not_allowed',
      false,
      undefined,
    ]);
    expect(await picture()).toBe(before);
    await everyWayOfAsking(phone);
  });

  it("stays hidden when someone else opens the app, which is not the agent's to close", async () => {
    const agent = await fabric.grant({ caveats: { phone_allowed_apps: [NOTES] } });
    const phone = await open(fabric, agent, { launch: NOTES });
    await openBehindTheAgentsBack(phone.started.device_id, MESSAGES);
    const answers = await everyWayOfAsking(phone);
    expect(answers.map(({ status }) => status)).toEqual([403, 403, 408, 403, 403, 403, 403, 200]);
    expect(refusal(await phone.act({ type: 'wait', text: 'Absent', gone: true, timeout: 100 }))).toBe(
      '408 WaitTimeout',
    );
    expect(refusal(await phone.act({ type: 'back' }))).toBe('403 app_not_allowed');
    expect((await phone.apps()).body).toMatchObject({ package: MESSAGES, screen: 'withheld' });
    expect((await fabric.http('GET', `/phone/sessions/${phone.id}/screen`, agent.owner)).body.screen).toBeNull();
    expect((await phone.act({ type: 'launch', package: NOTES, observe: 'text' })).body.observation.tree).toContain(
      'New note',
    );
    expect(refusal(await fabric.http('GET', `/phone/sessions/${phone.id}/screen`, agent))).toBe('403 forbidden');
  });
});

it('enrols a phone only on explicit terms, and only once', async () => {
  const enrol = (body: object) => admin(fabric, 'POST', '/phone/devices', { serial: 'R58M123', host: 'lab', ...body });
  for (const terms of [{}, { wipe_between_leases: false }, { wipe_between_leases: true, dedicated_to: 'someone' }]) {
    expect(refusal(await enrol(terms))).toBe('400 invalid_request');
  }
  const { status, body } = await enrol({ dedicated_to: 'someone' });
  expect([status, body]).toMatchObject([
    201,
    { id: 'R58M123@lab', status: 'offline', kept_for: 'someone', wipe_between_leases: false },
  ]);
  expect((await enrol({ wipe_between_leases: true })).body.message).toContain('already enrolled');
  expect((await admin(fabric, 'GET', '/phone/pool')).body).toMatchObject({ backend: 'mixed', max_sessions: 3 });
  await admin(fabric, 'DELETE', `/phone/devices/${body.id}`);
  expect((await admin(fabric, 'GET', '/phone/pool')).body).toMatchObject({ backend: 'mock', max_sessions: 2 });
});
