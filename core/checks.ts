import type { Permission } from './caveats.js';
import { Denial } from './errors.js';
import type { Settings } from './settings.js';

/** The operator's rules, fixed by the API when it takes a call. */
export interface Policy {
  mode: Settings['PHONE_USE_MODE'];
  costs: { start: number; action: number; look: number };
  /** How long recorded screens and the contents of requests are kept. */
  recordDays: number;
}

export function policyOf(settings: Settings): Policy {
  return {
    mode: settings.PHONE_USE_MODE,
    costs: { start: settings.PHONE_START_COST, action: settings.PHONE_ACTION_COST, look: settings.PHONE_OBSERVE_COST },
    recordDays: settings.PHONE_RECORD_DAYS,
  };
}

/** What a token's permissions come to at one moment. */
export interface EffectivePermissions {
  permissions: Permission[];
  issuer_permissions: Permission[];
  /** The issuer, the holder, or the holder of an ancestor. */
  suspended: boolean;
}

/** Authority is the intersection of what the token names and what its issuer has now. */
export function hasPermission(effective: EffectivePermissions, permission: Permission): boolean {
  return effective.permissions.includes(permission) && effective.issuer_permissions.includes(permission);
}

const ADVICE: Partial<Record<Permission, string>> = {
  'phone.grant':
    'A permission dialog is open, and reading or answering it needs phone.grant. Go back, or use ask to have your owner take over.',
};

export function lacking(permission: Permission): Denial {
  const message =
    ADVICE[permission] ?? `This needs ${permission}, in the token and in its issuer's authority. Ask your owner.`;
  return new Denial('permission_denied', permission, message, { permission });
}

export function suspension(): Denial {
  return new Denial(
    'permission_denied',
    'suspended',
    'The caller, or a principal above its token, is suspended. Ask an admin.',
  );
}

export function permissionDenial(effective: EffectivePermissions, mode: Policy['mode']): Denial | undefined {
  if (effective.suspended) return suspension();
  return mode === 'enforce' && !hasPermission(effective, 'phone.use') ? lacking('phone.use') : undefined;
}
