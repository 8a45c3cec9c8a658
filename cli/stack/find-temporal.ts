import { join } from 'node:path';
import which from 'which';
import { packagePath } from '../../store/package-path.js';
import { pathSetting } from './folders.js';
import { condaForge, obtain, type Progress, type Source } from './install.js';
import { run } from './run.js';

const PINNED_VERSION = '1.7.0';
// From this server version on, Updates are generally available.
const OLDEST_SERVER_MINOR = 26;
const WANTED = `a Temporal CLI with server 1.${OLDEST_SERVER_MINOR} or later`;

const DOWNLOADED = `temporal-v${PINNED_VERSION}`;

export const sdkDownload = (downloader = packagePath('dist/cli/stack/download-temporal.js')): Source => ({
  id: `sdk-temporal-${PINNED_VERSION}`,
  description: `Temporal CLI ${PINNED_VERSION} from Temporal's download service`,
  program: DOWNLOADED,
  install: (folder, signal) =>
    run(process.execPath, [downloader, folder, `v${PINNED_VERSION}`], { signal }).catch(async (error) => {
      // The SDK goes on to start the program, and gives up after a few seconds. A slow start does not spoil the download.
      if (signal?.aborted || !(await serves(join(folder, DOWNLOADED)))) throw error;
    }),
});

async function serves(program: string): Promise<boolean> {
  const version = await run(program, ['--version']).catch(() => '');
  return Number(/Server 1\.(\d+)/.exec(version)?.[1]) >= OLDEST_SERVER_MINOR;
}

export async function findTemporal(progress: Progress): Promise<string> {
  const setting = pathSetting('PHONE_TEMPORAL_BIN');
  if (setting) {
    if (await serves(setting)) return setting;
    throw new Error(`PHONE_TEMPORAL_BIN: ${setting} is not ${WANTED}.`);
  }
  const onPath = which.sync('temporal', { all: true, nothrow: true }) ?? [];
  const usual = ['/opt/homebrew/bin/temporal', '/usr/local/bin/temporal'];
  for (const program of new Set([...onPath, ...usual])) if (await serves(program)) return program;
  const sources = [condaForge('temporalio-cli', PINNED_VERSION, 'temporal'), sdkDownload()];
  return obtain(sources, `Install ${WANTED}, or set PHONE_TEMPORAL_BIN to its path.`, progress);
}
