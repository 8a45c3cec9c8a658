import pLimit from 'p-limit';
import type { Host } from '../activities/host.js';
import { releasePhone } from '../activities/release.js';
import { dirtyDevices } from '../store/device-maintenance.js';
import type { DeviceJobs } from './device-jobs.js';

const MOCKS_CLEANED_AT_ONCE = 4;

/** Frees this host's phones whose sessions have ended. It does not wait for their workflows, since Temporal may be down. */
export async function releaseDirtyPhones(
  host: Host,
  hostName: string,
  jobs: DeviceJobs,
  runningCommands: ReadonlyMap<string, unknown>,
): Promise<void> {
  const mockLimit = pLimit(MOCKS_CLEANED_AT_ONCE);
  const mocks: Promise<void>[] = [];
  for (const device of await dirtyDevices(host.store.db, hostName, host.worker)) {
    const release = () => jobs.start(device.id, () => releasePhone(host, device));
    if (device.kind === 'mock') mocks.push(mockLimit(release));
    // A call of the ended session may still be reading an Android phone.
    else if (!runningCommands.has(device.session_id ?? '')) void release();
  }
  await Promise.all(mocks);
}
