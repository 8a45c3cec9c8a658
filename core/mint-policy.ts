import { suspension } from './checks.js';
import { FabricError } from './errors.js';
import { type Grant, MAX_CHAIN_DEPTH } from './grants.js';
import { type TokenStatus, tokenDead } from './lifecycle.js';

/** Whether a token may be added. Tokens cost no budget and are kept for good, so what they take to store is bounded. */

const MAX_CAVEAT_KB = 32;
const MAX_TREE_MB = 64;
const MAX_DAILY_MB = 256;
const MB = 1024 * 1024;

// The fixed columns and the index entries of a token, its balance, and the records of its making and its revoking.
const FIXED_BYTES = 1600;
// Each level of a chain adds an id to the token's path, and an entry to two indexes.
const BYTES_PER_LEVEL = 48;
// The token and its record of authority each hold the grant. As jsonb, a list of short names takes more than as text.
const COPIES_OF_GRANT = 2.5;
// A name can be in a column, an array, an index on each, and two records of authority.
const COPIES_OF_NAME = 6;

const jsonBytes = (value: unknown) => new TextEncoder().encode(JSON.stringify(value)).length;

export function checkMayAttenuate(parent: { status: TokenStatus; suspended: boolean; path: string[] }): void {
  if (parent.status !== 'active') throw tokenDead(parent.status);
  if (parent.suspended) throw suspension();
  if (parent.path.length < MAX_CHAIN_DEPTH) return;
  const message = `A chain of tokens may have a depth of ${MAX_CHAIN_DEPTH} at most. Attenuate from higher up.`;
  throw new FabricError('looser_than_parent', message, { axis: 'depth', parent: MAX_CHAIN_DEPTH });
}

export function checkCaveatSize({ caveats }: Grant): void {
  if (jsonBytes(caveats) <= MAX_CAVEAT_KB * 1024) return;
  const message = `caveats: may take ${MAX_CAVEAT_KB} KB as JSON at most, inherited ones included. Shorten the lists.`;
  throw new FabricError('too_large', message, { field: 'caveats', limit_kb: MAX_CAVEAT_KB });
}

/** What a token adds to the database, every copy counted. `names` are its issuer and the holders along its chain. */
export function storedBytes({ permissions, caveats }: Grant, names: string[]): number {
  const grantBytes = Math.ceil(COPIES_OF_GRANT * jsonBytes([permissions, caveats]));
  return FIXED_BYTES + grantBytes + BYTES_PER_LEVEL * names.length + COPIES_OF_NAME * jsonBytes(names);
}

export function checkTreeStorage(bytes: number): void {
  if (bytes <= MAX_TREE_MB * MB) return;
  const message = 'This root token has as many descendants as it may. Ask your owner for a new one.';
  throw new FabricError('too_large', message, { limit_mb: MAX_TREE_MB });
}

/** An owner and its agents each have a day's allowance, so neither uses up the other's. */
export function checkDailyStorage(bytes: number): void {
  if (bytes <= MAX_DAILY_MB * MB) return;
  const message = `An owner's new tokens and secrets may take ${MAX_DAILY_MB} MB a day to store. Use one that exists, or wait until midnight UTC.`;
  throw new FabricError('too_large', message, { limit_mb: MAX_DAILY_MB });
}
