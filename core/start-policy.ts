import type { Start } from './api/requests.js';
import { type EffectivePermissions, hasPermission, lacking, type Policy, permissionDenial } from './checks.js';
import { FabricError, forbidden, unavailable } from './errors.js';
import { type TokenStatus, tokenDead } from './lifecycle.js';

/** Whether a start gets a phone. The store reads these facts under the lock that all starts take. */

/** An owner counts as waiting for this long after its latest start was refused for want of a phone. */
export const WAITING_SECONDS = 30;

/** A session that is ended before its start is charged costs no budget, and still leaves records and a phone to clean. */
const MAX_UNPAID_STARTS_A_MINUTE = 20;

export interface Refused {
  refusal: FabricError;
  /** A phone is about to be ready, so asking again shortly is worth it. */
  soon?: boolean;
}

const poolFull = (cause: string) => new FabricError('pool_full', `${cause} Try again shortly, or end a session.`);

export interface StartFacts {
  token: EffectivePermissions & { status: TokenStatus; budget_left: number };
  paused: boolean;
  /** The token or an ancestor has as many sessions beneath it as its `phone_max_sessions` allows. */
  subtreeIsFull: boolean;
  /** Sessions of the token's tree that were ended, or whose token died, in the last minute, before their start was charged. */
  unpaidStarts: number;
}

/** Why this token may not start a session now, however many phones are free. */
export function startRefusal(start: Start, policy: Policy, facts: StartFacts): FabricError | undefined {
  const { token } = facts;
  if (token.status !== 'active') return tokenDead(token.status);
  const denial = permissionDenial(token, policy.mode);
  if (denial) return denial;
  if (start.state === 'persistent' && !hasPermission(token, 'phone.persist')) return lacking('phone.persist');
  if (facts.paused) return new FabricError('fabric_paused', 'An operator has paused the fabric. Try again later.');
  if (token.budget_left < policy.costs.start) return tokenDead('exhausted');
  if (facts.unpaidStarts >= MAX_UNPAID_STARTS_A_MINUTE) {
    const message = `${MAX_UNPAID_STARTS_A_MINUTE} sessions were ended before they had opened. Wait for a minute.`;
    return new FabricError('rate_limited', message);
  }
  if (facts.subtreeIsFull) return poolFull("The token's phone_max_sessions, or an ancestor's, is reached.");
  return undefined;
}

export interface Contender {
  owner: string;
  phonesHeld: number;
  /** Free phones that suit its start. */
  freePhones: string[];
}

export type WaitingOwner = Contender & { waitingSince: Date };
export type Starter = Contender & { lastSessionEndedAt: Date | null };

/**
 * The free phones that a start must leave alone: one for each waiting owner who holds fewer than the starter. Between
 * owners who hold equally many, one that has just had its turn gives way, or it could keep the only phone for ever.
 */
export function phonesSetAside(starter: Starter, waiting: WaitingOwner[]): string[] {
  const starterSince = waiting.find(({ owner }) => owner === starter.owner)?.waitingSince;
  const hadTurnAheadOf = ({ waitingSince }: WaitingOwner) =>
    starter.lastSessionEndedAt !== null &&
    starter.lastSessionEndedAt > waitingSince &&
    // Without this, two waiting owners could each give way to the other.
    (starterSince === undefined || starterSince > waitingSince);
  const goesFirst = (other: WaitingOwner) =>
    other.phonesHeld < starter.phonesHeld || (other.phonesHeld === starter.phonesHeld && hadTurnAheadOf(other));

  const setAside: string[] = [];
  // Those with the least choice pick first.
  for (const other of waiting.filter(goesFirst).sort((a, b) => a.freePhones.length - b.freePhones.length)) {
    const phone = other.freePhones.find((id) => !setAside.includes(id));
    if (phone && other.owner !== starter.owner) setAside.push(phone);
  }
  return setAside;
}

/** A phone that is set aside takes a place under the cap too. */
export function capRefusal(activeSessions: number, setAside: string[], cap = Infinity): Refused | undefined {
  if (activeSessions + setAside.length < cap) return undefined;
  return { refusal: poolFull('The fabric is at its cap on sessions.') };
}

/** A kept phone outlasts every brake, so one owner's agents may not take the whole pool that way. */
export function keptLimitRefusal(phonesKept: number, limit: number): FabricError | undefined {
  if (phonesKept <= limit) return undefined;
  const message = `An owner may keep ${limit} of the pool's phones. Use one of those, or have the owner give one up.`;
  return new FabricError('pool_full', message);
}

/** About the phones that would suit a start. A fact is null when there are none. */
export interface PoolFacts {
  anyWorker: boolean;
  /** Some phone has the name, and the caller may know of it. */
  known: boolean | null;
  readySoon: boolean | null;
  allHostsDown: boolean | null;
  allOffline: boolean | null;
}

/** `named` says that the start or its token chose phones by name. */
export function noPhoneRefusal(pool: PoolFacts, named: boolean): Refused {
  if (!pool.anyWorker || pool.allHostsDown) return { refusal: unavailable('No worker is running.'), soon: true };
  if (named && !pool.known) return { refusal: forbidden('device') };
  if (pool.allOffline) return { refusal: new FabricError('device_offline', 'The phone is offline. Try again later.') };
  return { refusal: poolFull('No suitable phone is free.'), soon: pool.readySoon === true };
}
