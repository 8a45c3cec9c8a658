import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ROUTES } from '../../core/api/routes.js';
import { open, refusal } from '../support/agent.js';
import { runCli } from '../support/cli.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { emptyDatabase } from '../support/servers.js';

let fabric: Fabric;
let agent: any;
let phone: any;
beforeAll(async () => {
  fabric = await startFabric({ devices: 1 });
  agent = await fabric.grant();
  phone = await open(fabric, agent);
});
afterAll(() => fabric.close());

const MINT = { subject: 'bot', permissions: ['phone.use'], caveats: { phone_allowed_apps: ['*'] }, budget: 5 };
const stored = () =>
  fabric.db.query(
    'SELECT (SELECT count(*) FROM audit) a, (SELECT count(*) FROM authority) b, (SELECT sum(budget_remaining) FROM balances) c',
  );

describe('a bad request names its cause and changes nothing', () => {
  const act = (body: unknown, headers?: any) => () => phone.act(body, headers);
  const mint = (changes: object) => () =>
    fabric.http('POST', '/tokens', { ...agent.owner, body: { ...MINT, ...changes } });
  const get = (path: string) => () => fabric.http('GET', path, agent);

  it.each<[string, () => Promise<any>, string, string]>([
    ['malformed JSON', act('{"type": "type", "text": "hunter2'), '400 invalid_request', 'body'],
    ['Latin-1', act(Buffer.from('{"type": "type", "text": "Grüße"}', 'latin1')), '400 invalid_request', 'UTF-8'],
    [
      'a point outside its frame',
      act({ type: 'tap', target: { x: 9, y: 1, of: [5, 5] } }),
      '400 invalid_request',
      'frame',
    ],
    ['a list for a body', act([]), '400 invalid_request', 'body'],
    ['null for a body', act('null'), '400 invalid_request', 'body'],
    [
      'a deeply nested body',
      act(`{"type":"tap","target":${'['.repeat(200_000)}${']'.repeat(200_000)}}`),
      '400 invalid_request',
      'target',
    ],
    ['an oversized body', act({ type: 'type', text: 'x'.repeat(2_000_000) }), '413 too_large', '1 MB'],
    ['a body that claims to be gzip', act('{}', { 'content-encoding': 'gzip' }), '400 invalid_request', 'body'],
    ['an unknown action', act({ type: 'dance' }), '400 invalid_request', 'type: must be one of launch'],
    ['an unknown field', act({ type: 'home', speed: 1 }), '400 invalid_request', 'speed: unknown field'],
    ['a typo in a selector', act({ type: 'tap', target: { txt: 'Save' } }), '400 invalid_request', 'target'],
    ['a NUL in text', act({ type: 'type', text: 'a\0b' }), '400 invalid_request', 'text'],
    ['half a surrogate pair', act('{"type":"tap","target":{"text":"\\ud800"}}'), '400 invalid_request', 'target'],
    ['a package with a space', act({ type: 'stop', package: 'a; reboot' }), '400 invalid_request', 'package'],
    ['two packages', act({ type: 'launch', package: 'a.b', target: 'a.c' }), '400 invalid_request', 'package'],
    ['a swipe with no path', act({ type: 'swipe' }), '400 invalid_request', 'direction'],
    ['a wait that is too long', act({ type: 'wait', text: 'x', timeout: 120_001 }), '400 invalid_request', 'timeout'],
    ['a wait for a point', act({ type: 'wait', target: { x: 1, y: 1 } }), '400 invalid_request', 'target'],
    [
      'an overlong idempotency key',
      act({ type: 'home' }, { 'idempotency-key': 'k'.repeat(256) }),
      '400 invalid_request',
      'Idempotency-Key',
    ],
    ['51 steps', () => phone.batch(Array(51).fill({ type: 'home' })), '400 invalid_request', 'steps'],
    ['one bad step', () => phone.batch([{ type: 'home' }, { type: 'tap' }]), '400 invalid_request', 'steps.1.target'],
    ['an unknown format', () => phone.observe('format=xml'), '400 invalid_request', 'format'],
    ['an unknown parameter', () => phone.observe('screenshots=true'), '400 invalid_request', 'screenshots'],
    [
      'a misspelt caveat',
      mint({ caveats: { phone_allowed_apps: ['*'], phone_max_action: 1 } }),
      '400 invalid_request',
      'caveats.phone_max_action',
    ],
    ['no allowlist', mint({ caveats: {} }), '400 invalid_request', 'caveats.phone_allowed_apps'],
    ['an unknown permission', mint({ permissions: ['phone.all'] }), '400 invalid_request', 'permissions.0'],
    ['a fractional budget', mint({ budget: 1.5 }), '400 invalid_request', 'budget'],
    ['a huge budget', mint({ budget: 1e30 }), '400 invalid_request', 'budget'],
    ['a subject with a NUL', mint({ subject: 'a\0' }), '400 invalid_request', 'subject'],
    ['a limit of 1,001', get('/tokens?limit=1001'), '400 invalid_request', 'limit'],
    ['an invented cursor', get('/tokens?cursor=%00'), '400 invalid_request', 'cursor'],
    ['a broken escape', get('/tokens/%E0%A4%A'), '400 invalid_request', 'path'],
    ['an odd id', get("/tokens/'%3B--%00"), '403 forbidden', 'Check the id'],
    ['an unknown route', get('/nothing'), '404 not_found', '/openapi.json'],
  ])('%s', async (_, send, expected, cause) => {
    const before = await stored();
    const answer = await send();
    expect(refusal(answer)).toBe(expected);
    expect(answer.body).toMatchObject({
      ok: false,
      message: expect.stringContaining(cause),
      requestId: answer.headers.get('x-request-id'),
    });
    expect(answer.body.message).not.toContain('hunter2');
    expect(await stored()).toEqual(before);
  });
});

it('answers no route with a 500, whatever its id, query or body', async () => {
  const body = { ...MINT, subject: 'admin' };
  const { token } = (await fabric.http('POST', '/tokens', { jwt: fabric.adminJwt, body })).body;
  const routes = Object.values(ROUTES).filter((route) => route.stream !== 'events');
  const odd = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('\0', '__proto__', 'x'.repeat(2000), '-1', '9'.repeat(30), phone.id.toUpperCase()),
  );
  const name = fc.constantFrom(
    'type',
    'subject',
    'permissions',
    'serial',
    'url',
    'cursor',
    'limit',
    'agent',
    'device',
    'token',
    'ttl_seconds',
  );
  const fields = fc.dictionary(name, fc.oneof(odd, fc.jsonValue()), { maxKeys: 2 });
  const property = fc.asyncProperty(fc.constantFrom(...routes), odd, fields, async ({ method, path }, id, input) => {
    const query =
      method === 'GET'
        ? `?${new URLSearchParams(Object.entries(input).map(([key, value]) => [key, JSON.stringify(value).replaceAll('"', '')]))}`
        : '';
    const options = { jwt: fabric.adminJwt, token, body: method === 'GET' ? undefined : input };
    const answer = await fabric.http(method, path.replace('{id}', encodeURIComponent(id)) + query, options);
    expect(answer.status, JSON.stringify(answer.body)).toBeLessThan(500);
  });
  await fc.assert(property, { seed: 1, numRuns: 600 });
});

describe('a role that is set up wrongly says why, and exits', () => {
  it.each<[string, () => Promise<object> | object, string]>([
    ['api', () => ({ PHONE_FABRIC_SECRET: undefined }), 'PHONE_FABRIC_SECRET: is required'],
    ['api', () => ({ PHONE_USE_MODE: 'enforced' }), 'PHONE_USE_MODE'],
    ['api', () => ({ PHONE_ACTION_COST: '-1' }), 'PHONE_ACTION_COST'],
    ['api', () => ({ PHONE_JWKS_URL: 'https://id.example.com/keys' }), 'PHONE_JWT_ISSUER'],
    ['api', () => ({ PORT: new URL(fabric.url).port }), 'already in use'],
    ['api', async () => ({ DATABASE_URL: await emptyDatabase() }), 'phone-fabric migrate'],
    ['api', () => ({ DATABASE_URL: `${fabric.env.DATABASE_URL}_missing` }), 'does not exist'],
    ['worker', () => ({ TEMPORAL_NAMESPACE: 'missing' }), 'missing'],
  ])('%s %#', async (role, env, cause) => {
    const { code, stderr } = await runCli([role], { env: { ...fabric.env, PORT: '0', ...(await env()) } });
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  });
});
