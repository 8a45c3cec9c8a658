import type { Device } from '../core/api/resources.js';

/** A phone's `reason`, unless all that it says is whom the phone is kept for, which tables show in its own column. */
export const troubleOf = ({ reason, kept_for }: Device) => (reason === `Kept for ${kept_for}` ? null : reason);
