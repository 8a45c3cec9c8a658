import { z } from 'zod';
import type { AndroidEnrolment } from '../phone.js';

const systemSnapshot = z.object({
  /** By `namespace/name`. */
  settings: z.record(z.string(), z.string()),
  language: z.string(),
  users: z.array(z.string()),
  networks: z.array(z.string()),
  disabledApps: z.array(z.string()),
});

const schema = z.object({
  /** Which phone answered at this serial when it was first used. */
  androidId: z.string().optional(),
  /** The apps at the first cleaning. One that can be replaced has its path and the digest of its APK. */
  baseline: z.record(z.string(), z.object({ path: z.string(), sha256: z.string() }).nullable()).optional(),
  /** Written before they are suspended, and emptied only once they are not. */
  suspended: z.array(z.string()).default([]),
  /** Android was restarted to remove its accounts, so any that are still there will not go that way. */
  accountsPurged: z.boolean().optional(),
  /** In seconds on the phone's clock: when the lease began, and each app's last crash that was reported. */
  leasedAt: z.number().optional(),
  crashReportedAt: z.record(z.string(), z.number()).default({}),
  /** The phone's own values of the settings that the driver changed for a lease, by `namespace/name`. */
  ownSettings: z.record(z.string(), z.string()).optional(),
  /** The same for the settings that a lease's `rotate` changed. */
  ownRotation: z.record(z.string(), z.string()).optional(),
  /** The keyboard that the helper last took the place of, and the latest time at which that typing can end. */
  ownKeyboard: z.object({ id: z.string(), typingUntilMs: z.number() }).optional(),
  /** The system as it was before a lease that could use Settings. It stays until a cleaning has restored it. */
  systemBefore: systemSnapshot.optional(),
});

export type SystemSnapshot = z.output<typeof systemSnapshot>;
export type StoredState = z.output<typeof schema>;

/** What any worker needs to know of a phone. Only the holder of its lease writes here. */
export class DriverState {
  constructor(private readonly store: AndroidEnrolment['state']) {}

  async read(): Promise<StoredState> {
    return schema.parse((await this.store.load()) ?? {});
  }

  async update(changes: Partial<StoredState>): Promise<void> {
    await this.store.save({ ...(await this.read()), ...changes });
  }
}
