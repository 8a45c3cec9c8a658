import type { Caveats, Permission } from './caveats.js';
import { type ErrorCode, type ErrorDetails, FabricError } from './errors.js';
import type { Settings } from './settings.js';

/** A refusal by a check. It costs nothing, and is audited with its `reason`. */
export class Denial extends FabricError {
  readonly reason: string;

  constructor(code: ErrorCode, about: string | null, message: string, details?: ErrorDetails) {
    super(code, message, details);
    this.reason = about === null ? code : `${code}:${about}`;
  }
}

/** The operator's rules, fixed by the API when it takes a call. */
export interface Policy {
  mode: Settings['PHONE_USE_MODE'];
  costs: { start: number; action: number; look: number };
}

export function policyOf(settings: Settings): Policy {
  return {
    mode: settings.PHONE_USE_MODE,
    costs: { start: settings.PHONE_START_COST, action: settings.PHONE_ACTION_COST, look: settings.PHONE_OBSERVE_COST },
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
    'A permission dialog is open, and reading or answering it needs phone.grant. Go back, or ask your owner.',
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

export function actionsRemaining(caveats: Caveats, used: number): number | null {
  return caveats.phone_max_actions === undefined ? null : caveats.phone_max_actions - used;
}

export function ceilingDenial(caveats: Caveats, used: number): Denial | undefined {
  if (actionsRemaining(caveats, used) !== 0) return undefined;
  const message = `This session has taken its ${caveats.phone_max_actions} actions. You can still look, or end it.`;
  return new Denial('max_actions', null, message, { max_actions: caveats.phone_max_actions });
}

export function appDenial(caveats: Caveats, app: string | null): Denial {
  const allowed = caveats.phone_allowed_apps;
  const subject = app === null ? 'The app in front cannot be told, so it' : app;
  const advice =
    allowed.length > 0 ? `Use launch to open one of: ${allowed.slice(0, 20).join(', ')}.` : 'It allows no apps.';
  return new Denial('app_not_allowed', app ?? 'unknown', `${subject} is outside this lease. ${advice}`, {
    package: app,
  });
}
