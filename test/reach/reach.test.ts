import { afterAll, beforeAll, expect, it } from 'vitest';
import { ROUTES } from '../../core/api/routes.js';
import { Dice } from '../chaos/dice.js';
import { serve } from '../client/serve.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { type Attempt, attemptsIn, send } from './calls.js';
import { buildWorld, type Credential, reaches, sessionThing, stateOf, tokenThing, type World } from './world.js';

const SEED = process.env.PHONE_TEST_SEED ?? '1';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric({ devices: 20, env: { PHONE_RATE_LIMIT_PER_SECOND: '100000' } });
});
afterAll(() => fabric.close());

const succeeded = new Set<string>();

/** A token names its parent and its root, which gives no access to them. */
const withoutAncestors = (key: string, value: unknown) => (['parent_id', 'root_id'].includes(key) ? undefined : value);

/** Makes the calls, and checks that nothing outside the credential's reach was shown, accepted or changed. */
async function sweep(world: World, credential: Credential, attempts: Attempt[]): Promise<void> {
  const { owner, held, invalid } = credential;
  const foreign = world.things.filter((thing) => !reaches(credential, thing));
  const before = await stateOf(fabric, foreign, held);
  const faults: string[] = [];
  for (const attempt of attempts) {
    const { name, route, target, input } = attempt;
    const { status, body } = await send(fabric, credential, attempt);
    const text = typeof body === 'string' ? body : JSON.stringify(body, withoutAncestors);
    const fault = (what: string) =>
      faults.push(`${name} ${JSON.stringify(input)} ${what}: ${status} ${text.slice(0, 200)}`);
    const mustRefuse = invalid || route.caller === 'admin' || (target && !reaches(credential, target));
    if (mustRefuse ? ![401, 403].includes(status) : status >= 500) fault('had the wrong status');
    for (const { kind, marks } of foreign)
      if (marks.some((mark) => text.includes(mark))) fault(`showed a foreign ${kind}`);
    if (status >= 300) continue;
    succeeded.add(name);
    if (name === 'me' && !owner && body.permissions.length > 0) fault("had its subject's permissions");
    if (name === 'mint' && !owner) fault('minted as an owner');
    if (name === 'mint' && owner) world.things.push(tokenThing(body.id, owner));
    if (name === 'attenuate' && held) world.things.push(tokenThing(body.id, held.owner, held.chain));
    if (name === 'start' && held) world.things.push(sessionThing(body.id, held));
  }
  expect(faults, credential.name).toEqual([]);
  expect(await stateOf(fabric, foreign, held), credential.name).toEqual(before);
  expect([401, 403], credential.name).toContain((await fabric.http('GET', '/metrics', credential)).status);
}

it(`lets no credential read or change anything outside its reach, by any route (seed ${SEED})`, async () => {
  const dice = new Dice(SEED);
  const { url: webhookUrl } = await serve((_, response) => response.end());
  const world = await buildWorld(fabric, dice, webhookUrl);
  const attempts = attemptsIn(world, webhookUrl);
  const oneForEachRoute = () => Object.keys(ROUTES).map((name) => dice.pick(attempts.filter((it) => it.name === name)));
  const stopsOwn = (credential: Credential, { route, target }: Attempt) =>
    Boolean(route.brake && target && reaches(credential, target));

  // While everything is alive, so that a stop which should have been refused has something to stop.
  for (const credential of world.credentials) {
    const chosen = credential.invalid ? oneForEachRoute() : attempts.filter((it) => !stopsOwn(credential, it));
    await sweep(world, credential, chosen);
  }

  // Then each stops what it may, the narrowest first, and tries again with its token dead.
  const depthOf = ({ owner, held }: Credential) => (owner ? 0 : (held?.chain.length ?? 0));
  for (const credential of world.credentials.filter((it) => !it.invalid).sort((a, b) => depthOf(b) - depthOf(a))) {
    const stops = attempts.filter((it) => stopsOwn(credential, it));
    await sweep(world, credential, [...stops, ...attempts.filter((it) => !it.target && it.route.caller !== 'admin')]);
  }

  // An admin reaches everything. Its calls show that the ones refused above were otherwise in order.
  const deletesLast = (a: Attempt, b: Attempt) =>
    Number(a.route.method === 'DELETE') - Number(b.route.method === 'DELETE');
  for (const attempt of attempts.filter(({ route }) => route.caller !== 'agent').sort(deletesLast)) {
    const { status } = await send(fabric, { name: 'admin', jwt: fabric.adminJwt }, attempt);
    if (status < 300) succeeded.add(attempt.name);
  }
  expect(Object.keys(ROUTES).filter((name) => !succeeded.has(name))).toEqual([]);
}, 120_000);
