import type { Conditions } from './paging.js';

/** Which tokens, and so which sessions, a caller may see and stop. Being a token's subject gives no access by itself. */
export interface AccessScope {
  /** Everything. */
  admin: boolean;
  /** What this principal issued. A token-bound JWT has no owner, whatever its subject. */
  owner?: string;
  /** The presented token and its descendants. */
  tokenId?: string;
}

/** Keeps the rows whose token, aliased `t`, is in the scope. */
export function visibleTo(where: Conditions, { admin, owner, tokenId }: AccessScope): Conditions {
  if (admin) return where;
  const issued = owner === undefined ? 'false' : `t.issuer = ${where.parameter(owner)}`;
  const held = tokenId === undefined ? 'false' : `t.path @> ARRAY[${where.parameter(tokenId)}::uuid]`;
  return where.raw(`${issued} OR ${held}`);
}
