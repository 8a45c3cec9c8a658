import { once } from 'node:events';
import { createServer } from 'node:http';
import { decodeJwt, exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { issueBoundJwt, issueJwt } from '../../api/identity.js';
import { startApi } from '../../api/server.js';
import { readSettings } from '../../core/settings.js';
import { Keyring } from '../../store/keyring.js';
import { admin, delegate, open, refusal } from '../support/agent.js';
import { runCli } from '../support/cli.js';
import { type Fabric, httpAt, startFabric } from '../support/fabric.js';

const keys = await generateKeyPair('ES256');
const jwk = { ...(await exportJWK(keys.publicKey)), kid: 'one' };
const edwards = await generateKeyPair('Ed25519');
const published = [jwk, { ...(await exportJWK(edwards.publicKey)), kid: 'one' }];
const provider = createServer((req, res) =>
  req.url === '/keys' ? res.end(JSON.stringify({ keys: published })) : res.writeHead(500).end(),
);
let fabric: Fabric;
let providerUrl: string;

beforeAll(async () => {
  await once(provider.listen(0, '127.0.0.1'), 'listening');
  providerUrl = `http://127.0.0.1:${(provider.address() as any).port}`;
  const env = {
    PHONE_JWKS_URL: `${providerUrl}/keys`,
    PHONE_JWT_ISSUER: 'https://id.example.com',
    PHONE_JWT_AUDIENCE: 'phones',
  };
  fabric = await startFabric({ devices: 1, env });
});
afterAll(async () => {
  await fabric.close();
  provider.close();
});

const now = () => Math.floor(Date.now() / 1000);
const claims = {
  iss: 'https://id.example.com',
  aud: 'phones',
  sub: 'admin',
  exp: now() + 3600,
};
const outside = (changes: object = {}, alg = 'ES256', key: any = keys.privateKey) =>
  new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg, kid: 'one' }).sign(key);
const me = (jwt?: string, api: Pick<Fabric, 'http'> = fabric) => api.http('GET', '/me', { jwt });

it("keeps an outside provider's subjects apart from built-in ones", async () => {
  const jwt = await outside();
  expect((await me(jwt)).body).toMatchObject({ id: 'ext:admin', permissions: [] });
  expect(refusal(await fabric.http('GET', '/admin/phone/pool', { jwt }))).toBe('403 permission_denied');
  expect(refusal(await admin(fabric, 'POST', '/principals/ext:admin/jwt'))).toBe('400 invalid_request');
  const body = { subject: 'ext:admin', permissions: ['phone.use'], caveats: { phone_allowed_apps: [] }, budget: 5 };
  const { token, jwt: bound } = (await fabric.http('POST', '/tokens', { jwt: fabric.adminJwt, body })).body;
  expect(bound).toBeUndefined();
  expect((await open(fabric, { jwt, token })).started.agent).toBe('ext:admin');
});

const keyring = (secret: string) => new Keyring(readSettings({ ...fabric.env, PHONE_FABRIC_SECRET: secret }));

it.each<[string, () => Promise<string> | string | undefined]>([
  ['none', () => undefined],
  ['garbage', () => 'a.b.c'],
  ['an unsigned one', () => new UnsecuredJWT({ ...claims, iss: 'phone-fabric', aud: 'phone-fabric' }).encode()],
  ['one signed with the public key as a secret', () => outside({}, 'HS256', Buffer.from(JSON.stringify(jwk)))],
  ['one signed with another key', async () => outside({}, 'ES256', (await generateKeyPair('ES256')).privateKey)],
  ['an outside one that claims to be built-in', () => outside({ iss: 'phone-fabric', aud: 'phone-fabric' })],
  ['another issuer', () => outside({ iss: 'https://other.example.com' })],
  ['another audience', () => outside({ aud: 'mail' })],
  ['an expired one', () => outside({ exp: 1 })],
  ['one that expired a moment ago', () => outside({ exp: now() - 1 })],
  ['one that never expires', () => outside({ exp: undefined })],
  ['a subject with a NUL', () => outside({ sub: 'a\0b' })],
  ["another fabric's", () => issueJwt(keyring('x'.repeat(32)), 'admin')],
  ['an expired built-in one', () => issueJwt(keyring(fabric.env.PHONE_FABRIC_SECRET), 'admin', -1)],
])('refuses %s', async (_, jwt) => {
  expect(refusal(await me(await jwt()))).toBe('401 unauthorized');
});

it("accepts a provider's Ed25519 signature, and a clock that runs a little ahead", async () => {
  const jwts = [
    outside({}, 'Ed25519', edwards.privateKey),
    outside({}, 'EdDSA', edwards.privateKey),
    outside({ nbf: now() + 2 }),
  ];
  for (const jwt of jwts) expect((await me(await jwt)).body.id).toBe('ext:admin');
});

it('logs which claim it refused', async () => {
  const lines: string[] = [];
  const log = pino({ level: 'warn' }, { write: (line) => lines.push(line) });
  const api = await startApi(readSettings({ ...fabric.env, PORT: '0' }), log);
  for (const [claim, value] of Object.entries({ iss: 'https://other.example.com', aud: 'mail', nbf: now() + 3600 })) {
    await me(await outside({ [claim]: value }), { http: httpAt(api.url) });
    expect(JSON.parse(lines.at(-1) as string).problem).toContain(`"${claim}" claim`);
  }
  await api.close();
});

it('refuses a suspended owner or agent under any name that it gave a token to', async () => {
  const root = await fabric.grant();
  const alias = await delegate(fabric, root, { subject: 'alias' });
  for (const id of [root.owner.id, root.subject]) {
    await admin(fabric, 'PUT', `/principals/${id}`, { permissions: [], suspended: true });
    expect(refusal(await fabric.http('GET', '/phone/sessions', alias))).toBe('403 permission_denied');
    await admin(fabric, 'PUT', `/principals/${id}`, { permissions: [], suspended: false });
    expect((await fabric.http('GET', '/phone/sessions', alias)).status).toBe(200);
  }
});

it('stops taking a JWT that it has seen once that expires', async () => {
  const { jwt } = (await admin(fabric, 'POST', '/principals/brief/jwt', { ttl_seconds: 3 })).body;
  expect((await me(jwt)).status).toBe(200);
  await expect.poll(async () => (await me(jwt)).body.message).toContain('expired');
});

it('keeps the brakes working while the provider is down, with a JWT from the local command', async () => {
  const api = await fabric.startApi({ PHONE_JWKS_URL: `${providerUrl}/broken` });
  expect(refusal(await me(await outside(), api))).toBe('503 unavailable');
  const { stdout } = await runCli(['admin-jwt', '--subject', 'on-call'], { env: fabric.env });
  expect((await api.http('POST', '/admin/phone/global-halt', { jwt: stdout.trim() })).status).toBe(200);
});

it('refuses a suspended admin', async () => {
  const { id, jwt } = await fabric.owner(undefined, ['platform.admin']);
  await admin(fabric, 'PUT', `/principals/${id}`, { permissions: ['platform.admin'], suspended: true });
  const body = { permissions: ['platform.admin'], suspended: false };
  expect(refusal(await fabric.http('PUT', `/admin/principals/${id}`, { jwt, body }))).toBe('403 permission_denied');
});

// Last, because the fabric's first secret is retired by it.
it('gives a token a JWT that lasts as long, and that can be issued again under a new secret', async () => {
  const agent = await fabric.grant({ expires_in_seconds: 30 * 86_400 });
  const { token } = (await fabric.http('GET', '/me', agent)).body;
  expect(((decodeJwt(agent.jwt).exp ?? 0) * 1000 - Date.parse(token.expires_at)) / 1000).toBeCloseTo(60, -1);
  const old = fabric.env.PHONE_FABRIC_SECRET;
  const lapsed = await issueBoundJwt(keyring(old), { ...token, expires_at: '2020-01-01T00:00:00Z' });
  expect(refusal(await fabric.http('GET', '/me', { ...agent, jwt: lapsed }))).toBe('403 token_expired');

  const secret = { PHONE_FABRIC_SECRET: 'n'.repeat(32) };
  const during = await fabric.startApi({ ...secret, PHONE_FABRIC_PREVIOUS_SECRETS: old });
  const { jwt } = (await during.http('POST', `/tokens/${agent.tokenId}/jwt`, agent)).body;
  const after = await fabric.startApi({ ...secret, PHONE_FABRIC_RETIRED_SECRETS: old });
  expect((await after.http('GET', '/me', agent)).status).toBe(401);
  expect((await after.http('GET', '/me', { ...agent, jwt })).status).toBe(200);
});
