import type { Token } from '../../core/api/resources.js';
import { type Caveats, describeCaveats, type Permission } from '../../core/caveats.js';
import { plural } from '../lib/format.js';

export const PERMISSION_WORDS: Record<Permission, string> = {
  'phone.use': 'Use phones',
  'authz.delegate': 'Lend phones to agents, and store secrets',
  'phone.persist': 'Use a kept phone, whose apps and sign-ins stay between sessions',
  'phone.install': 'Install and remove apps',
  'phone.grant': 'Answer apps’ permission dialogs',
  'phone.device': 'Rotate the screen, clear apps’ data and read their logs',
  'phone.intent': 'Send raw intents',
  'platform.admin': 'Be an admin: see and stop everything, and register owners',
};

export const appsOf = (caveats: Caveats) => describeCaveats(caveats).apps;

/** Everything a token grants and limits besides its apps, budget and expiry, as short phrases. */
export function termsOf({ caveats, permissions, uses_available }: Token): string[] {
  const uses = uses_available === null ? [] : [`${plural(uses_available, 'use')} left`];
  return [permissions.join(', ') || 'no permissions', ...describeCaveats(caveats).limits, ...uses];
}
