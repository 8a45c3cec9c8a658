import { spawn } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SEARCH_ATTRIBUTES } from '../../workflows/messages.js';
import { makePrivateFolder } from './files.js';
import { findTemporal } from './find-temporal.js';
import type { Progress } from './install.js';
import { LOOPBACK } from './ports.js';
import { ServerProcess } from './server-process.js';

const PRAGMAS = { journal_mode: 'WAL', synchronous: 'FULL' };

const DYNAMIC_CONFIG = {
  'system.enableActivityEagerExecution': true,
  'history.transferProcessorMaxPollRPS': 1000,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  // By default a short timer can slip by a second.
  'history.timerProcessorMaxTimeShift': '250ms',
  // Otherwise the server reports its version to Temporal, Inc.
  'frontend.enableServerVersionCheck': false,
};

const repeated = (flag: string, pairs: [string, string][]) => pairs.map(([key, value]) => `--${flag}=${key}=${value}`);

export async function startTemporal(
  { dataDir, port, uiPort }: { dataDir: string; port: number; uiPort?: number },
  progress: Progress,
): Promise<ServerProcess> {
  const program = await findTemporal(progress);
  const home = join(dataDir, 'temporal');
  const creating = join(dataDir, 'temporal.creating');
  const args = [
    'server',
    'start-dev',
    `--ip=${LOOPBACK}`,
    `--port=${port}`,
    uiPort ? `--ui-port=${uiPort}` : '--headless',
    // Relative, because the server puts it into a URI unescaped.
    '--db-filename=temporal.db',
    ...repeated('sqlite-pragma', Object.entries(PRAGMAS)),
    ...repeated(
      'dynamic-config-value',
      Object.entries(DYNAMIC_CONFIG).map(([key, value]) => [key, JSON.stringify(value)]),
    ),
    ...repeated(
      'search-attribute',
      Object.values(SEARCH_ATTRIBUTES).map(({ name }) => [name, 'Keyword']),
    ),
  ];
  const server = new ServerProcess({
    name: 'Temporal',
    dataDir,
    launch(options) {
      // The server writes its schema only into a new file, so one from an interrupted first start is of no use.
      if (existsSync(creating)) rmSync(home, { recursive: true, force: true });
      if (!existsSync(home)) writeFileSync(creating, '');
      makePrivateFolder(home);
      return spawn(program, args, { ...options, cwd: home, env: { HOME: home } });
    },
    readyLine: /Metrics: /,
  });
  await server.start(progress.signal);
  rmSync(creating, { force: true });
  return server;
}
