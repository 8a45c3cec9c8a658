import type { Conditions } from './paging.js';

/** Who is asking to see or stop tokens and sessions. */
export interface AccessScope {
  id: string;
  admin: boolean;
  /** A presented token narrows what a holder reaches to that token's subtree. */
  tokenId?: string;
}

/** Keeps the rows whose token, aliased `t`, the viewer issued or holds an ancestor of. */
export function visibleTo(where: Conditions, scope: AccessScope): Conditions {
  if (scope.admin) return where;
  const id = where.parameter(scope.id);
  const held = scope.tokenId
    ? `t.path @> ARRAY[${where.parameter(scope.tokenId)}::uuid]`
    : `t.holders @> ARRAY[${id}::text]`;
  return where.raw(`t.issuer = ${id} OR ${held}`);
}
