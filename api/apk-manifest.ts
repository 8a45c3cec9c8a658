import BinaryXmlParser from '@devicefarmer/adbkit-apkreader/lib/apkreader/parser/binaryxml.js';
import { packageName } from '../core/fields.js';

const CHUNK_HEADER_BYTES = 8;
const STRING_POOL_HEADER_BYTES = 28;
const NODE_HEADER_BYTES = 16;
// An element's own fields take this many bytes, and so does each of its attributes.
const RECORD_BYTES = 20;

function demand(condition: boolean, otherwise: string): void {
  if (!condition) throw new Error(otherwise);
}

/**
 * The library trusts sizes and assumes the layout that Android's build tools write, while Android obeys the layout
 * that a file states. This refuses any file on which the two could disagree, or the library could run without end.
 */
class StrictParser extends BinaryXmlParser {
  private pools = 0;
  private stringChars = 0;

  override readChunkHeader() {
    const header = super.readChunkHeader();
    const { startOffset, headerSize, chunkSize } = header;
    const fits = headerSize <= chunkSize && startOffset + chunkSize <= this.buffer.length;
    demand(headerSize >= CHUNK_HEADER_BYTES && fits, 'a chunk has an impossible size');
    return header;
  }

  override readStringPool(header: BinaryXmlParser.ChunkHeader) {
    demand(++this.pools === 1, 'it has two string pools');
    demand(header.headerSize === STRING_POOL_HEADER_BYTES, 'its string pool has an unusual layout');
    super.readStringPool(header);
  }

  override readString(encoding: string) {
    const value = super.readString(encoding);
    this.stringChars += value.length;
    demand(this.stringChars <= this.buffer.length, 'its strings overlap');
    return value;
  }

  override readXmlElementStart(header: BinaryXmlParser.ChunkHeader) {
    const [start, stride, count] = [24, 26, 28].map((at) => this.buffer.readUInt16LE(header.startOffset + at));
    const usedBytes = NODE_HEADER_BYTES + RECORD_BYTES * (1 + Number(count));
    const usual = header.headerSize === NODE_HEADER_BYTES && start === RECORD_BYTES && stride === RECORD_BYTES;
    demand(usual && usedBytes <= header.chunkSize, 'an element has an unusual layout');
    super.readXmlElementStart(header);
    // The root names the package, so nothing after it need be read.
    this.buffer = this.buffer.subarray(0, this.cursor);
  }

  override readXmlAttribute() {
    const start = this.cursor;
    const attribute = super.readXmlAttribute();
    demand(this.cursor === start + RECORD_BYTES, 'an attribute has an unusual layout');
    return attribute;
  }
}

function rootOf(manifest: Buffer): BinaryXmlParser.Element | null {
  try {
    return new StrictParser(manifest).parse();
  } catch (error) {
    throw new Error(`its manifest is not sound binary XML (${(error as Error).message})`, { cause: error });
  }
}

/** The package that a compiled AndroidManifest.xml names. Throws an Error that says why there is not exactly one. */
export function packageInManifest(manifest: Buffer): string {
  const root = rootOf(manifest);
  if (root?.nodeName !== 'manifest') throw new Error('its manifest has no <manifest> element');
  const [attribute, duplicate] = root.attributes.filter(({ name }) => name === 'package');
  if (!attribute || attribute.namespaceURI !== null) throw new Error('its manifest names no package');
  // An attribute holds its value twice, raw and typed, and different parts of Android read different ones.
  demand(!duplicate && attribute.value === attribute.typedValue.value, 'its manifest names more than one package');
  const name = packageName.safeParse(attribute.value);
  if (!name.success) throw new Error('its package name is not valid');
  return name.data;
}
