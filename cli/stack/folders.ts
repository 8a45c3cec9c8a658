import { homedir } from 'node:os';
import { resolve } from 'node:path';
import envPaths from 'env-paths';

const standard = () => envPaths('phone-fabric', { suffix: '' });

export const runsAsRoot = () => process.getuid?.() === 0;

/** Shells leave the tilde alone in `--data-dir=~/fabric` and inside quotes. */
export const absolutePath = (typed: string) => resolve(typed.replace(/^~(?=$|\/)/, homedir));

export function pathSetting(name: string): string | undefined {
  const value = process.env[name]?.trim();
  return value ? absolutePath(value) : undefined;
}

export const defaultDataDir = () => pathSetting('PHONE_FABRIC_DATA_DIR') ?? standard().data;

/** Root's PostgreSQL runs as another user, who cannot reach programs in root's home. */
export const cacheDir = () =>
  pathSetting('PHONE_FABRIC_CACHE_DIR') ?? (runsAsRoot() ? '/var/cache/phone-fabric' : standard().cache);
