import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { Agent } from 'node:https';
import { connect, createServer } from 'node:net';
import { auth, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client';
import { auth as olderAuth } from '@modelcontextprotocol/sdk/client/auth.js';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { fetchClientMetadata } from '../../api/oauth/metadata-document.js';
import { PhoneFabric } from '../../client/index.js';
import { serve } from '../client/serve.js';
import { launchChromium } from '../console/browser.js';
import { NOTES, tap } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { connected } from './support.js';

let fabric: Fabric;
beforeAll(async () => {
  fabric = await startFabric();
});
afterAll(() => fabric?.close());

const CALLBACK = 'https://client.example/callback?tenant=7';
const GRANT = { subject: 'helper', permissions: ['phone.use'], caveats: { phone_allowed_apps: [NOTES] }, budget: 50 };
const ownerClient = async () => new PhoneFabric({ url: fabric.url, jwt: (await fabric.owner()).jwt });

/** What a client keeps between the steps of the official flow. */
function providerFor(redirectUrl: string, metadata: object = {}) {
  const kept: Record<string, any> = {};
  const slot = (name: string) => [() => kept[name], (value: unknown) => void Object.assign(kept, { [name]: value })];
  const [[clientInformation, saveClientInformation], [tokens, saveTokens], [codeVerifier, saveCodeVerifier]] = [
    slot('client'),
    slot('tokens'),
    slot('verifier'),
  ];
  const [discoveryState, saveDiscoveryState] = slot('discovery');
  const provider: any = {
    ...{ clientInformation, saveClientInformation, tokens, saveTokens, codeVerifier, saveCodeVerifier },
    ...{ discoveryState, saveDiscoveryState },
    redirectUrl,
    clientMetadata: { client_name: '<b>Helper</b>', redirect_uris: [redirectUrl], ...metadata },
    state: () => 'a b&c',
    redirectToAuthorization: slot('authorizeUrl')[1],
    invalidateCredentials: () => delete kept.tokens,
  };
  return { kept, provider };
}

async function post(path: string, body: URLSearchParams | string) {
  const headers = typeof body === 'string' ? { 'content-type': 'application/json' } : undefined;
  const response = await fetch(fabric.url + path, { method: 'POST', headers, body });
  return { status: response.status, ...((await response.json()) as any) };
}

const register = (metadata: object = {}) =>
  post(
    '/oauth/register',
    JSON.stringify({ redirect_uris: [CALLBACK], token_endpoint_auth_method: 'none', ...metadata }),
  );

const requestIn = (response: Response) => response.headers.get('location')?.split('#/consent/')[1] as string;

async function authorize(client_id: string, overrides: object = {}) {
  const code_verifier = randomBytes(32).toString('base64url');
  const code_challenge = createHash('sha256').update(code_verifier).digest('base64url');
  const query = {
    response_type: 'code',
    client_id,
    redirect_uri: CALLBACK,
    code_challenge,
    code_challenge_method: 'S256',
  };
  const url = `${fabric.url}/oauth/authorize?${new URLSearchParams({ ...query, ...overrides })}`;
  const response = await fetch(url, { redirect: 'manual' });
  return { response, code_verifier, request: requestIn(response) };
}

async function consented(metadata?: object) {
  const [{ client_id, client_secret }, owner] = await Promise.all([register(metadata), ownerClient()]);
  const { request, code_verifier } = await authorize(client_id);
  const { token_id, redirect_to } = await owner.consent({ request, grant: GRANT as any });
  const code = new URL(redirect_to).searchParams.get('code') as string;
  const token = (fields: object) => post('/oauth/token', new URLSearchParams({ client_id, ...fields }));
  return {
    ...{ owner, token_id, client_secret },
    exchange: (overrides = {}) =>
      token({ grant_type: 'authorization_code', code, code_verifier, redirect_uri: CALLBACK, ...overrides }),
    refresh: (refresh_token: string) => token({ grant_type: 'refresh_token', refresh_token }),
  };
}

async function statusAtMcp(jwt: string) {
  const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  const body = { jsonrpc: '2.0', id: 1, method: 'initialize', params };
  const headers = { accept: 'application/json, text/event-stream' };
  return (await fabric.http('POST', '/mcp', { jwt, headers, body })).status;
}

test('an owner who is no admin goes from the URL to an agent that has written a note, and then revokes it', async () => {
  const person = await fabric.owner(undefined, ['phone.use', 'authz.delegate']);
  const owner = new PhoneFabric({ url: fabric.url, jwt: person.jwt });
  const callback = await serve((_request, response) => response.end('Connected'));
  const { kept, provider } = providerFor(`${callback.url}/done`, { token_endpoint_auth_method: 'none' });
  const transport = () => new StreamableHTTPClientTransport(new URL('/mcp', fabric.url), { authProvider: provider });
  const first = transport();
  await expect(connected(first)).rejects.toThrow();

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 390, height: 740 } });
  await page.goto(String(kept.authorizeUrl));
  await page.getByLabel('Your JWT').fill(person.jwt);
  await page.getByRole('button', { name: 'Sign in' }).click();
  const warning = await page.getByText('The access goes to').innerText();
  expect(warning).toContain(`on this computer, at ${new URL(callback.url).host}. It calls itself “<b>Helper</b>”`);
  for (const [label, value] of Object.entries({ Agent: 'helper', Apps: NOTES, Budget: '50' }))
    await page.locator('form').getByLabel(label, { exact: true }).fill(value);
  if (process.env.PHONE_TEST_PICTURES)
    await page.screenshot({ path: `${process.env.PHONE_TEST_PICTURES}/consent.png` });
  await page.getByRole('button', { name: 'Allow', exact: true }).click();
  await page.waitForURL(`${callback.url}/**`);
  const answer = new URL(page.url()).searchParams;
  expect([answer.get('state'), answer.get('iss')]).toEqual(['a b&c', fabric.url]);
  await first.finishAuth(answer);

  const { call, act } = await connected(transport());
  const steps = [
    { type: 'launch', package: NOTES },
    tap('New note'),
    { type: 'type', target: 'Title', text: 'By OAuth' },
  ];
  await call('phone_batch', { steps });
  kept.tokens = { ...kept.tokens, access_token: 'pfaccess_stale' };
  expect((await act(tap('Save'))).text, 'after a refresh').toMatch(/^App [\s\S]*By OAuth/);
  expect((await act({ type: 'launch', package: 'com.example.bank' })).error.error).toBe('app_not_allowed');

  const [token] = (await owner.listTokens()).tokens;
  expect(token).toMatchObject({ subject: 'helper', issuer: person.id, budget: 50 });
  expect(await owner.revoke(token.id)).toEqual({ tokens_revoked: 1, sessions_ended: 1 });
  await expect(call('phone_look')).rejects.toThrow(UnauthorizedError);
});

test.each([
  ['first', olderAuth],
  ['second', auth],
])("the %s SDK's flow works for a client with a secret, and a URL with a query", async (_, run: any) => {
  const { kept, provider } = providerFor(CALLBACK);
  const serverUrl = `${fabric.url}/mcp?device=mock`;
  expect(await run(provider, { serverUrl })).toBe('REDIRECT');
  const request = requestIn(await fetch(kept.authorizeUrl, { redirect: 'manual' }));
  const answer = new URL((await (await ownerClient()).consent({ request, grant: GRANT as any })).redirect_to)
    .searchParams;
  expect(answer.get('tenant')).toBe('7');
  expect(await run(provider, { serverUrl, authorizationCode: answer.get('code'), iss: answer.get('iss') })).toBe(
    'AUTHORIZED',
  );
  expect(await statusAtMcp(kept.tokens.access_token)).toBe(200);
});

describe('a request to authorize', () => {
  test.each([
    { redirect_uri: 'https://client.example/callback' },
    { redirect_uri: 'https://client.example:8443/callback?tenant=7' },
    { redirect_uri: 'https://other.example/callback?tenant=7' },
    { client_id: 'made.up' },
    { code_challenge: '' },
    { code_challenge_method: 'plain' },
    { response_type: 'token' },
    { resource: 'https://other.example/mcp' },
  ])('with %j is refused, and redirects nowhere', async (wrong) => {
    const { response } = await authorize((await register()).client_id, wrong);
    expect([response.status, response.headers.get('location')]).toEqual([400, null]);
    expect(await response.text()).toContain(`${Object.keys(wrong)[0]}: `);
  });

  test('may name any port on loopback, and cannot be altered, or granted by an agent', async () => {
    const { client_id } = await register({ redirect_uris: ['http://localhost/back'] });
    const { request } = await authorize(client_id, { redirect_uri: 'http://localhost:4711/back', state: 's' });
    const owner = await ownerClient();
    expect((await owner.consentRequest({ request })).deny_url).toMatch(
      /^http:\/\/localhost:4711\/back\?error=access_denied&state=s&iss=/,
    );
    const [content, signature] = request.split('.');
    const altered = Buffer.from(Buffer.from(content, 'base64url').toString().replace('4711', '4712')).toString(
      'base64url',
    );
    await expect(owner.consentRequest({ request: `${altered}.${signature}` })).rejects.toMatchObject({ status: 400 });
    const byAgent = await fabric.http('POST', '/oauth/consent', {
      ...(await fabric.grant()),
      body: { request, grant: GRANT },
    });
    expect(byAgent.status).toBe(403);
  });

  test("never makes the API connect to a private address for a client's metadata", async () => {
    const onConnection = vi.fn((socket) => socket.destroy());
    const listener = createServer(onConnection);
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void listener.close());
    const owner = await ownerClient();
    for (const host of ['127.0.0.1', 'localhost']) {
      const { request } = await authorize(`https://${host}:${(listener.address() as any).port}/client.json`);
      await expect(owner.consentRequest({ request })).rejects.toThrow(/must be a public address/);
    }
    expect(onConnection).not.toHaveBeenCalled();
  });
});

test("a client's metadata must name its own address, be small, and come without a redirect", async () => {
  const documentAt = (path: string, more = {}) =>
    JSON.stringify({ client_id: `https://client.example${path}`, redirect_uris: [CALLBACK], ...more });
  const host = await serve(({ url = '' }, response) => {
    if (url === '/moved') response.writeHead(302, { location: '/good' });
    response.end(documentAt(url === '/other' ? '/good' : url, url === '/large' && { padding: 'x'.repeat(20_000) }));
  });
  // Stands in for the internet and TLS: every connection goes to the server above.
  const agent = Object.assign(new Agent(), {
    createConnection: () => connect(Number(new URL(host.url).port), '127.0.0.1'),
  });
  const read = (path: string) => fetchClientMetadata(`https://client.example${path}`, agent);
  const { client_id }: any = await read('/good');
  for (const path of ['/other', '/moved', '/large']) await expect(read(path), path).rejects.toThrow(/^client_id: /);

  // The API runs in this process, so it finds that document in its cache.
  const owner = await ownerClient();
  const stray = await authorize(client_id, { redirect_uri: 'https://other.example/' });
  await expect(owner.consent({ request: stray.request, grant: GRANT as any })).rejects.toThrow(/^redirect_uri: /);
  const { request, code_verifier } = await authorize(client_id);
  expect((await owner.consentRequest({ request })).client_host).toBe('client.example');
  const code = new URL((await owner.consent({ request, grant: GRANT as any })).redirect_to).searchParams.get('code');
  const form = { grant_type: 'authorization_code', client_id, code, code_verifier, redirect_uri: CALLBACK };
  expect(await statusAtMcp((await post('/oauth/token', new URLSearchParams(form))).access_token)).toBe(200);
});

describe('the token endpoint', () => {
  test('refuses a code with the wrong verifier, redirect, client or resource, and revokes one that is used twice', async () => {
    const { owner, token_id, exchange } = await consented();
    const wrong = [
      { code_verifier: 'x'.repeat(43) },
      { code_verifier: '' },
      { redirect_uri: 'https://other.example/' },
      { client_id: (await register()).client_id },
      { resource: 'https://other.example/mcp' },
    ];
    for (const fields of wrong) expect((await exchange(fields)).status, JSON.stringify(fields)).toBe(400);
    const { access_token, refresh_token } = await exchange();
    expect([await statusAtMcp(access_token), await statusAtMcp(refresh_token)]).toEqual([200, 401]);
    expect((await fabric.http('GET', '/me', { jwt: access_token })).status).toBe(401);
    expect((await exchange()).error).toBe('invalid_grant');
    expect([await statusAtMcp(access_token), (await owner.getToken(token_id)).status]).toEqual([401, 'revoked']);
  });

  test('asks a client for the secret that it was given', async () => {
    const { exchange, client_secret } = await consented({ token_endpoint_auth_method: 'client_secret_post' });
    const other = await register({ token_endpoint_auth_method: 'client_secret_post' });
    for (const fields of [{}, { client_secret: other.client_secret }])
      expect((await exchange(fields)).error).toBe('invalid_client');
    expect((await exchange({ client_secret })).token_type).toBe('Bearer');
  });

  test('rotates refresh tokens, bears with parallel refreshes, and revokes the grant when an old one returns', async () => {
    const { exchange, refresh } = await consented();
    const first = await exchange();
    const [second, twin] = await Promise.all([refresh(first.refresh_token), refresh(first.refresh_token)]);
    expect([second.status, twin.status]).toEqual([200, 200]);
    const third = await refresh(twin.refresh_token);
    expect(await statusAtMcp(third.access_token)).toBe(200);
    expect((await refresh(first.refresh_token)).error).toBe('invalid_grant');
    expect([await statusAtMcp(third.access_token), (await refresh(third.refresh_token)).error]).toEqual([
      401,
      'invalid_grant',
    ]);
  });

  test('a code lasts five minutes, and an access token an hour', async () => {
    const [used, unused] = [await consented(), await consented()];
    const { access_token } = await used.exchange();
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 301_000 });
    onTestFinished(() => void vi.useRealTimers());
    expect([(await unused.exchange()).error, await statusAtMcp(access_token)]).toEqual(['invalid_grant', 200]);
    vi.setSystemTime(Date.now() + 3_600_000);
    expect(await statusAtMcp(access_token)).toBe(401);
  });
});

test('registration refuses unsafe redirects, large bodies and floods', async () => {
  for (const uri of [
    'javascript:alert(1)',
    'http://client.example/',
    'https://client.example/#x',
    'http://localhost@client.example/',
  ])
    expect((await register({ redirect_uris: [uri] })).error, uri).toBe('invalid_redirect_uri');
  expect((await post('/oauth/register', '{')).error).toBe('invalid_client_metadata');
  expect((await register({ padding: 'x'.repeat(20_000) })).status).toBe(413);
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const flood = await Promise.all(Array.from({ length: 110 }, () => register()));
  expect(flood.map((it) => it.status)).toContain(429);
});
