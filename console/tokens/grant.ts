import type { Token } from '../../core/api/resources.js';
import { type Caveats, describeCaveats } from '../../core/caveats.js';
import { plural } from '../lib/format.js';

export const appsOf = (caveats: Caveats) => describeCaveats(caveats).apps;

/** Everything a token grants and limits besides its apps, budget and expiry, as short phrases. */
export function termsOf({ caveats, permissions, uses_remaining }: Token): string[] {
  const uses = uses_remaining === null ? [] : [`${plural(uses_remaining, 'use')} left`];
  return [permissions.join(', ') || 'no permissions', ...describeCaveats(caveats).limits, ...uses];
}
