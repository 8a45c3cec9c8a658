import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { startServers } from '../../cli/stack/servers.js';

declare module 'vitest' {
  interface ProvidedContext {
    databaseUrl: string;
    temporalAddress: string;
  }
}

/** One PostgreSQL and one Temporal serve the whole run. */
export default async function setup(project: TestProject) {
  const folder = mkdtempSync(join(tmpdir(), 'phone-fabric-test-'));
  // No command under test may find the developer's own running `dev`.
  process.env.PHONE_FABRIC_DATA_DIR = join(folder, 'default-data');
  const servers = await startServers({ dataDir: folder, say: console.error });
  project.provide('databaseUrl', servers.databaseUrl);
  project.provide('temporalAddress', servers.temporalAddress);
  return async () => {
    await servers.close();
    rmSync(folder, { recursive: true });
  };
}
