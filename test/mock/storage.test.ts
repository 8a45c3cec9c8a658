import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { createMockPhones, type MockOptions } from '../../activities/devices/mock/index.js';
import type { Input } from '../../activities/devices/phone.js';
import { centreOf } from '../../core/screen/geometry.js';
import { Database, DatabaseUnavailable, type Queryable } from '../../store/database.js';
import { fenceAt, PhoneUser } from '../support/phone-user.js';
import { freshDatabase, uniqueName } from '../support/servers.js';

let db: Database;
let deviceId: string;
let user: PhoneUser;
let increment: Input;

/** The same phone, as another worker sees it. */
const connect = async (options: MockOptions = {}, through: Queryable = db) =>
  (await createMockPhones(through, { journal: true, ...options }))(deviceId);

const journal = () =>
  db.query('SELECT epoch, seq, type, label FROM mock_journal WHERE device_id = $1 ORDER BY id', [deviceId]);
const taps = async () => (await journal()).filter(({ label }) => label === 'Increment');
const count = async () => (await user.find('#count')).text;
const nothingHappened = { code: 'device_error', message: expect.stringContaining('Nothing happened') };

beforeAll(async () => {
  db = new Database(await freshDatabase());
});
afterAll(() => db.close());
beforeEach(async () => {
  deviceId = uniqueName('mock');
  user = new PhoneUser(await connect());
  await user.begin();
  await user.launch('com.example.counter');
  increment = { type: 'tap', at: centreOf((await user.find('Increment')).bounds) };
});

it('applies each input once when several workers share a phone, and no read is stale', async () => {
  const workers = await Promise.all([connect(), connect(), connect()]);
  await Promise.all(
    workers.map(async (phone) => {
      for (let tap = 0; tap < 15; tap++) await phone.perform(increment, fenceAt(1, 5));
    }),
  );
  expect(await count()).toBe('Count: 45');
  expect(await taps()).toHaveLength(45);
});

it('takes one statement for a read and one for an input', async () => {
  let statements = 0;
  const counting: Queryable = {
    query(sql, values) {
      statements++;
      return db.query(sql, values);
    },
  };
  const phone = await connect({}, counting);
  await phone.read();
  await phone.perform(increment, user.fence());
  await phone.perform(increment, user.fence());
  await phone.read();
  expect(statements).toBe(4);
});

it('does not refuse an input on the strength of an old copy', async () => {
  await user.phone.perform({ type: 'uninstall', package: 'com.example.bank' }, fenceAt(1, 2));
  await (await connect()).endLease({ wipe: true }, fenceAt(2, 0));
  await user.phone.perform({ type: 'uninstall', package: 'com.example.bank' }, fenceAt(3, 1));
  expect(await user.packages()).not.toContain('com.example.bank');
});

it.each([
  ['an earlier lease', fenceAt(4, 99), nothingHappened],
  ['an earlier step', fenceAt(5, 6), nothingHappened],
  ['a passed deadline', { ...fenceAt(5, 8), deadline: new Date(Date.now() - 1) }, { code: 'unavailable' }],
])('refuses every effect under %s, and changes nothing', async (_what, fence, refusal) => {
  await user.phone.perform(increment, fenceAt(5, 7));
  const before = await journal();
  for (const phone of [user.phone, await connect()]) {
    await expect(phone.perform(increment, fence)).rejects.toMatchObject(refusal);
    await expect(phone.beginLease('any', fence)).rejects.toMatchObject(refusal);
    await expect(phone.endLease({ wipe: true }, fence)).rejects.toMatchObject(refusal);
  }
  expect(await count()).toBe('Count: 1');
  expect(await journal()).toEqual(before);
});

it('keeps its fence over a wipe', async () => {
  await user.end({ wipe: true });
  await expect(user.phone.perform(increment, fenceAt(1, 9))).rejects.toMatchObject(nothingHappened);
});

it('refuses an input whose deadline passes while it waits for the row', async () => {
  let outcome;
  await db.transaction(async (tx) => {
    await tx.query('SELECT FROM mock_phones WHERE device_id = $1 FOR UPDATE', [deviceId]);
    outcome = user.phone.perform(increment, { ...user.fence(), deadline: new Date(Date.now() + 200) }).catch((e) => e);
    await tx.query('SELECT pg_sleep(0.3)');
  });
  expect(await outcome).toMatchObject({ code: 'unavailable' });
  expect(await count()).toBe('Count: 0');
});

it('says that the outcome is unknown when the answer to a write is lost, and does not repeat it', async () => {
  let losing = false;
  const lossy: Queryable = {
    async query(sql, values) {
      const rows = await db.query<any>(sql, values);
      if (losing) throw new DatabaseUnavailable('the link broke');
      return rows;
    },
  };
  const phone = await connect({}, lossy);
  await phone.read();
  losing = true;
  await expect(phone.perform(increment, user.fence())).rejects.toMatchObject({ code: 'outcome_unknown' });
  await expect(phone.read()).rejects.toMatchObject({ code: 'device_offline' });
  expect(await phone.probe()).toMatchObject({ online: false });
  losing = false;
  await phone.perform(increment, user.fence());
  expect(await count()).toBe('Count: 2');
});

it('has its effect before the latency passes', async () => {
  let returned = false;
  const slow = await connect({ latencyMs: 600_000 });
  void slow.perform(increment, user.fence()).then(() => {
    returned = true;
  });
  await expect.poll(count).toBe('Count: 1');
  expect(returned).toBe(false);
});

it('journals each effect with what it hit, and nothing that was typed', async () => {
  await user.writeNote('Secret plan');
  await user.tap('Secret plan');
  await user.tap('#body');
  await user.perform({ type: 'tap', at: { x: 50, y: 1750 } });
  await user.end({ wipe: true });
  expect((await journal()).slice(2).map(Object.values)).toEqual([
    [1, 3, 'start', null],
    [1, 4, 'tap', 'New note'],
    [1, 5, 'type', 'Title'],
    [1, 6, 'tap', 'Save'],
    [1, 7, 'tap', 'notes'],
    [1, 8, 'tap', 'Body'],
    [1, 9, 'tap', 'keyboard'],
    [2, 0, 'wipe', null],
  ]);
});

it('keeps no journal unless asked', async () => {
  await (await connect({ journal: false })).perform(increment, user.fence());
  expect(await count()).toBe('Count: 1');
  expect(await taps()).toEqual([]);
});
