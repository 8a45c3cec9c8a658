import { resolve } from 'node:path';
import envPaths from 'env-paths';

const standard = () => envPaths('phone-fabric', { suffix: '' });

export const runsAsRoot = () => process.getuid?.() === 0;

export const defaultDataDir = () => resolve(process.env.PHONE_FABRIC_DATA_DIR?.trim() || standard().data);

/** Root's PostgreSQL runs as another user, who cannot reach programs in root's home. */
export const cacheDir = () =>
  resolve(process.env.PHONE_FABRIC_CACHE_DIR?.trim() || (runsAsRoot() ? '/var/cache/phone-fabric' : standard().cache));
