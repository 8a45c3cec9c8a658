import type { Conditions } from './paging.js';

/** Who is asking to see or stop tokens and sessions. */
export interface Viewer {
  id: string;
  admin: boolean;
  /** A presented token narrows what a holder reaches to that token's subtree. */
  tokenId?: string;
}

/** Keeps the rows whose token, aliased `t`, the viewer issued or holds an ancestor of. */
export function visibleTo(where: Conditions, viewer: Viewer): Conditions {
  if (viewer.admin) return where;
  const id = where.parameter(viewer.id);
  const held = viewer.tokenId
    ? `t.path @> ARRAY[${where.parameter(viewer.tokenId)}::uuid]`
    : `t.holders @> ARRAY[${id}::text]`;
  return where.raw(`t.issuer = ${id} OR ${held}`);
}
