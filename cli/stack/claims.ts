import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readJson, writePrivateJson } from './files.js';
import { identify, isRunning, type ProcessIdentity } from './process-identity.js';

/** A claim is a file that counts only while the process that wrote it runs, so a SIGKILL leaves none standing. */
export type Claim<Details> = ProcessIdentity & Details;

/** Returns the function that withdraws the claim. */
export function stakeClaim(folder: string, details: object = {}): () => void {
  const path = join(folder, `${Date.now()}-${randomUUID()}.claim`);
  writePrivateJson(path, { ...identify(process.pid), ...details });
  return () => rmSync(path, { force: true });
}

/** Oldest first. Clears away the claims of processes that have ended. */
export function liveClaims<Details>(folder: string): Claim<Details>[] {
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith('.claim')) : [];
  return names.sort().flatMap((name) => {
    const claim = readJson<Claim<Details>>(join(folder, name));
    if (claim && isRunning(claim)) return [claim];
    rmSync(join(folder, name), { force: true });
    return [];
  });
}
