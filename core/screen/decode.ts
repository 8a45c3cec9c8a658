import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { FabricError } from '../errors.js';

/** Reads UTF-8, unless a byte-order mark says UTF-16. Anything else is refused, because its labels would be garbled. */
export function decodeDump(bytes: Uint8Array): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    const message = 'It is binary data, or text in an encoding such as windows-1252. Save it as UTF-8.';
    throw new FabricError('invalid_request', message);
  }
}
