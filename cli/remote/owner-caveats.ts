import type { Caveats } from '../../client/index.js';
import type { ConfirmRule } from '../../core/approval.js';
import { allowsApp } from '../../core/caveats.js';

/** The caveats that keep an owner in the loop, from the options of `tokens mint` and `tokens attenuate`. */

const DEFAULT_WAIT_SECONDS = 3600;

export interface OwnerOptions {
  apps?: string[];
  confirm?: ConfirmRule[];
  confirmExcept?: ConfirmRule[];
  secrets?: string[];
  record?: Caveats['phone_record'];
  wait?: number;
}

export const rulesOf = ({ confirm = [], confirmExcept = [] }: OwnerOptions) => [...confirm, ...confirmExcept];

/** A child keeps its parent's rules beside its own, and inherits the wait, which it may not lengthen. */
export function ownerCaveats(options: OwnerOptions, parent?: Caveats) {
  const rules = rulesOf(options);
  const phone_allowed_apps = options.apps ?? parent?.phone_allowed_apps ?? [];
  // A misspelt package would leave the real app with no rule at all.
  const stray = rules.find(({ app }) => app !== '*' && !allowsApp({ phone_allowed_apps }, app));
  if (stray) throw new Error(`A rule names ${stray.app}, which is not one of the token's apps. Check its spelling.`);
  return {
    phone_confirm: rules.length > 0 ? [...(parent?.phone_confirm ?? []), ...rules] : undefined,
    phone_secrets: options.secrets,
    phone_record: options.record,
    phone_wait_seconds: options.wait ?? (rules.length > 0 && !parent ? DEFAULT_WAIT_SECONDS : undefined),
  };
}
