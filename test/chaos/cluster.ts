import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { freePort, LOOPBACK } from '../../cli/stack/ports.js';
import { startServers } from '../../cli/stack/servers.js';
import { Teardown } from '../../core/teardown.js';
import { Database } from '../../store/database.js';
import { packagePath } from '../../store/package-path.js';
import { cliEnv } from '../support/cli.js';
import { httpAt, principalsAt } from '../support/fabric.js';
import { Link } from './link.js';
import { Role } from './role.js';

type Env = Record<string, string>;

/** A change to one file of the cluster's own copy of the package. `find` must occur exactly once. */
export interface Patch {
  file: string;
  find: string;
  replace: string;
}

export interface ClusterOptions {
  /** How many workers each host has. */
  hosts: Record<string, number>;
  phonesAHost: number;
  /** Default: 2. */
  apiCount?: 1 | 2;
  env?: Env;
  patches?: Patch[];
}

export function patchedText(folder: string, { file, find, replace }: Patch): string {
  const pieces = readFileSync(join(folder, file), 'utf8').split(find);
  if (pieces.length === 2) return pieces.join(replace);
  throw new Error(`A patch no longer applies: ${file} holds ${JSON.stringify(find)} ${pieces.length - 1} times`);
}

/** A copy, so that it can be patched, and a rebuild cannot change it between two restarts. Returns its CLI. */
function copyPackage(folder: string, patches: Patch[]): string {
  for (const part of ['package.json', 'dist', 'store/migrations']) {
    cpSync(packagePath(part), join(folder, part), { recursive: true });
  }
  symlinkSync(packagePath('node_modules'), join(folder, 'node_modules'));
  for (const patch of patches) writeFileSync(join(folder, patch.file), patchedText(folder, patch));
  return join(folder, 'dist/cli/main.js');
}

/** Two APIs and some workers as real processes, on a PostgreSQL and a Temporal of their own, all on loopback. */
export function startCluster({ hosts, phonesAHost, apiCount, env: overrides, patches = [] }: ClusterOptions) {
  return Teardown.unlessStarted(async (teardown) => {
    const folder = mkdtempSync(join(tmpdir(), 'phone-fabric-chaos-'));
    teardown.add(() => rmSync(folder, { recursive: true, maxRetries: 3 }));
    const cli = copyPackage(join(folder, 'package'), patches);
    const servers = await startServers({ dataDir: join(folder, 'data'), say: console.error });
    teardown.add(() => servers.close());

    const env = cliEnv({
      DATABASE_URL: servers.databaseUrl,
      PHONE_FABRIC_SECRET: randomBytes(32).toString('hex'),
      PHONE_FABRIC_ENABLED: 'true',
      PHONE_MOCK_DEVICES: String(phonesAHost),
      PHONE_MOCK_JOURNAL: 'true',
      PHONE_LOG_LEVEL: 'info',
      ...overrides,
    });
    const run = async (...args: string[]) =>
      (await promisify(execFile)(process.execPath, [cli, ...args], { env })).stdout.trim();
    await run('migrate');
    const adminJwt = await run('admin-jwt', '--ttl', '24h');

    const roles: Role[] = [];
    // SIGKILL goes out before the first await, so this also serves an exit that cannot wait.
    const retireAll = () => Promise.all(roles.map((role) => role.retire()));
    process.once('exit', retireAll);
    teardown.add(() => retireAll().finally(() => process.off('exit', retireAll)));

    async function addRole(name: string, command: 'api' | 'worker', extra: Env) {
      const databaseUrl = new URL(servers.databaseUrl);
      const links = {
        postgres: await Link.to(Number(databaseUrl.port)),
        temporal: await Link.to(Number(servers.temporalAddress.split(':')[1])),
      };
      databaseUrl.port = String(links.postgres.port);
      const routed = { DATABASE_URL: databaseUrl.href, TEMPORAL_ADDRESS: `${LOOPBACK}:${links.temporal.port}` };
      const role = new Role({ name, cli, command, links, env: { ...env, ...routed, ...extra } });
      roles.push(role);
      return role;
    }

    const workers: (Role & { host: string })[] = [];
    for (const [host, count] of Object.entries(hosts)) {
      for (let n = 1; n <= count; n++) {
        workers.push(Object.assign(await addRole(`worker-${host}-${n}`, 'worker', { PHONE_HOST: host }), { host }));
      }
    }
    const apis: (Role & { url: string; http: ReturnType<typeof httpAt> })[] = [];
    for (const name of ['api-1', 'api-2'].slice(0, apiCount)) {
      const port = await freePort();
      const url = `http://${LOOPBACK}:${port}`;
      const role = Object.assign(await addRole(name, 'api', { PORT: String(port) }), { url, http: httpAt(url) });
      apis.push(role);
    }
    await Promise.all(roles.map((role) => role.start()));

    const db = new Database(servers.databaseUrl, { connections: 4, queryTimeoutMs: 60_000 });
    teardown.add(() => db.close());
    const channelArgs = { 'grpc.initial_reconnect_backoff_ms': 200, 'grpc.max_reconnect_backoff_ms': 500 };
    const connection = Connection.lazy({ address: servers.temporalAddress, channelArgs, interceptors: [] });
    teardown.add(() => connection.close());

    return {
      servers,
      temporalFolder: join(folder, 'data/temporal'),
      roles,
      apis,
      workers,
      adminJwt,
      db,
      temporal: new Client({ connection }),
      ...principalsAt(apis[0].url, adminJwt),
      close: () => teardown.run(),
    };
  });
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
