import { z } from 'zod';
import type { AndroidEnrolment } from '../phone.js';

const notesSchema = z.object({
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
});

export type PhoneNotes = z.output<typeof notesSchema>;

/** What any worker needs to know of a phone. Only the holder of its lease writes here. */
export class Notes {
  constructor(private readonly store: AndroidEnrolment['notes']) {}

  async read(): Promise<PhoneNotes> {
    return notesSchema.parse((await this.store.load()) ?? {});
  }

  async update(changes: Partial<PhoneNotes>): Promise<void> {
    await this.store.save({ ...(await this.read()), ...changes });
  }
}
