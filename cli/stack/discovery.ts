import { join } from 'node:path';
import { liveClaims, stakeClaim } from './claims.js';
import { defaultDataDir } from './folders.js';

interface Announcement {
  dataDir: string;
  env: Record<string, string>;
}

const announcements = () => join(defaultDataDir(), 'running');

/** Lets this user's other commands find a running `dev`. Returns the function that withdraws the announcement. */
export const announceDevFabric = (announcement: Announcement) => stakeClaim(announcements(), announcement);

/** This user's running `dev`. Of several, the one on the default data folder, or else the one started last. */
export async function findDevFabric(): Promise<{ env: Record<string, string> } | null> {
  const running = liveClaims<Announcement>(announcements());
  const found = running.find((it) => it.dataDir === defaultDataDir()) ?? running.at(-1);
  return found ? { env: found.env } : null;
}
