import { spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { identify } from '../../cli/stack/process-identity.js';
import { type ServersOptions, startServers } from '../../cli/stack/servers.js';
import { occupyPort, scratchFolder } from './support.js';

async function start(options: ServersOptions) {
  const servers = await startServers(options);
  onTestFinished(servers.close);
  return servers;
}

async function query(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

async function withTemporal<Result>(address: string, work: (client: Client) => Promise<Result>) {
  const connection = await Connection.connect({ address });
  return work(new Client({ connection })).finally(() => connection.close());
}

function startBystander() {
  const child = spawn('sleep', ['600']);
  onTestFinished(() => void child.kill());
  return child.pid as number;
}

const recordOf = (dataDir: string, name: string) => join(dataDir, `${name}.process.json`);

test('the servers are private and durable, and keep their data and ports through a stop and a SIGKILL', async () => {
  const dataDir = join(scratchFolder(), 'data');
  const { databaseUrl, temporalAddress, postgres, temporal } = await start({ dataDir });
  const [settings] = await query(
    databaseUrl,
    `SELECT ${['fsync', 'synchronous_commit', 'full_page_writes', 'listen_addresses', 'max_connections'].map((it) => `current_setting('${it}') AS ${it}`)}`,
  );
  expect(settings).toEqual({
    fsync: 'on',
    synchronous_commit: 'on',
    full_page_writes: 'on',
    listen_addresses: '127.0.0.1',
    max_connections: '300',
  });
  await expect(query(databaseUrl.replace(/:\w+@/, ':wrong@'), 'SELECT 1')).rejects.toThrow(/password authentication/);
  await expect(startServers({ dataDir })).rejects.toThrow(`in use by process ${process.pid}`);

  for (const fault of ['stop', 'kill'] as const) {
    await query(databaseUrl, `CREATE TABLE before_${fault} AS SELECT 7 AS n`);
    await withTemporal(temporalAddress, ({ workflow }) =>
      workflow.start('any', { workflowId: fault, taskQueue: 'none', searchAttributes: { PhoneAgent: ['bot'] } }),
    );
    await Promise.all([postgres[fault](), temporal[fault]()]);
    await expect(query(databaseUrl, 'SELECT 1')).rejects.toThrow(/ECONNREFUSED/);
    await Promise.all([postgres.start(), temporal.start()]);
    expect(await query(databaseUrl, `SELECT n FROM before_${fault}`)).toEqual([{ n: 7 }]);
    const described = await withTemporal(temporalAddress, ({ workflow }) => workflow.getHandle(fault).describe());
    expect(described.status.name).toBe('RUNNING');
  }
});

test('a leftover server is stopped, a stranger with its old pid is not, and a busy port gives way', async () => {
  const dataDir = scratchFolder();
  const [leftover, stranger] = [startBystander(), startBystander()];
  writeFileSync(recordOf(dataDir, 'temporal'), JSON.stringify(identify(leftover)));
  writeFileSync(recordOf(dataDir, 'postgresql'), JSON.stringify({ pid: stranger, started: 'before a reboot' }));
  // What a first start leaves when it is killed half-way.
  mkdirSync(join(dataDir, 'temporal'));
  writeFileSync(join(dataDir, 'temporal/temporal.db'), '');
  writeFileSync(join(dataDir, 'temporal.creating'), '');
  const busy = await occupyPort();

  const servers = await start({ dataDir, ports: { postgres: busy } });
  expect(identify(leftover)).toBeUndefined();
  expect(identify(stranger)).toBeDefined();
  expect(new URL(servers.databaseUrl).port).not.toBe(String(busy));
  expect(await query(servers.databaseUrl, 'SELECT 1 AS n')).toEqual([{ n: 1 }]);
});

test('data of another PostgreSQL version is refused and left alone', async () => {
  const dataDir = scratchFolder();
  mkdirSync(join(dataDir, 'postgres'));
  writeFileSync(join(dataDir, 'postgres/PG_VERSION'), '99\n');
  await expect(startServers({ dataDir })).rejects.toThrow(/password, is missing/);
  writeFileSync(join(dataDir, 'fabric-servers.json'), '{"password": "p"}');
  await expect(startServers({ dataDir })).rejects.toThrow(/PostgreSQL 99, which made this data folder/);
  expect(readFileSync(join(dataDir, 'postgres/PG_VERSION'), 'utf8')).toBe('99\n');
});

test.each(['PHONE_POSTGRES_BIN_DIR', 'PHONE_TEMPORAL_BIN'])('a wrong %s is named', async (name) => {
  const dataDir = scratchFolder();
  vi.stubEnv(name, join(dataDir, 'nothing'));
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(startServers({ dataDir })).rejects.toThrow(new RegExp(`^${name}: `));
});
