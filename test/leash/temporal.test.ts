import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { COUNTER, open, tap } from '../support/agent.js';
import { startFabric } from '../support/fabric.js';
import { temporalAddress } from '../support/servers.js';

const API_KEY = 'key-for-the-test';

function certificates(folder: string) {
  const path = (name: string) => join(folder, name);
  const make = (name: string, ...rest: string[]) => {
    const key = ['-newkey', 'rsa:2048', '-nodes', '-keyout', path(`${name}.key`)];
    execFileSync('openssl', ['req', '-x509', ...key, '-out', path(`${name}.pem`), '-subj', `/CN=${name}`, ...rest], {
      stdio: 'ignore',
    });
  };
  make('ca');
  const extensions = ['subjectAltName=DNS:localhost', 'basicConstraints=CA:FALSE'].flatMap((it) => ['-addext', it]);
  make('localhost', '-CA', path('ca.pem'), '-CAkey', path('ca.key'), ...extensions);
  return { ca: path('ca.pem'), cert: path('localhost.pem'), key: path('localhost.key') };
}

/** Stands in front of Temporal, and passes on only calls with a client certificate and the API key. */
async function gateway(files: Record<string, string>) {
  const tls = Object.fromEntries(Object.entries(files).map(([name, path]) => [name, readFileSync(path)]));
  const temporal = connect(`http://${temporalAddress()}`);
  const server = createSecureServer({ ...tls, requestCert: true }).on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers.authorization !== `Bearer ${API_KEY}`) {
      return stream.respond({ 'content-type': 'application/grpc', 'grpc-status': 16 }, { endStream: true });
    }
    let trailers = {};
    const upstream = temporal.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.destroy());
    upstream.on('trailers', (it) => (trailers = it));
    upstream.on('response', (answer) => {
      if (stream.destroyed) return;
      if ('grpc-status' in answer) return stream.respond(answer, { endStream: true });
      stream.respond(answer, { waitForTrailers: true });
      upstream.pipe(stream).on('wantTrailers', () => stream.sendTrailers(trailers));
    });
    stream.on('close', () => upstream.close(8)).pipe(upstream);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    temporal.destroy();
  });
  return `127.0.0.1:${(server.address() as any).port}`;
}

it('runs a session against a Temporal that demands mutual TLS and an API key', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'tls-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const files = certificates(folder);
  const env = {
    TEMPORAL_ADDRESS: await gateway(files),
    TEMPORAL_API_KEY: API_KEY,
    TEMPORAL_TLS_SERVER_NAME: 'localhost',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: files.ca,
    TEMPORAL_TLS_CLIENT_CERT_PATH: files.cert,
    TEMPORAL_TLS_CLIENT_KEY_PATH: files.key,
  };
  const fabric = await startFabric({ devices: 1, env });
  onTestFinished(() => fabric.close());
  const phone = await open(fabric, await fabric.grant(), { launch: COUNTER });
  expect((await phone.act({ ...tap('Increment'), observe: 'text' })).body.observation.tree).toContain('Count: 1');
  await expect(fabric.startWorker({ TEMPORAL_API_KEY: 'wrong' })).rejects.toThrow('Temporal');
  expect((await (await fabric.startApi({ TEMPORAL_API_KEY: 'wrong' })).http('GET', '/readyz')).status).toBe(503);
});

it('registers its search attributes in a namespace that lacks them', async () => {
  const fabric = await startFabric({ devices: 1 });
  onTestFinished(() => fabric.close());
  const { operatorService } = fabric.temporal.connection as any;
  const namespace = fabric.env.TEMPORAL_NAMESPACE;
  await operatorService.removeSearchAttributes({ namespace, searchAttributes: ['PhoneAgent', 'PhoneDevice'] });
  await open(fabric, await fabric.grant());
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  expect(Object.keys(customAttributes).sort()).toEqual(['PhoneAgent', 'PhoneDevice', 'PhoneOwner']);
});
