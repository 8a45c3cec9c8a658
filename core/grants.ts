import type { Attenuate, Mint } from './api/requests.js';
import { atMost, type Caveats, compareCaveats, type Permission, within } from './caveats.js';
import { FabricError } from './errors.js';

export const MAX_CHAIN_DEPTH = 16;
const DEFAULT_LIFETIME_SECONDS = 86_400;
// Asking for a new parent's own lifetime means "as long as the parent", though a moment has passed since.
const SAME_LIFETIME_SLACK_MS = 5000;

/** Everything that a token allows. */
export interface Grant {
  permissions: Permission[];
  caveats: Caveats;
  budget: number;
  maxUses: number | null;
  createdAtMs: number;
  expiresAtMs: number;
}

export function mintGrant(request: Mint, defaultTtlSeconds: number, nowMs: number): Grant {
  return {
    permissions: [...new Set(request.permissions)],
    caveats: { ...request.caveats, phone_ttl_seconds: request.caveats.phone_ttl_seconds ?? defaultTtlSeconds },
    budget: request.budget,
    maxUses: request.max_uses ?? null,
    createdAtMs: nowMs,
    expiresAtMs: nowMs + (request.expires_in_seconds ?? DEFAULT_LIFETIME_SECONDS) * 1000,
  };
}

function childExpiryMs(parent: Grant, seconds: number | undefined, nowMs: number): number {
  if (seconds === undefined) return parent.expiresAtMs;
  const wanted = nowMs + seconds * 1000;
  const sameLifetime =
    seconds * 1000 <= parent.expiresAtMs - parent.createdAtMs && nowMs - parent.createdAtMs <= SAME_LIFETIME_SLACK_MS;
  return sameLifetime ? Math.min(wanted, parent.expiresAtMs) : wanted;
}

/**
 * Derives a child's grant. `parent.budget` and `parent.maxUses` are what the parent has left.
 * `parentDeviceIds` are the phones that the parent's kinds and labels stand for.
 */
export function attenuateGrant(
  parent: Grant,
  request: Attenuate,
  nowMs: number,
  parentDeviceIds: string[] = [],
): Grant {
  const child: Grant = {
    permissions: [...new Set(request.permissions ?? parent.permissions)],
    caveats: { ...parent.caveats, ...request.caveats } as Caveats,
    budget: request.budget ?? parent.budget,
    maxUses: request.max_uses ?? parent.maxUses,
    createdAtMs: nowMs,
    expiresAtMs: childExpiryMs(parent, request.expires_in_seconds, nowMs),
  };
  const axes: [axis: string, narrows: boolean, parentAllows: unknown][] = [
    ['permissions', within(child.permissions, parent.permissions), parent.permissions],
    ...compareCaveats(child.caveats, parent.caveats, { parentDeviceIds }),
    ['budget', atMost(child.budget, parent.budget), parent.budget],
    ['max_uses', atMost(child.maxUses, parent.maxUses), parent.maxUses],
    ['expires_in_seconds', child.expiresAtMs <= parent.expiresAtMs, Math.floor((parent.expiresAtMs - nowMs) / 1000)],
  ];
  const loose = axes.find(([, narrows]) => !narrows);
  if (!loose) return child;
  const [axis, , parentAllows] = loose;
  throw new FabricError(
    'looser_than_parent',
    `${axis} is looser than the parent's ${JSON.stringify(parentAllows)}. Narrow it, or leave it out to inherit it.`,
    { axis, parent: parentAllows },
  );
}
