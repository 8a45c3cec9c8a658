import { chmodSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import which from 'which';
import { messageOf } from '../../core/errors.js';
import { cacheDir } from './folders.js';
import { run } from './run.js';

export interface Progress {
  /** Told of anything slow, such as a download. */
  say?: (message: string) => void;
  signal?: AbortSignal;
}

/** One way to fetch a program. */
export interface Source {
  /** Its folder in the cache; holds the version. */
  id: string;
  description: string;
  /** Where the program lies inside the folder. */
  program: string;
  /** Undefined when this machine lacks the tool that fetches it. */
  install?: (folder: string, signal?: AbortSignal) => Promise<unknown>;
}

export function condaForge(name: string, version: string, program: string): Source {
  const conda = ['micromamba', 'mamba', 'conda'].map((it) => which.sync(it, { nothrow: true })).find(Boolean);
  const args = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge', `${name}==${version}`];
  return {
    id: `conda-${name}-${version}`,
    description: `${name} ${version} from conda-forge`,
    program: join('env/bin', program),
    install: conda ? (folder, signal) => run(conda, [...args, '--prefix', join(folder, 'env')], { signal }) : undefined,
  };
}

const cached = (source: Source) => join(cacheDir(), source.id, source.program);

/** Installs into a folder of its own, and only then links it: an unfinished install is never used. */
async function installInCache(source: Source, signal?: AbortSignal): Promise<void> {
  const link = join(cacheDir(), source.id);
  if (mkdirSync(cacheDir(), { recursive: true })) chmodSync(cacheDir(), 0o755);
  const folder = mkdtempSync(`${link}.`);
  try {
    chmodSync(folder, 0o755);
    await source.install?.(folder, signal);
    if (!existsSync(join(folder, source.program))) throw new Error(`It holds no ${source.program}.`);
    if (!existsSync(cached(source))) rmSync(link, { force: true });
    symlinkSync(basename(folder), link);
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    if (!existsSync(cached(source))) throw error;
  }
}

/** The program from the cache, or else from the first source that works. */
export async function obtain(sources: Source[], advice: string, { say, signal }: Progress): Promise<string> {
  const present = sources.map(cached).find(existsSync);
  if (present) return present;
  const failures: string[] = [];
  for (const source of sources.filter((it) => it.install)) {
    say?.(`Fetching ${source.description} into ${cacheDir()} (first run only)`);
    try {
      await installInCache(source, signal);
      return cached(source);
    } catch (error) {
      signal?.throwIfAborted();
      failures.push(`Could not fetch ${source.description}: ${messageOf(error)}`);
    }
  }
  throw new Error([...failures, advice].join('\n'));
}
