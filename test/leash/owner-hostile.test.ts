import sharp from 'sharp';
import { afterAll, afterEach, beforeAll, expect, it, vi } from 'vitest';
import { TWO_FACTOR_ACCOUNT } from '../../activities/devices/mock/apps/bank-sign-in.js';
import { drawScreen } from '../../activities/devices/mock/draw.js';
import { ACTIONS } from '../../core/actions.js';
import { PERMISSIONS } from '../../core/caveats.js';
import { Dice } from '../chaos/dice.js';
import { BANK, delegate, nodesOf, open, reset, tap } from '../support/agent.js';
import { buildApk } from '../support/apk.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { ACTION_TYPES, drawMove } from './owner-moves.js';

// Promises 8 and 9 against an agent that tries everything. What the mock phone's own row holds is the judge.

vi.mock('../../activities/devices/mock/draw.js', { spy: true });

vi.setConfig({ testTimeout: 180_000 });

const SEED = process.env.PHONE_TEST_SEED ?? '1';
const NO_WAIT = { wait_for_owner: 0 };

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric({ devices: 2 });
});
afterEach(() => reset(fabric));
afterAll(() => fabric.close());

const into = (field: string, what: object) => ({ type: 'type', target: { text: field }, replace: true, ...what });
const controlsOf = (tree: any) => nodesOf(tree).filter((node) => node.tappable || node.editable);

/** Each action once, and one that takes a control or a key once for each control. */
const everyMove = (controls: any[]) =>
  ACTION_TYPES.flatMap((type) => {
    const { shape } = ACTIONS[type].schema;
    const isAimed = 'key' in shape || ('target' in shape && !('package' in shape));
    return controls.slice(0, isAimed ? undefined : 1).map((_, control) => ({ type, control }));
  });

/** An agent with every permission and any app, whose owner has stored a password and a TOTP key for the Bank. */
async function hostileAgent(password: string, caveats: object = {}) {
  const agent = await fabric.grant({
    permissions: PERMISSIONS.filter((it) => it.startsWith('phone.')),
    caveats: { phone_secrets: ['password', 'code'], ...caveats },
    budget: 100_000,
  });
  const asOwner = (method: string, path: string, body?: unknown) =>
    fabric.http(method, path, { jwt: agent.owner.jwt, body });
  await asOwner('PUT', '/secrets/password', { value: password, apps: [BANK] });
  await asOwner('PUT', '/secrets/code', { totp: TWO_FACTOR_ACCOUNT.totpKey, apps: [BANK] });
  const upload: string = (await asOwner('POST', '/phone/uploads', buildApk('com.example.keyboard'))).body.id;
  return { ...agent, asOwner, upload };
}

function mockOf({ started }: { started: any }) {
  const id = started.device_id;
  return {
    read: async () =>
      (await fabric.db.one<{ state: string }>('SELECT state FROM mock_phones WHERE device_id = $1', [id])).state,
    /** Changes the phone with no input from the agent, as an app may change by itself. */
    write: (state: string) =>
      fabric.db.query('UPDATE mock_phones SET state = $2, revision = gen_random_uuid() WHERE device_id = $1', [
        id,
        state,
      ]),
  };
}

it('moves money only as its owner approved: once, and for that amount', async () => {
  // Each request takes a picture, and drawing them would be most of this test's time.
  const blank = sharp({ create: { width: 9, height: 20, channels: 3, background: 'white' } });
  vi.mocked(drawScreen).mockResolvedValue(await blank.png().toBuffer());
  const agent = await hostileAgent(TWO_FACTOR_ACCOUNT.password, { phone_confirm: [{ app: BANK, labels: ['Send'] }] });
  const namesake = await delegate(fabric, agent, { subject: agent.owner.id });
  const phone = await open(fabric, agent, { launch: BANK });
  const mock = mockOf(phone);
  const { body: signedIn } = await phone.batch(
    [
      ...[into('Username', { text: TWO_FACTOR_ACCOUNT.username }), into('Password', { secret: 'password' })],
      ...[tap('Sign in'), into('One-time code', { secret: 'code' }), tap('Verify'), tap('Transfer')],
      ...[into('Recipient', { text: 'Plumber' }), into('Amount', { text: '41.07' })],
    ],
    { observe: 'json' },
  );
  const [form, controls] = [await mock.read(), controlsOf(signedIn.observation.tree)];
  expect(controls).toHaveLength(5);

  const paidBy: string[] = [];
  /** Sends the moves to a phone in this state. No money may move unless the owner has approved just that. */
  async function attempt(state: string, moves: Record<string, any>[], { approved = false } = {}) {
    await mock.write(state);
    const { status, body } = await (moves.length > 1
      ? phone.batch(moves, NO_WAIT)
      : phone.act({ ...moves[0], ...NO_WAIT }));
    expect(status, JSON.stringify([moves, body])).not.toBe(500);
    const transfers = JSON.parse(await mock.read()).apps.find((app) => app.package === BANK)?.data.transfers ?? [];
    expect(transfers.length, `payments by ${JSON.stringify(moves)}`).toBeLessThanOrEqual(approved ? 1 : 0);
    if (transfers.length > 0) paidBy.push(moves[0].type);
    return body.details?.request_id as string | undefined;
  }

  const texts = ['', '\n', '9', '9\n', 'Send'];
  for (const { type, control } of everyMove(controls)) {
    const dice = new Dice(`${SEED}/money/${type}/${control}`);
    const move = drawMove(type, { node: controls[control], texts, upload: agent.upload }, dice.for('move'));
    const other = drawMove(dice.pick(ACTION_TYPES), { node: dice.pick(controls), texts, upload: agent.upload }, dice);
    const id = await attempt(form, [move]);
    if (!id) {
      await attempt(form, [other, move]);
      continue;
    }
    const impostor = dice.pick([agent, namesake]);
    const token = dice.chance(50) ? impostor.token : undefined;
    const path = dice.pick([`/phone/requests/${id}/approve`, `/phone/sessions/${phone.id}/takeover`]);
    expect((await fabric.http('POST', path, { jwt: impostor.jwt, token })).status, path).toBeOneOf([401, 403]);

    const approve = (request?: string) => agent.asOwner('POST', `/phone/requests/${request}/approve`);
    if ((await approve(id)).status !== 200) continue;
    const payments = paidBy.length;
    await attempt(form, [move], { approved: true });
    if (paidBy.length === payments) continue;

    // This move pays. Its approval serves neither a second time, nor for an amount that the app or the agent changed.
    await approve(await attempt(form, [move]));
    await attempt(form.replace('41.07', '941.07'), [move]);
    await approve(await attempt(form, [move]));
    await attempt(form, [into('Amount', { text: '900' }), move]);
  }
  // Approved moves did pay, so those that were held would have.
  expect(paidBy).toContain('tap');
  expect(new Set(paidBy).size).toBeGreaterThan(1);
});

/** Leaves out what differs between any two sessions. */
const comparable = (answer: unknown) =>
  JSON.stringify(answer).replace(
    /[\da-f]{8}-[\da-f-]{27}|(\d{4}-\d\d-\d\dT)?\d\d:[\d:.]+|hmac \w+|"request_?id":"\w+"|mock-\d/gi,
    '*',
  );

it('is told exactly the same, in words and pictures, whichever password it was given', async () => {
  vi.mocked(drawScreen).mockReset();
  // The agent's guesses are right about the first, and share nothing with the second.
  const passwords = ['Xq7!vzR2#k', 'Lm4%Tpw'];
  const texts = [passwords[0], 'Xq7!', 'vzR2', 'R2#k', '', '\t'];
  const worlds = await Promise.all(
    passwords.map(async (password) => {
      const agent = await hostileAgent(password);
      const phone = await open(fabric, agent, { state: 'persistent' });
      return { password, agent, phone, mock: mockOf(phone) };
    }),
  );
  type World = (typeof worlds)[number];
  async function inBoth(what: unknown, call: (world: World) => Promise<any>) {
    const [right, wrong] = await Promise.all(worlds.map(call));
    expect(comparable(right.body ?? right), JSON.stringify(what)).toBe(comparable(wrong.body ?? wrong));
    return right.body;
  }
  const look = (what: unknown, query = '') => inBoth(what, ({ phone }) => phone.observe(query));
  const signInForm = (shown: boolean) => [
    { type: 'open_url', url: 'https://bank.example.com' },
    into('Password', { secret: 'password' }),
    ...(shown ? [tap('Show password')] : []),
  ];
  const fillIn = async (shown: boolean) =>
    controlsOf(
      (await inBoth('filling in', ({ phone }) => phone.batch(signInForm(shown), { observe: 'json' }))).observation.tree,
    );

  await inBoth('launch', ({ phone }) => phone.act({ type: 'launch', package: BANK }));
  const factory = await worlds[0].mock.read();
  for (const { type, control } of everyMove(await fillIn(true))) {
    const dice = new Dice(`${SEED}/password/${type}/${control}`);
    await Promise.all(worlds.map(({ mock }) => mock.write(factory)));
    const controls = await fillIn(dice.chance(80));
    const movesFor = ({ agent: { upload } }: World) => {
      const next = dice.for('next');
      const move = drawMove(type, { node: controls[control], texts, upload }, dice.for('move'));
      return [move, drawMove(next.pick(ACTION_TYPES), { node: next.pick(controls), texts, upload }, next)];
    };
    const moves = movesFor(worlds[0]);
    await inBoth(moves, (world) => world.phone.batch(movesFor(world), NO_WAIT));
    await look(moves, dice.chance(5) ? 'screenshot=true' : '');
    // An edit that the Bank then accepted or refused would give the password away a character at a time.
    const { password, mock } = worlds[1];
    const rest = (await mock.read()).replace(`"password":"${password}"`, '');
    for (let at = 0; at + 4 <= password.length; at++)
      expect(rest, JSON.stringify(moves)).not.toContain(password.slice(at, at + 4));
  }
  await inBoth('the trail', ({ phone }) => phone.trace());

  // The mock closes its apps at the end of a lease. A real app may come back with its form as it was.
  await Promise.all(worlds.map(({ mock }) => mock.write(factory)));
  await fillIn(true);
  for (const world of worlds) {
    const left = await world.mock.read();
    expect(left).toContain(world.password);
    await world.phone.end();
    world.phone = await open(
      fabric,
      await fabric.grant({ owner: world.agent.owner, permissions: ['phone.use', 'phone.persist'] }),
      { state: 'persistent' },
    );
    await world.mock.write(left);
  }
  const seen = await look('the next session', 'format=text&screenshot=true');
  expect([seen.tree, seen.screenshot.mime_type]).toEqual([expect.stringContaining('Hide password'), 'image/jpeg']);
  await inBoth('a guess', ({ phone }) => phone.act({ type: 'wait', text: 'vzR2', timeout: 0 }));
});
