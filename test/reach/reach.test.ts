import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ROUTES, type Route } from '../../core/api/routes.js';
import { Dice } from '../chaos/dice.js';
import { serve } from '../client/serve.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { beginAuthorization } from '../support/oauth.js';
import { type Attempt, attemptsIn, send } from './calls.js';
import {
  buildWorld,
  type Credential,
  reaches,
  SECRET_VALUE,
  sessionThing,
  stateOf,
  tokenThing,
  type World,
} from './world.js';

const SEED = process.env.PHONE_TEST_SEED ?? '1';
const REFUSALS_AT_ONCE = 8;
/** An admin may see and stop anything, and may not speak for an owner. */
const OWNERS_WORD = ['approve', 'answer', 'takeover', 'handback'];

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric({ devices: 20, env: { PHONE_RATE_LIMIT_PER_SECOND: '100000' } });
});
afterAll(() => fabric.close());

const succeeded = new Set<string>();
const shownKinds = new Set<string>();

/** A token names its parent and its root, which gives no access to them. */
const withoutAncestors = (key: string, value: unknown) => (['parent_id', 'root_id'].includes(key) ? undefined : value);

/** Whether the route is closed to this credential, whatever the call names. */
function isWrongCaller({ invalid, owner, token }: Credential, { caller, personal }: Route): boolean {
  return Boolean(invalid || caller === 'admin' || (caller === 'owner' && !owner) || (personal && token));
}

function mustRefuse(credential: Credential, { route, target }: Attempt): boolean {
  if (isWrongCaller(credential, route)) return true;
  // Each owner has names of their own, so another owner's call acts on the caller's secret of that name.
  return target !== undefined && target.kind !== 'secret' && !reaches(credential, target);
}

/** Makes the calls, and checks that nothing outside the credential's reach was shown, accepted or changed. */
async function sweep(world: World, credential: Credential, attempts: Attempt[], atOnce = 1): Promise<void> {
  const { owner, held } = credential;
  const foreign = world.things.filter((thing) => !reaches(credential, thing));
  const before = await stateOf(fabric, foreign, held);
  const faults: string[] = [];
  await pLimit(atOnce).map(attempts, async (attempt) => {
    const { name, input } = attempt;
    const { status, body } = await send(fabric, credential, attempt);
    const text = typeof body === 'string' ? body : JSON.stringify(body, withoutAncestors);
    const fault = (what: string) =>
      faults.push(`${name} ${JSON.stringify(input)} ${what}: ${status} ${text.slice(0, 200)}`);
    if (mustRefuse(credential, attempt) ? ![401, 403].includes(status) : status >= 500) fault('had the wrong status');
    for (const thing of world.things.filter(({ marks }) => marks.some((mark) => text.includes(mark)))) {
      if (foreign.includes(thing)) fault(`showed a foreign ${thing.kind}`);
      shownKinds.add(thing.kind);
    }
    if (text.includes(SECRET_VALUE)) fault("showed a secret's value");
    if (status >= 300) return;
    succeeded.add(name);
    if (name === 'me' && !owner && body.permissions.length > 0) fault("had its subject's permissions");
    if (name === 'mint' && owner) world.things.push(tokenThing(body.id, owner));
    if (name === 'consent' && owner) world.things.push(tokenThing(body.token_id, owner));
    if (name === 'attenuate' && held) world.things.push(tokenThing(body.id, held.owner, held.chain));
    if (name === 'start' && held) world.things.push(sessionThing(body.id, held));
  });
  expect(faults, credential.name).toEqual([]);
  expect(await stateOf(fabric, foreign, held), credential.name).toEqual(before);
}

it(`lets no credential read or change anything outside its reach, by any route (seed ${SEED})`, async () => {
  const dice = new Dice(SEED);
  const { url: webhookUrl } = await serve((_, response) => response.end());
  const world = await buildWorld(fabric, dice, webhookUrl);
  const attempts = attemptsIn(world, webhookUrl, await beginAuthorization(fabric.url));
  const owners = new Set<string | undefined>(world.things.map(({ owner }) => owner));
  const oneForEachRoute = (calls: Attempt[]) =>
    [...new Set(calls.map(({ name }) => name))].map((name) => dice.pick(calls.filter((it) => it.name === name)));
  const valid = world.credentials.filter((it) => !it.invalid);

  // While everything is alive and waiting, so that a call which should have been refused has something to act on.
  for (const credential of world.credentials) {
    const [closed, open] = [true, false].map((wrong) =>
      attempts.filter(({ route }) => isWrongCaller(credential, route) === wrong),
    );
    // A closed route gets one call, aimed where it is likeliest to get through: at something of the caller's own tenant.
    const tenant = credential.held?.owner ?? credential.owner;
    const nearest = closed.filter(({ target }) => !target || !owners.has(tenant) || target.owner === tenant);
    const refused = [...oneForEachRoute(nearest), ...open.filter((it) => mustRefuse(credential, it))];
    await sweep(world, credential, refused, REFUSALS_AT_ONCE);
    expect([401, 403], credential.name).toContain((await fabric.http('GET', '/metrics', credential)).status);
  }
  const admin = { name: 'admin', jwt: fabric.adminJwt };
  const asOwners = attempts.filter(({ name }) => OWNERS_WORD.includes(name));
  await sweep(world, { ...admin, invalid: true }, asOwners, REFUSALS_AT_ONCE);

  // Each then does what it may, except stopping things. Owners come first, while their requests are still open.
  const allowed = (credential: Credential) => attempts.filter((it) => !mustRefuse(credential, it));
  const stops = ({ route, target }: Attempt) => Boolean(route.brake && !route.personal && target);
  for (const credential of valid) {
    await sweep(
      world,
      credential,
      allowed(credential).filter((it) => !stops(it)),
    );
  }

  // Then each stops what it may, the narrowest first, and tries again with its token dead.
  const depthOf = ({ owner, held }: Credential) => (owner ? 0 : (held?.chain.length ?? 0));
  for (const credential of valid.sort((a, b) => depthOf(b) - depthOf(a))) {
    const own = allowed(credential);
    await sweep(world, credential, [...own.filter(stops), ...oneForEachRoute(own.filter((it) => !it.target))]);
  }

  // An admin's calls to the remaining routes show that the ones refused above were otherwise in order.
  const deletesLast = (a: Attempt, b: Attempt) =>
    Number(a.route.method === 'DELETE') - Number(b.route.method === 'DELETE');
  for (const attempt of attempts.sort(deletesLast)) {
    if (!succeeded.has(attempt.name) && (await send(fabric, admin, attempt)).status < 300) succeeded.add(attempt.name);
  }
  expect(Object.keys(ROUTES).filter((name) => !succeeded.has(name))).toEqual([]);
  // A mark that no answer ever holds could not give a leak away.
  expect(shownKinds).toEqual(new Set(world.things.map(({ kind }) => kind)));
}, 120_000);
