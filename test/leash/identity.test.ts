import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { issueJwt } from '../../api/identity.js';
import { readSettings } from '../../core/settings.js';
import { Keyring } from '../../store/keyring.js';
import { admin, open, refusal } from '../support/agent.js';
import { runCli } from '../support/cli.js';
import { type Fabric, startFabric } from '../support/fabric.js';

const keys = await generateKeyPair('ES256');
const jwk = { ...(await exportJWK(keys.publicKey)), kid: 'one' };
const provider = createServer((req, res) =>
  req.url === '/keys' ? res.end(JSON.stringify({ keys: [jwk] })) : res.writeHead(500).end(),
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

const claims = {
  iss: 'https://id.example.com',
  aud: 'phones',
  sub: 'admin',
  exp: Math.floor(Date.now() / 1000) + 3600,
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
  const { token } = (await fabric.http('POST', '/tokens', { jwt: fabric.adminJwt, body })).body;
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
  ['one that never expires', () => outside({ exp: undefined })],
  ['a subject with a NUL', () => outside({ sub: 'a\0b' })],
  ["another fabric's", () => issueJwt(keyring('x'.repeat(32)), 'admin')],
  ['an expired built-in one', () => issueJwt(keyring(fabric.env.PHONE_FABRIC_SECRET), 'admin', -1)],
])('refuses %s', async (_, jwt) => {
  expect(refusal(await me(await jwt()))).toBe('401 unauthorized');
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
