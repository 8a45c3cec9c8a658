import { timingSafeEqual } from 'node:crypto';
import type { Keyring } from '../../store/keyring.js';

/** OAuth's ids and tokens carry their own content, so that nobody without credentials can make the fabric store a row. */

export function sameBytes(ours: Buffer | undefined, theirs: Buffer): boolean {
  return ours?.length === theirs.length && timingSafeEqual(ours, theirs);
}

/** Anyone can read the result, and nobody can alter it. */
export function signed(keyring: Keyring, purpose: string, value: object): string {
  const content = Buffer.from(JSON.stringify(value)).toString('base64url');
  return `${content}.${keyring.sign(purpose, content).toString('base64url')}`;
}

export function readSigned<Value>(keyring: Keyring, purpose: string, text: string): Value | undefined {
  const [content = '', signature = ''] = text.split('.');
  const given = Buffer.from(signature, 'base64url');
  if (!sameBytes(keyring.signLike(given, purpose, content), given)) return undefined;
  return JSON.parse(Buffer.from(content, 'base64url').toString());
}

/** The prefix says what kind of credential it is, to people and to scanners for leaked secrets. */
type Prefix = 'pfcode_' | 'pfaccess_' | 'pfrefresh_';

export function sealed(keyring: Keyring, prefix: Prefix, value: object): string {
  return prefix + keyring.encrypt(value, prefix).toString('base64url');
}

/** Like a JWT, a credential stops working when the secret that sealed it is retired. */
export function unseal<Value>(keyring: Keyring, prefix: Prefix, text: string): Value | undefined {
  const bytes = Buffer.from(text.slice(prefix.length), 'base64url');
  const trusted = [...keyring.jwtKeys.keys()].some((keyId) => bytes.toString('hex').startsWith(keyId));
  try {
    return trusted && text.startsWith(prefix) ? keyring.decrypt<Value>(bytes, prefix) : undefined;
  } catch {
    return undefined;
  }
}
