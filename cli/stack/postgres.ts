import { spawn } from 'node:child_process';
import { chownSync, closeSync, mkdtempSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readIfPresent } from './files.js';
import { findPostgres, postgresAccount } from './find-postgres.js';
import type { Progress } from './install.js';
import { LOOPBACK } from './ports.js';
import { run } from './run.js';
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

const programOptions = () => ({
  ...postgresAccount(),
  cwd: '/',
  env: { PATH: process.env.PATH, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH, LC_ALL: 'C' },
});

/**
 * Under root a PostgreSQL program runs as a user who may not pass through the folders above its own. So `launch` gives
 * it the open folder as descriptor 3, and a path that leads there through /proc.
 */
function launchOn<Child>(folder: string, launch: (path: string, descriptor: number) => Child): Child {
  const descriptor = openSync(folder, 'r');
  try {
    return launch(postgresAccount() ? '/proc/self/fd/3' : folder, descriptor);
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
    await launchOn(draft, (folder, descriptor) =>
      run(join(programs, 'initdb'), args(folder), { ...programOptions(), extendEnv: false, descriptor, signal }),
    );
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
      return launchOn(cluster, (folder, descriptor) =>
        spawn(join(programs, 'postgres'), ['-D', folder, ...settings], {
          ...options,
          ...programOptions(),
          stdio: [...options.stdio, descriptor],
        }),
      );
    },
    readyLine: /ready to accept connections/,
    // The backends of a killed server take a moment to notice and leave.
    transientFailure: /pre-existing shared memory block/,
  });
  await server.start(progress.signal);
  return server;
}
