import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** The Encoding Standard's "decode": UTF-8, unless a byte-order mark says UTF-16. */
export function decodeDump(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, 'utf-8');
}
