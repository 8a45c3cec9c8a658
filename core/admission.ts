import { type Caveats, caveatDenial, type StepFacts } from './caveats.js';
import { type EffectivePermissions, hasPermission, lacking, type Policy, permissionDenial } from './checks.js';
import type { Denial, Refusal } from './errors.js';
import { type EndReason, sessionEnded } from './lifecycle.js';
import type { PreparedStep } from './step.js';

/** The gate. Whether a step may run is decided here and nowhere else. */

/** A session and its chain of tokens, as the database had them at `now`. */
export interface SessionAuthority extends EffectivePermissions {
  now: Date;
  expires_at: Date;
  lapse_reason: EndReason;
  end_reason: EndReason | null;
  caveats: Caveats;
  actions_used: number;
  /** The least that any token in the chain has left. */
  budget_left: number;
  uses_left: number | null;
}

/** `exhaustBelow` kills each token of the chain that is left with less budget than that, or with no uses. */
export type Decision =
  | { verdict: 'ended'; reason: EndReason }
  | { verdict: 'denied'; refusal: Refusal; exhaustBelow?: number }
  | { verdict: 'admitted'; cost: number; exhaustBelow?: number };

/** Why the session is over, even if nothing has recorded that yet. */
export function endReasonOf(session: SessionAuthority): EndReason | null {
  return session.end_reason ?? (session.expires_at <= session.now ? session.lapse_reason : null);
}

/** The checks of the token, in their documented order. */
export function tokenDenial(session: SessionAuthority, step: StepFacts, mode: Policy['mode']): Denial | undefined {
  const missing = step.needs.find((permission) => !hasPermission(session, permission));
  return (
    permissionDenial(session, mode) ??
    caveatDenial(session.caveats, { ...step, actionsUsed: session.actions_used }) ??
    (missing && lacking(missing))
  );
}

export function decide(session: SessionAuthority, step: PreparedStep, policy: Policy): Decision {
  const reason = endReasonOf(session);
  if (reason) return { verdict: 'ended', reason };

  const refusal = 'refusal' in step ? step.refusal : tokenDenial(session, step, policy.mode)?.toRefusal();
  if (refusal) return { verdict: 'denied', refusal };

  const cost = step.price === 'free' ? 0 : policy.costs[step.price];
  if (cost > session.budget_left) {
    const failure = sessionEnded('token_exhausted').toFailure();
    return { verdict: 'denied', refusal: { failure, reason: 'token_exhausted' }, exhaustBelow: cost };
  }
  const spendsTheLast = cost > 0 && (cost === session.budget_left || session.uses_left === 1);
  return { verdict: 'admitted', cost, ...(spendsTheLast && { exhaustBelow: 1 }) };
}
