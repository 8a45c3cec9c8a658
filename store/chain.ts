import type { Keyring } from './keyring.js';

/**
 * Keyed hash chains. A row's MAC covers its fields and the head before it; the new head is a second MAC over that.
 * Earlier heads are stored nowhere, so without the key a chain cannot be cut short and given a matching head.
 */

export type ChainName = 'steps' | 'sessions' | 'authority';

export function rowMac(keyring: Keyring, head: Buffer, fields: unknown[]): Buffer {
  return keyring.sign('row', [head.toString('base64'), fields]);
}

export function rowMatches(keyring: Keyring, head: Buffer, fields: unknown[], mac: Buffer): boolean {
  return keyring.signLike(mac, 'row', [head.toString('base64'), fields])?.equals(mac) ?? false;
}

/** Undefined when the row was signed with a secret that the keyring lacks. */
export function headAfter(keyring: Keyring, chain: ChainName, mac: Buffer): Buffer | undefined {
  return keyring.signLike(mac, chain, mac.toString('base64'));
}

export function newHead(keyring: Keyring, chain: ChainName, mac: Buffer): Buffer {
  return keyring.sign(chain, mac.toString('base64'));
}
