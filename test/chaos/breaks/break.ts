import type { CheckName } from '../checker/index.js';
import type { Patch } from '../cluster.js';

/** A guard to take out of the cluster's copy of the build, and the check that must then fail. */
export interface Break {
  check: CheckName;
  patches: Patch[];
  /** The faults that the guard is there for. */
  faults?: string[];
  latencyMs?: number;
  /** The guard is there for a hostile tenant. */
  hostile?: boolean;
  /** Only the owners who lend their Bank meet the guard. */
  lendersOnly?: boolean;
}

export const patchIn = (file: string) => (find: string, replace: string) => ({ file, find, replace });
export const schema = patchIn('store/migrations/001.do.control-plane.sql');
