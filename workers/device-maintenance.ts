import type { Phones } from '../activities/devices/phones.js';
import { messageOf } from '../core/errors.js';
import type { Queryable } from '../store/database.js';
import { androidDevices, recordHealth } from '../store/device-maintenance.js';
import type { DeviceJobs } from './device-jobs.js';

interface Maintenance {
  db: Queryable;
  phones: Phones;
  hostName: string;
  jobs: DeviceJobs;
  /** Called when a phone has come online, and may be waiting to be cleaned. */
  onOnline(): void;
}

/** Records which of this host's Android phones can be reached, and disconnects from those no longer enrolled. */
export async function probePhones({ db, phones, hostName, jobs, onOnline }: Maintenance): Promise<void> {
  const devices = await androidDevices(db, hostName);
  await phones.keepOnly(devices);
  for (const device of devices) {
    void jobs.start(device.id, async () => {
      const phone = await phones.of(device);
      const health = await phone.probe().catch((error) => ({ online: false as const, reason: messageOf(error) }));
      const changed = await recordHealth(db, device.id, health.online ? health : { offlineReason: health.reason });
      if (changed && health.online) onOnline();
    });
  }
}
