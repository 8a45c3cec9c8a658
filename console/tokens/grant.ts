import { formatDuration } from '../../client/duration.js';
import type { Token } from '../../core/api/resources.js';
import { allowsAnyApp, type Caveats } from '../../core/caveats.js';
import { plural } from '../lib/format.js';

export const appsOf = (caveats: Caveats) =>
  allowsAnyApp(caveats) ? 'Any app' : caveats.phone_allowed_apps.join(', ') || 'No apps';

/** Everything a token grants and limits besides its apps, budget and expiry, as short phrases. */
export function termsOf({ caveats, permissions, uses_remaining }: Token): string[] {
  const { phone_ttl_seconds, phone_max_actions, phone_max_sessions, phone_devices, phone_no_screenshot } = caveats;
  return [
    permissions.join(', ') || 'no permissions',
    `${formatDuration(phone_ttl_seconds)} a session`,
    phone_max_actions !== undefined && `${plural(phone_max_actions, 'action')} a session`,
    phone_max_sessions !== undefined && `${plural(phone_max_sessions, 'session')} at once`,
    uses_remaining !== null && `${plural(uses_remaining, 'use')} left`,
    phone_devices !== undefined && `on ${phone_devices.join(', ') || 'no phone'}`,
    phone_no_screenshot === true && 'no screenshots',
  ].filter((term) => term !== false);
}
