import { packageName } from '../core/fields.js';

/**
 * Reads the root element's attributes in a compiled AndroidManifest.xml, in the layout of Android's ResourceTypes.h. The parsers on npm
 * are unmaintained, and trust the sizes in a file or assume the usual ones, so a crafted file could name one package
 * to them and another to Android. This accepts only the layout that Android's build tools write.
 */

const CHUNK_TYPE = { stringPool: 0x0001, document: 0x0003, startElement: 0x0102 };
const FIRST_NODE_TYPE = 0x0100;
const LAST_NODE_TYPE = 0x017f;
const CHUNK_HEADER_BYTES = 8;
const STRING_POOL_HEADER_BYTES = 28;
const NODE_HEADER_BYTES = 16;
// An element's own fields take this many bytes, and so does each of its attributes.
const RECORD_BYTES = 20;
const TYPED_VALUE_BYTES = 8;
const UTF8_FLAG = 0x100;
const STRING_TYPE = 0x03;
const NO_STRING = 0xffffffff;
// No string that is read here is longer in a valid manifest, so longer ones are not decoded.
const MAX_STRING_UNITS = 255;

interface Chunk {
  type: number;
  headerBytes: number;
  /** The whole chunk. Reading past its end throws. */
  bytes: Buffer;
}

function demand(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Error(otherwise);
}

function chunkAt(parent: Buffer, offset: number): Chunk {
  const [headerBytes, size] = [parent.readUInt16LE(offset + 2), parent.readUInt32LE(offset + 4)];
  const fits = headerBytes >= CHUNK_HEADER_BYTES && headerBytes <= size && offset + size <= parent.length;
  demand(fits, 'a chunk has an impossible size');
  return { type: parent.readUInt16LE(offset), headerBytes, bytes: parent.subarray(offset, offset + size) };
}

/** A length takes one unit, or two if the top bit of the first is set. */
function lengthAt(bytes: Buffer, offset: number, unitBytes: 1 | 2): { length: number; end: number } {
  const topBit = 2 ** (8 * unitBytes - 1);
  const first = bytes.readUIntLE(offset, unitBytes);
  if (first < topBit) return { length: first, end: offset + unitBytes };
  const length = (first - topBit) * 2 * topBit + bytes.readUIntLE(offset + unitBytes, unitBytes);
  return { length, end: offset + 2 * unitBytes };
}

function stringAt({ bytes }: Chunk, index: number): string | undefined {
  if (index >= bytes.readUInt32LE(8)) return undefined;
  const start = bytes.readUInt32LE(20) + bytes.readUInt32LE(STRING_POOL_HEADER_BYTES + 4 * index);
  const unitBytes = bytes.readUInt32LE(16) & UTF8_FLAG ? 1 : 2;
  const chars = lengthAt(bytes, start, unitBytes);
  // A UTF-8 string states its length in UTF-16 first, and then in bytes.
  const { length, end: textStart } = unitBytes === 1 ? lengthAt(bytes, chars.end, 1) : chars;
  demand(length <= MAX_STRING_UNITS, 'a name is too long');
  const textEnd = textStart + length * unitBytes;
  const text = bytes.toString(unitBytes === 1 ? 'utf8' : 'utf16le', textStart, textEnd);
  demand(text.length === chars.length && bytes.readUIntLE(textEnd, unitBytes) === 0, 'a string has a false length');
  return text;
}

/** The string pool and the root element. */
function rootOf(manifest: Buffer): { pool: Chunk; element: Chunk } {
  const document = chunkAt(manifest, 0);
  demand(document.type === CHUNK_TYPE.document, 'it has no document header');
  let pool: Chunk | undefined;
  let nodesBegan = false;
  for (let offset = document.headerBytes; ; ) {
    const chunk = chunkAt(document.bytes, offset);
    offset += chunk.bytes.length;
    if (chunk.type === CHUNK_TYPE.stringPool) {
      // Android takes the last pool before the first node, and ignores any after it.
      demand(!pool, 'it has two string pools');
      demand(!nodesBegan && chunk.headerBytes === STRING_POOL_HEADER_BYTES, 'its string pool has an unusual layout');
      pool = chunk;
    }
    nodesBegan ||= chunk.type >= FIRST_NODE_TYPE && chunk.type <= LAST_NODE_TYPE;
    if (chunk.type !== CHUNK_TYPE.startElement) continue;
    demand(pool, 'it has no string pool');
    return { pool, element: chunk };
  }
}

function readRoot(manifest: Buffer) {
  const { pool, element } = rootOf(manifest);
  const fields = element.bytes.subarray(NODE_HEADER_BYTES);
  const [start, stride, count] = [fields.readUInt16LE(8), fields.readUInt16LE(10), fields.readUInt16LE(12)];
  const usual = element.headerBytes === NODE_HEADER_BYTES && start === RECORD_BYTES && stride === RECORD_BYTES;
  demand(usual && RECORD_BYTES * (1 + count) <= fields.length, 'an element has an unusual layout');
  const named = (name: string) =>
    Array.from({ length: count }, (_, index) => fields.subarray(RECORD_BYTES * (1 + index)))
      .filter((attribute) => stringAt(pool, attribute.readUInt32LE(4)) === name)
      .map((attribute) => {
        demand(attribute.readUInt16LE(12) === TYPED_VALUE_BYTES, 'an attribute has an unusual layout');
        return {
          inNamespace: attribute.readUInt32LE(0) !== NO_STRING,
          raw: stringAt(pool, attribute.readUInt32LE(8)),
          typed: attribute.readUInt8(15) === STRING_TYPE ? stringAt(pool, attribute.readUInt32LE(16)) : undefined,
        };
      });
  return { name: stringAt(pool, fields.readUInt32LE(4)), packages: named('package'), split: named('split')[0]?.raw };
}

export interface ApkIdentity {
  package: string;
  /** Which part of a split APK this is. The base has no name. */
  split?: string;
}

/** What a compiled AndroidManifest.xml names. Throws an Error that says why there is not exactly one package. */
export function identityIn(manifest: Buffer): ApkIdentity {
  let root: ReturnType<typeof readRoot>;
  try {
    root = readRoot(manifest);
  } catch (error) {
    const cause = error instanceof RangeError ? 'it ends too soon' : (error as Error).message;
    throw new Error(`its manifest is not sound binary XML (${cause})`, { cause: error });
  }
  demand(root.name === 'manifest', 'its manifest has no <manifest> element');
  const [attribute, duplicate] = root.packages;
  demand(attribute && !attribute.inNamespace, 'its manifest names no package');
  // An attribute holds its value twice, raw and typed, and different parts of Android read different ones.
  demand(!duplicate && attribute.raw === attribute.typed, 'its manifest names more than one package');
  const name = packageName.safeParse(attribute.raw);
  demand(name.success, 'its package name is not valid');
  return { package: name.data, split: root.split || undefined };
}
