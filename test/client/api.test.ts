import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { finishTakeover, httpTransport, openOwnPhone, PhoneFabric, type Transport } from '../../client/index.js';
import { API_PREFIX, ROUTES } from '../../core/api/routes.js';
import { buildApk } from '../support/apk.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { beginAuthorization } from '../support/oauth.js';
import { serve } from './serve.js';

const COUNTER = 'com.example.counter';
const INCREMENT = { type: 'tap', target: { text: 'Increment' } } as const;

let fabric: Fabric;
let document: any;

beforeAll(async () => {
  fabric = await startFabric();
  document = (await fabric.http('GET', '/openapi.json')).body;
});
afterAll(() => fabric?.close());

async function collected<Item>(items: AsyncIterable<Item>, most = Number.POSITIVE_INFINITY) {
  const all: Item[] = [];
  for await (const item of items) if (all.push(item) >= most) break;
  return all;
}

/** A transport that holds every request and answer against the served OpenAPI document. */
function checkedTransport() {
  const ajv = addFormats(new Ajv2020({ strict: false })).addSchema(document, 'api');
  const mismatches: unknown[] = [];
  const succeeded = new Set<string>();
  const check = (label: string, described: any, value: unknown) => {
    const response = described?.$ref ? document.components.responses[described.$ref.split('/').at(-1)] : described;
    const $ref = `api${response?.content['application/json'].schema.$ref}`;
    if (!ajv.validate($ref, JSON.parse(JSON.stringify(value)))) mismatches.push([label, ajv.errors, value]);
  };
  const transport: Transport = async (call) => {
    const { method, path, stream } = ROUTES[call.route];
    const { requestBody, responses } = document.paths[API_PREFIX + path][method.toLowerCase()];
    const reply = await httpTransport(fabric.url)(call);
    if (reply.status < 300) succeeded.add(call.route);
    if (reply.status < 300 && requestBody && !stream) check(`${call.route} request`, requestBody, call.input);
    if (stream !== 'events') check(`${call.route} ${reply.status}`, responses[reply.status], reply.body);
    return reply;
  };
  return { transport, mismatches, succeeded, ajv };
}

/** An owner stores a secret, approves, answers, denies, takes over and reads a recording. */
async function playOwnersPart(owner: PhoneFabric) {
  await owner.putSecret('pin', { value: '4711', apps: [COUNTER] });
  expect((await owner.listSecrets()).secrets).toMatchObject([{ name: 'pin', field: 'password' }]);
  expect(await owner.removeSecret('pin')).toEqual({ secrets: [] });

  const caveats = { phone_allowed_apps: [COUNTER], phone_confirm: [{ app: COUNTER }], phone_record: 'text' as const };
  const minted = await owner.mint({ subject: 'bot', permissions: ['phone.use'], caveats, budget: 100 });
  const phone = await owner.as(minted).start({ launch: COUNTER });
  const held = async (action) =>
    (await phone.act({ ...action, wait_for_owner: 0 }).catch((it) => it)).details.request_id;
  await owner.approve((await owner.getRequest(await held(INCREMENT))).id);
  const { seq } = await phone.act(INCREMENT);
  expect((await owner.stepScreen(phone.id, { seq })).target).toBe('Increment');
  await owner.answer(await held({ type: 'ask', message: 'Again?' }), { text: 'No' });
  await owner.deny(await held(INCREMENT));
  const requests = await collected(owner.each('listRequests', { limit: 2 }));
  expect(requests.map(({ status }) => status)).toEqual(['denied', 'answered', 'used']);
  await owner.takeover(phone.id);
  expect(await finishTakeover(owner, phone.id)).toMatchObject({ status: 'active', taken_over_at: null });
  await phone.end();
}

test('/openapi.json is valid OpenAPI 3.1, and as strict about requests as the API', async () => {
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe('3.1');
  const { ajv } = checkedTransport();
  expect(ajv.validate('api#/components/schemas/ActRequest', { type: 'tap', target: 3 })).toBe(true);
  expect(ajv.validate('api#/components/schemas/ActRequest', { type: 'tap', target: 3, tagret: 4 })).toBe(false);
  expect(document.paths[`${API_PREFIX}/phone/sessions`].post.parameters[0].name).toBe('Idempotency-Key');
});

test('/openapi.json avoids what client generators trip on', () => {
  const { schemas } = document.components;
  expect(JSON.stringify(document)).not.toMatch(/"items":false|prefixItems|"anyOf":\[\{"type":"string","const"/);
  for (const { oneOf } of [schemas.ActRequest, schemas.BatchRequest.properties.steps.items])
    expect(oneOf.map(Object.keys)).toEqual(oneOf.map(() => ['$ref']));
  expect(document.paths[`${API_PREFIX}/phone/uploads`].post.requestBody.content).toEqual({
    'application/octet-stream': { schema: { type: 'string', format: 'binary' } },
  });
});

test('the client reaches every route, and each real answer matches the document', async () => {
  const { transport, mismatches, succeeded, ajv } = checkedTransport();
  const admin = new PhoneFabric({ transport, jwt: fabric.adminJwt });
  const permissions = ['phone.use', 'phone.persist', 'phone.install'] as const;
  await admin.putPrincipal('team/owner é', { permissions: [...permissions, 'authz.delegate'] });
  await admin.setWebhook('team/owner é', { url: (await serve((_, response) => response.end())).url });
  await admin.removeWebhook('team/owner é');
  const owner = new PhoneFabric({ transport, ...(await admin.issueJwt('team/owner é')) });
  const caveats = { phone_allowed_apps: [COUNTER, 'org.example.fresh'] };
  const { id, token } = await owner.mint({ subject: 'bot', permissions: [...permissions], caveats, budget: 100 });
  const agent = new PhoneFabric({ transport, token, ...(await owner.tokenJwt(id)) });
  await agent.attenuate({ subject: 'helper', budget: 5 });

  const phone = await agent.start({ launch: COUNTER, state: 'persistent', observe: 'json' });
  await phone.act({ ...INCREMENT, observe: 'json' });
  expect((await phone.batch([INCREMENT, INCREMENT], { observe: 'text' })).observation?.tree).toMatch(/Count: 3/);
  expect((await phone.observe({ screenshot: true, max_side: 200 })).screenshot?.height).toBe(200);
  await expect(phone.act({ type: 'launch', package: 'com.example.bank' })).rejects.toMatchObject({ status: 403 });
  await expect(phone.act({ type: 'tap', target: { text: 'Nowhere' } })).rejects.toMatchObject({ status: 404 });
  const upload = await agent.upload(Readable.from([buildApk('org.example.fresh', { paddingBytes: 300_000 })]));
  await phone.act({ type: 'install', upload: upload.id });
  expect((await phone.apps()).apps.map((app) => app.package).sort()).toEqual(caveats.phone_allowed_apps);

  const steps = await collected(owner.each('trace', phone.id, { limit: 3 }));
  expect(steps.length).toBeGreaterThan(9);
  expect(steps).toEqual(await collected(phone.trace()));
  expect(await collected(owner.each('listTokens', { limit: 1 }))).toHaveLength(2);
  await Promise.all([agent.me(), agent.mine(), owner.getToken(id), owner.listSessions(), owner.getSession(phone.id)]);
  await Promise.all([owner.lastScreen(phone.id), owner.keptDevices(), owner.authority(), admin.getPrincipal('bot')]);
  await Promise.all([admin.listPrincipals(), admin.pool(), admin.adminSessions(), admin.adminTrace(phone.id)]);
  await owner.catalog();
  expect(await agent.cancel(phone.id, { idempotency_key: 'unused' })).toEqual({ cancelled: false });
  await phone.end();

  const [started, ended] = await collected(owner.events({ lastEventId: '0' }), 2);
  expect([started.type, ended.type]).toEqual(['PhoneSessionStarted', 'PhoneSessionEnded']);
  expect(ajv.validate('api#/components/schemas/LifecycleEvent', ended)).toBe(true);
  expect(await collected(owner.events({ lastEventId: started.id }), 1)).toEqual([ended]);

  await expect.poll(async () => (await owner.keptDevices()).devices[0]?.status).toBe('free');
  await owner.giveUpDevice(phone.session.device_id);
  await admin.kill((await agent.start()).id);
  await owner.revoke(id);
  await admin.halt({ pause: true });
  await admin.resume();
  await admin.verifyAudit();
  // No worker serves this host, so nothing tries to reach the phone.
  const device = await admin.enrol({ serial: 'shelf-1', host: 'unserved', wipe_between_leases: true });
  await admin.reclean(device.id);
  await admin.unenrol(device.id);

  await playOwnersPart(owner);
  const request = await beginAuthorization(fabric.url);
  await owner.consentRequest({ request });
  await owner.consent({ request, grant: { subject: 'guest', permissions: ['phone.use'], caveats, budget: 1 } });

  expect(mismatches).toEqual([]);
  expect(Object.keys(ROUTES).filter((name) => !succeeded.has(name))).toEqual([]);
});

test('when every first answer is lost on the way back, one phone is leased and each tap happens once', async () => {
  const keysSeen = new Set();
  const lossy = await serve(async (request, response) => {
    const { host, connection, ...headers } = request.headers as Record<string, string>;
    const answer = await fetch(fabric.url + request.url, { method: 'POST', headers, body: await buffer(request) });
    if (keysSeen.size < keysSeen.add(headers['idempotency-key']).size) response.destroy();
    else response.writeHead(answer.status, { 'content-type': 'application/json' }).end(await answer.text());
  });
  const { jwt, token } = await fabric.grant();
  const phone = await new PhoneFabric({ url: lossy.url, jwt, token }).start({ launch: COUNTER });
  await phone.act(INCREMENT);
  expect((await phone.batch([INCREMENT], { observe: 'text' })).observation?.tree).toMatch(/Count: 2/);
  expect(keysSeen.size).toBe(3);
  expect((await new PhoneFabric({ url: fabric.url, jwt, token }).mine()).sessions).toHaveLength(1);
});

test('an owner opens their own phone, finds it as they left it, and leaves no live token', async () => {
  const owner = new PhoneFabric({ url: fabric.url, jwt: (await fabric.owner()).jwt });
  for (const count of [1, 2]) {
    const { id } = await openOwnPhone(owner);
    const steps = [{ type: 'launch', package: COUNTER } as const, INCREMENT];
    expect((await owner.batch(id, { steps, observe: 'text' })).observation?.tree).toContain(`Count: ${count}`);
    expect((await finishTakeover(owner, id)).status).toBe('ended');
  }
  await expect(openOwnPhone(owner, { device: 'no-such-phone' })).rejects.toMatchObject({ code: 'forbidden' });
  expect((await owner.listTokens()).tokens.map(({ status }) => status)).toEqual(['revoked', 'revoked', 'revoked']);
});
