import pLimit from 'p-limit';
import type { Host } from '../activities/host.js';
import { releasePhone } from '../activities/release.js';
import { messageOf } from '../core/errors.js';
import { androidDevices, dirtyDevices, type HostedDevice, recordHealth } from '../store/device-maintenance.js';

const MOCKS_CLEANED_AT_ONCE = 4;

/** Looks after one host's phones. One slow phone holds up no other. */
export class Janitor {
  private readonly releasing = new Map<string, Promise<void>>();
  private readonly probing = new Map<string, Promise<void>>();
  private readonly mockLimit = pLimit(MOCKS_CLEANED_AT_ONCE);

  constructor(
    private readonly host: Host,
    private readonly hostName: string,
    private readonly runningCommands: ReadonlyMap<string, unknown>,
  ) {}

  /** Frees the phones whose sessions have ended, without waiting for their workflows. */
  async releaseDirtyPhones(): Promise<void> {
    const dirty = await dirtyDevices(this.host.store.db, this.hostName, this.host.worker);
    const mocks = dirty.flatMap((device) => {
      const release = () => releasePhone(this.host, device);
      if (device.kind === 'mock') return [this.mockLimit(() => this.start(this.releasing, device, release))];
      // A call of the ended session may still be reading the phone.
      if (!this.runningCommands.has(device.session_id ?? '')) void this.start(this.releasing, device, release);
      return [];
    });
    await Promise.all(mocks);
  }

  async probePhones(onOnline: () => void): Promise<void> {
    const { store, phones } = this.host;
    const devices = await androidDevices(store.db, this.hostName);
    await phones.keepOnly(devices);
    for (const device of devices) {
      void this.start(this.probing, device, async () => {
        const health = await (await phones.of(device))
          .probe()
          .catch((error) => ({ online: false as const, reason: messageOf(error) }));
        const changed = await recordHealth(
          store.db,
          device.id,
          health.online ? health : { offlineReason: health.reason },
        );
        if (changed && health.online) onOnline();
      });
    }
  }

  async idle(): Promise<void> {
    await Promise.all([...this.releasing.values(), ...this.probing.values()]);
  }

  private start(jobs: Map<string, Promise<void>>, { id }: HostedDevice, work: () => Promise<void>): Promise<void> {
    const job =
      jobs.get(id) ??
      work()
        .catch((error) => this.host.log.warn({ deviceId: id, problem: messageOf(error) }, 'upkeep failed'))
        .finally(() => jobs.delete(id));
    jobs.set(id, job);
    return job;
  }
}
