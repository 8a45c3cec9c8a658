import { prepared, type Transaction } from './database.js';

/**
 * Advisory lock spaces. They queue fairly, so a halt is never starved by the steps that share its lock.
 * The order is: fabric, starts, one token tree, then rows. The migrations' functions take some of them by number.
 */
export const LOCK = {
  fabric: 7001,
  starts: 7002,
  tree: 7003,
  queue: 7004,
  events: 7005,
  worker: 7006,
  migration: 7007,
  uploads: 7010,
} as const;

const SHARE_FABRIC = prepared('share_fabric', `SELECT pg_advisory_xact_lock_shared(${LOCK.fabric}, 0)`);
const LOCK_STARTS = prepared('lock_starts', `SELECT pg_advisory_xact_lock(${LOCK.starts}, 0)`);
/** Takes the locks of the tree whose root is `$1`. */
export const TREE_LOCKS = `SELECT pg_advisory_xact_lock_shared(${LOCK.fabric}, 0), pg_advisory_xact_lock(${LOCK.tree}, hashtext($1))`;
const LOCK_TREE = prepared('lock_tree', TREE_LOCKS);

/** Waits out every start, step and revoke, and holds off new ones. */
export function lockFabric(tx: Transaction): void {
  tx.send(`SELECT pg_advisory_xact_lock(${LOCK.fabric}, 0)`);
}

/** Starts go one at a time, which keeps the cap exact. */
export function lockStarts(tx: Transaction): void {
  tx.send(SHARE_FABRIC);
  tx.send(LOCK_STARTS);
}

/** Comes before any change to the tokens or sessions of one tree. */
export function lockTree(tx: Transaction, rootId: string): void {
  tx.send(LOCK_TREE, [rootId]);
}

/** Uploads reserve room one at a time, which keeps their quotas exact. It is never held with another of these locks. */
export function lockUploads(tx: Transaction): void {
  tx.send(`SELECT pg_advisory_xact_lock(${LOCK.uploads}, 0)`);
}
