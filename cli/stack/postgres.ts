import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { chownSync, closeSync, mkdtempSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readIfPresent } from './files.js';
import { findPostgres, postgresAccount } from './find-postgres.js';
import type { Progress } from './install.js';
import { LOOPBACK } from './ports.js';
import { outputOf } from './run.js';
import { ServerProcess } from './server-process.js';

const USER = 'phone_fabric';

// Durability stays at PostgreSQL's defaults: fsync, synchronous commit and full page writes.
const SETTINGS = {
  listen_addresses: LOOPBACK,
  unix_socket_directories: '',
  max_connections: 300,
};

export const postgresUrl = (port: number, password: string) =>
  `postgres://${USER}:${password}@${LOOPBACK}:${port}/postgres`;

function handOver(path: string): void {
  const account = postgresAccount();
  if (account) chownSync(path, account.uid, account.gid);
}

/**
 * Runs a PostgreSQL program on `folder`, whose path `args` receives. Under root the program runs as a user who may
 * not pass through the folders above, so it inherits the folder as descriptor 3 and reaches it through /proc.
 */
function spawnOn(
  folder: string,
  program: string,
  args: (folder: string) => string[],
  options: SpawnOptions & { stdio: ('ignore' | 'pipe' | number)[] },
): ChildProcess {
  const account = postgresAccount();
  const descriptor = openSync(folder, 'r');
  try {
    return spawn(program, args(account ? '/proc/self/fd/3' : folder), {
      ...options,
      ...account,
      stdio: [...options.stdio, descriptor],
      cwd: '/',
      env: { PATH: process.env.PATH, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH, LC_ALL: 'C' },
    });
  } finally {
    closeSync(descriptor);
  }
}

/** The cluster takes its name only once it is whole, so an interrupted first start leaves no broken one. */
async function createCluster(programs: string, cluster: string, password: string, signal?: AbortSignal) {
  const draft = mkdtempSync(`${cluster}.`);
  try {
    writeFileSync(join(draft, 'password'), password, { mode: 0o600 });
    handOver(join(draft, 'password'));
    handOver(draft);
    const args = (folder: string) => [
      `--pgdata=${folder}/cluster`,
      `--pwfile=${folder}/password`,
      `--username=${USER}`,
      '--auth=scram-sha-256',
      '--encoding=UTF8',
      '--locale=C',
    ];
    const initdb = spawnOn(draft, join(programs, 'initdb'), args, {
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    await outputOf(initdb, signal);
    renameSync(join(draft, 'cluster'), cluster);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

export async function startPostgres(
  { dataDir, port, password }: { dataDir: string; port: number; password: string },
  progress: Progress,
): Promise<ServerProcess> {
  const cluster = join(dataDir, 'postgres');
  const major = Number(readIfPresent(join(cluster, 'PG_VERSION'))) || undefined;
  const programs = await findPostgres(major, progress);
  if (!major) await createCluster(programs, cluster, password, progress.signal);
  const settings = Object.entries({ ...SETTINGS, port }).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  const server = new ServerProcess({
    name: 'PostgreSQL',
    dataDir,
    launch(options, lastPid) {
      // PostgreSQL would take a zombie, or a stranger who now has that pid, for a server that still runs.
      const lock = join(cluster, 'postmaster.pid');
      if (readIfPresent(lock)?.startsWith(`${lastPid}\n`)) rmSync(lock);
      return spawnOn(cluster, join(programs, 'postgres'), (folder) => ['-D', folder, ...settings], options);
    },
    readyLine: /ready to accept connections/,
    // The backends of a killed server take a moment to notice and leave.
    transientFailure: /pre-existing shared memory block/,
  });
  await server.start(progress.signal);
  return server;
}
