import type { Logger } from 'pino';
import type { Settings } from '../../core/settings.js';
import type { Database } from '../../store/database.js';
import { driverState, type HostedDevice, readHostedDevice } from '../../store/device-maintenance.js';
import { createMockPhones } from './mock/index.js';
import type { AndroidEnrolment, PhoneDriver } from './phone.js';

/** This process's handle on each phone of its host. */
export class Phones {
  private readonly open = new Map<string, { phone: PhoneDriver; enrolment: string; epoch?: number }>();
  private android: Promise<(enrolment: AndroidEnrolment) => PhoneDriver> | undefined;

  static async create(db: Database, settings: Settings, log: Logger): Promise<Phones> {
    const mock = await createMockPhones(db, {
      latencyMs: settings.PHONE_MOCK_LATENCY_MS,
      screensDir: settings.PHONE_MOCK_SCREENS,
      journal: settings.PHONE_MOCK_JOURNAL,
      onRead: (deviceId) => log.debug({ deviceId }, 'mock screen read'),
    });
    // A fabric of mock phones never loads the adb libraries.
    const loadAndroid = async () =>
      (await import('./android/index.js')).createAndroidPhones({
        adbServerPort: settings.ANDROID_ADB_SERVER_PORT,
        log,
      });
    return new Phones(db, mock, loadAndroid);
  }

  private constructor(
    private readonly db: Database,
    private readonly mock: (id: string) => PhoneDriver,
    private readonly loadAndroid: () => Promise<(enrolment: AndroidEnrolment) => PhoneDriver>,
  ) {}

  async of(device: HostedDevice): Promise<PhoneDriver> {
    const { id, kind, serial, transport_choice: transport, wipe, leaving: unenrolled } = device;
    if (kind !== 'mock' && (kind !== 'android' || !serial)) {
      throw new Error(`Device ${id} is of a kind that this worker cannot drive: ${kind}`);
    }
    if (kind === 'android') this.android ??= this.loadAndroid();
    const android = kind === 'android' ? await this.android : undefined;
    const enrolment = JSON.stringify([kind, serial, transport, wipe, unenrolled]);
    const known = this.open.get(id);
    if (known?.enrolment === enrolment) return known.phone;
    const phone =
      android && serial
        ? android({ serial, transport, wipe, unenrolled, state: driverState(this.db, id) })
        : this.mock(id);
    this.open.set(id, { phone, enrolment });
    await known?.phone.close();
    return phone;
  }

  /** Enrolment cannot change within a lease, so it is read once for each. */
  async leased({ device_id: id, epoch }: { device_id: string; epoch: number }): Promise<PhoneDriver> {
    const known = this.open.get(id);
    if (known?.epoch === epoch) return known.phone;
    const device = await readHostedDevice(this.db, id);
    if (!device) throw new Error(`Device ${id} is no longer enrolled`);
    const phone = await this.of(device);
    Object.assign(this.open.get(id) ?? {}, { epoch });
    return phone;
  }

  /** Drops the connections to Android phones that are no longer enrolled. */
  async keepOnly(enrolled: HostedDevice[]): Promise<void> {
    for (const [id, { phone }] of this.open) {
      if (phone.enforcesFence || enrolled.some((device) => device.id === id)) continue;
      this.open.delete(id);
      await phone.close();
    }
  }

  close(): Promise<void> {
    return this.keepOnly([]);
  }
}
