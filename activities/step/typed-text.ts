import type { Target } from '../../core/actions.js';
import { describeTarget } from '../../core/screen/targets.js';
import type { StepContext } from './proposal.js';

/** Keeping typed text out of the audit trail. */

/** Salted with the session, so that no one can test guesses from a session of their own. */
export function hashOfTyped({ store, lease }: StepContext, text: string): string {
  return store.keyring.sign('typed', [lease.id, text]).toString('hex').slice(0, 32);
}

/** A target as the caller put it. Agents often wait for what they have just typed, and that is left out. */
export function auditedTarget(context: StepContext, target: Target): string {
  const words = typeof target === 'object' ? Object.values(target) : [target];
  const hashes = context.lease.typed.length > 0 ? words.map((word) => hashOfTyped(context, String(word))) : [];
  const typed = hashes.find((hash) => context.lease.typed.includes(hash));
  return typed ? `typed text, hmac ${typed}` : describeTarget(target);
}
