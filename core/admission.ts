import { type Caveats, caveatDenial, type Permission, type StepFacts } from './caveats.js';
import { type EffectivePermissions, hasPermission, lacking, type Policy, permissionDenial } from './checks.js';
import type { Denial, FabricError, Refusal } from './errors.js';
import { type EndReason, sessionEnded } from './lifecycle.js';
import {
  approvalDenied,
  type CurrentRequest,
  type Hold,
  MAX_REQUESTS_A_SESSION,
  notInTakeover,
  ownerInControl,
  tooManyRequests,
} from './owner-requests.js';
import type { Plan } from './plan.js';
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
  taken_over: boolean;
  requests_opened: number;
}

export type Decision =
  /** The call stops here, and no row is written. */
  | { verdict: 'stopped'; error: FabricError }
  /** `exhaustBelow` ends each token of the chain that is left with less budget than that, or with no uses. */
  | { verdict: 'denied'; refusal: Refusal; exhaustBelow?: number }
  /** The step needs its owner's approval or answer. If there is no `request` yet, the caller must open one. */
  | { verdict: 'held'; hold: Hold; request?: CurrentRequest }
  /** `uses` is the approval or answer that the step takes up. With `voids`, the step cancels an approval for another. */
  | { verdict: 'admitted'; cost: number; exhaustBelow?: number; uses?: CurrentRequest; voids: boolean };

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

/** Why the caller may not so much as read the phone: the session is over, or the phone is in the other party's hands. */
export function obstacleTo(session: SessionAuthority, actor: string | undefined): FabricError | undefined {
  const ended = endReasonOf(session);
  if (ended) return sessionEnded(ended);
  if (session.taken_over === (actor !== undefined)) return undefined;
  return session.taken_over ? ownerInControl() : notInTakeover();
}

/** In a takeover the owner is bound by none of the token's caveats. They still need phone.use of their own. */
export function asOwner<Session extends SessionAuthority>(session: Session): Session {
  const permissions: Permission[] = [...session.issuer_permissions, 'phone.grant'];
  const caveats = { phone_allowed_apps: ['*'], phone_ttl_seconds: session.caveats.phone_ttl_seconds };
  return { ...session, caveats, permissions, issuer_permissions: permissions, suspended: false };
}

export function decide(
  session: SessionAuthority,
  step: PreparedStep,
  { policy, actor }: Pick<Plan, 'policy' | 'actor'>,
  current?: CurrentRequest,
): Decision {
  const obstacle = obstacleTo(session, actor);
  if (obstacle) return { verdict: 'stopped', error: obstacle };

  const refusal =
    'refusal' in step ? step.refusal : tokenDenial(actor ? asOwner(session) : session, step, policy.mode)?.toRefusal();
  if (refusal) return { verdict: 'denied', refusal };

  const cost = step.price === 'free' || actor ? 0 : policy.costs[step.price];
  if (cost > session.budget_left) {
    const failure = sessionEnded('token_exhausted').toFailure();
    return { verdict: 'denied', refusal: { failure, reason: 'token_exhausted' }, exhaustBelow: cost };
  }

  const { hold } = step;
  const request =
    hold && current?.fingerprint === hold.fingerprint && !hasExpired(current, session.now) ? current : undefined;
  if (hold && !request && session.requests_opened >= MAX_REQUESTS_A_SESSION)
    return { verdict: 'denied', refusal: tooManyRequests().toRefusal() };
  if (request?.status === 'denied') return { verdict: 'denied', refusal: approvalDenied(request).toRefusal() };
  if (hold && request?.status !== (hold.kind === 'approval' ? 'approved' : 'answered'))
    return { verdict: 'held', hold, request };

  const spendsTheLast = cost > 0 && (cost === session.budget_left || session.uses_left === 1);
  const voids = !request && step.price === 'action' && current?.kind === 'approval';
  return { verdict: 'admitted', cost, uses: request, voids, ...(spendsTheLast && { exhaustBelow: 1 }) };
}

/** A denial or an answer stands until the agent has moved on. */
function hasExpired({ status, expires_at }: CurrentRequest, now: Date): boolean {
  return status === 'pending' || status === 'approved'
    ? expires_at <= now
    : status !== 'denied' && status !== 'answered';
}
