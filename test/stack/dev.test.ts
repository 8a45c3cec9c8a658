import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findDevFabric } from '../../cli/stack/discovery.js';
import { isRunning, type ProcessIdentity } from '../../cli/stack/process-identity.js';
import { runCli, spawnCli } from '../support/cli.js';
import { eventually } from '../support/eventually.js';
import { httpAt, principalsAt } from '../support/fabric.js';
import { occupyPort, scratchFolder } from './support.js';

const START_TIMEOUT_MS = 90_000;
vi.setConfig({ testTimeout: 2 * START_TIMEOUT_MS });

/** A data folder for `dev`, and a default one that no other test's commands see. */
function folders() {
  const scratch = scratchFolder();
  const home = join(scratch, 'default');
  vi.stubEnv('PHONE_FABRIC_DATA_DIR', home);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { home, dataDir: join(scratch, 'data') };
}

function launch(dataDir: string, args: string[], env?: Record<string, string>) {
  const child = spawnCli(['dev', '--data-dir', dataDir, '--port', '0', ...args], env);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].on('data', (chunk) => {
      output[name] += chunk;
    });
  }
  const closed = once(child, 'close');
  async function end(signal: NodeJS.Signals) {
    child.kill(signal);
    return (await closed)[0];
  }
  onTestFinished(async () => void (await end('SIGTERM')));
  async function printed() {
    const ready = eventually(() => expect(output.stdout, output.stderr).toMatch(/\n$/), START_TIMEOUT_MS);
    await Promise.race([ready, closed.then(() => expect.fail(`dev exited: ${output.stderr}`))]);
    return output.stdout;
  }
  return { output, end, printed };
}

async function startDev(dataDir: string, args: string[] = [], env?: Record<string, string>) {
  const dev = launch(dataDir, ['--json', ...args], env);
  const ready = JSON.parse(await dev.printed());
  return { ...dev, ready, http: httpAt(ready.url) };
}

const serversOf = (dataDir: string): ProcessIdentity[] =>
  ['postgresql', 'temporal'].map((name) => JSON.parse(readFileSync(join(dataDir, `${name}.process.json`), 'utf8')));

test('dev announces itself, guards its folder, and keeps a session through a SIGKILL', async () => {
  const { home, dataDir } = folders();
  const elsewhere = { DATABASE_URL: 'postgres://127.0.0.1:1/other', TEMPORAL_NAMESPACE: 'other', TEMPORAL_TLS: 'true' };
  const first = await startDev(dataDir, ['--devices', '2'], { ...elsewhere, PHONE_START_COST: '7' });
  const { url, admin_jwt, env } = first.ready;
  expect(first.ready).toEqual({
    url: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/),
    console_url: `${url}/console#jwt=${admin_jwt}`,
    admin_jwt: env.PHONE_FABRIC_JWT,
    temporal_address: env.TEMPORAL_ADDRESS,
    temporal_ui_url: env.PHONE_TEMPORAL_UI_URL,
    database_url: env.DATABASE_URL,
    env: expect.objectContaining({ PHONE_FABRIC_URL: url, PHONE_START_COST: '7', TEMPORAL_NAMESPACE: 'default' }),
  });
  expect(env).not.toHaveProperty('PORT');
  expect((await fetch(first.ready.temporal_ui_url)).status).toBe(200);
  expect(await findDevFabric()).toEqual({ env });

  const secretFiles = [
    ...['fabric-credentials.json', 'fabric-servers.json'].map((name) => join(dataDir, name)),
    ...readdirSync(join(home, 'running')).map((name) => join(home, 'running', name)),
  ];
  expect([dataDir, ...secretFiles].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600, 0o600, 0o600]);

  const rival = await runCli(['dev', '--data-dir', dataDir, '--port', '0']);
  expect(rival).toMatchObject({ code: 1, stderr: expect.stringContaining('is in use by process') });

  const { jwt, token } = await principalsAt(url, admin_jwt).grant();
  const session = await first.http('POST', '/phone/sessions', { jwt, token, body: {} });
  expect(session.body.budget_remaining).toBe(993);

  // A stopped server cannot follow `dev` out by itself, so the next start has to deal with it.
  const [postgres, temporal] = serversOf(dataDir);
  process.kill(temporal.pid, 'SIGSTOP');
  await first.end('SIGKILL');
  expect(await findDevFabric()).toBeNull();
  await expect.poll(() => isRunning(postgres)).toBe(false);

  const second = await startDev(dataDir, ['--devices', '2']);
  expect(isRunning(temporal)).toBe(false);
  const { database_url, temporal_address } = first.ready;
  expect(second.ready).toMatchObject({ admin_jwt, database_url, temporal_address });
  const observe = () => second.http('GET', `/phone/sessions/${session.body.id}/observe`, { jwt, token });
  await eventually(async () => expect((await observe()).status).toBe(200));

  const [crashing] = serversOf(dataDir);
  process.kill(crashing.pid, 'SIGKILL');
  await expect.poll(() => second.output.stderr).toContain('PostgreSQL stopped unexpectedly');
  await eventually(async () => expect((await observe()).status).toBe(200));

  expect(await second.end('SIGINT')).toBe(0);
  expect(second.output.stdout).toBe(`${JSON.stringify(second.ready)}\n`);
  expect(serversOf(dataDir).filter(isRunning)).toEqual([]);
  expect(await findDevFabric()).toBeNull();
});

test('after an interrupted first start, dev starts, and the request that it prints leases a phone', async () => {
  const { dataDir } = folders();
  const interrupted = launch(dataDir, []);
  const record = join(dataDir, 'temporal.process.json');
  await vi.waitUntil(() => existsSync(record), { timeout: START_TIMEOUT_MS, interval: 5 });
  expect(await interrupted.end('SIGTERM')).toBe(0);
  expect(isRunning(JSON.parse(readFileSync(record, 'utf8')))).toBe(false);

  const [request] = /curl [\s\S]*?-d '.*'/.exec(await launch(dataDir, []).printed()) ?? [''];
  const { stdout } = await promisify(execFile)('sh', ['-c', request], { env: { PATH: process.env.PATH } });
  expect(JSON.parse(stdout)).toMatchObject({ status: 'active', package: 'com.example.notes' });
});

test('dev exits, and stops its servers, when the worker cannot start', async () => {
  const { dataDir } = folders();
  const env = { PHONE_MOCK_SCREENS: join(dataDir, 'no-such-folder') };
  const result = await runCli(['dev', '--data-dir', dataDir, '--port', '0'], { env });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('PHONE_MOCK_SCREENS') });
  expect(serversOf(dataDir).filter(isRunning)).toEqual([]);
});

test('without a worker the phones are registered, and an admin JWT near its expiry is renewed', async () => {
  const { dataDir } = folders();
  const first = await startDev(dataDir, ['--no-worker', '--devices', '3']);
  const pool = await first.http('GET', '/admin/phone/pool', { jwt: first.ready.admin_jwt });
  expect(pool.body.devices.map((it: any) => it.id)).toEqual(['mock-1', 'mock-2', 'mock-3']);
  await first.end('SIGTERM');

  const path = join(dataDir, 'fabric-credentials.json');
  writeFileSync(path, readFileSync(path, 'utf8').replace(/"renewAtMs": \d+/, '"renewAtMs": 1'));
  const second = await startDev(dataDir, ['--no-worker']);
  expect(second.ready.admin_jwt).not.toBe(first.ready.admin_jwt);
  expect(second.ready.env.PHONE_FABRIC_SECRET).toBe(first.ready.env.PHONE_FABRIC_SECRET);
});

test('a busy port or a wrong setting is named before anything is created', async () => {
  const { dataDir } = folders();
  const port = String(await occupyPort());
  const cases: [string[], Record<string, string>, string][] = [
    [['--port', port], {}, `Port ${port} on 127.0.0.1 is already in use`],
    [['--port', '0'], { PHONE_USE_MODE: 'enforced' }, 'PHONE_USE_MODE'],
    [['--port', '0'], { PHONE_FABRIC_SECRET: 'short' }, 'PHONE_FABRIC_SECRET'],
    [['--port', '70000'], {}, '--port'],
    [['--devices', 'many'], {}, '--devices'],
  ];
  for (const [args, env, cause] of cases) {
    const result = await runCli(['dev', '--data-dir', dataDir, ...args], { env });
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(cause) });
  }
  expect(existsSync(dataDir)).toBe(false);
});
