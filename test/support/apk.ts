import { crc32, deflateRawSync } from 'node:zlib';

const NONE = 0xffffffff;
const STRING_VALUE = 0x03000008;

const u16 = (...values: number[]) => Buffer.from(Uint16Array.from(values).buffer);
const u32 = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);

function chunk(type: number, header: Buffer, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  return Buffer.concat([u16(type, 8 + header.length), u32(8 + header.length + body.length), header, body]);
}

function stringPool(strings: string[]): Buffer {
  const encoded = strings.map((text) => Buffer.concat([u16(text.length), Buffer.from(text, 'utf16le'), u16(0)]));
  const offsets = encoded.map((_, index) => Buffer.concat(encoded.slice(0, index)).length);
  const data = Buffer.concat(encoded);
  const header = u32(strings.length, 0, 0, 28 + 4 * strings.length, 0);
  return chunk(0x0001, header, u32(...offsets), data, Buffer.alloc(data.length % 4));
}

/** A compiled manifest whose root has one `package` attribute for each name. */
export const buildManifest = (...packageNames: string[]) => manifestOf(packageNames);

function manifestOf(packageNames: string[], split?: string): Buffer {
  const attributes = packageNames.map((_, index) => u32(NONE, 1, 2 + index, STRING_VALUE, 2 + index));
  const splitAt = 2 + packageNames.length;
  if (split) attributes.push(u32(NONE, splitAt, splitAt + 1, STRING_VALUE, splitAt + 1));
  return chunk(
    0x0003,
    Buffer.alloc(0),
    stringPool(['manifest', 'package', ...packageNames, ...(split ? ['split', split] : [])]),
    chunk(0x0102, u32(1, NONE), u32(NONE, 0), u16(20, 20, attributes.length, 0, 0, 0), ...attributes),
    chunk(0x0103, u32(1, NONE), u32(NONE, 0)),
  );
}

/** Writes whatever it is given, duplicate names and false sizes included. */
export function buildZip(entries: { name: string; data: Buffer; deflate?: boolean; statedSize?: number }[]): Buffer {
  const [files, directory]: [Buffer[], Buffer[]] = [[], []];
  let offset = 0;
  for (const { name, data, deflate, statedSize = data.length } of entries) {
    const [stored, nameBytes] = [deflate ? deflateRawSync(data) : data, Buffer.from(name)];
    const sizes = u32(crc32(data), stored.length, statedSize);
    const common = Buffer.concat([u16(20, 0, deflate ? 8 : 0, 0, 0x21), sizes, u16(nameBytes.length, 0)]);
    const file = Buffer.concat([u32(0x04034b50), common, nameBytes, stored]);
    directory.push(Buffer.concat([u32(0x02014b50), u16(20), common, u16(0, 0, 0), u32(0, offset), nameBytes]));
    files.push(file);
    offset += file.length;
  }
  const listing = Buffer.concat(directory);
  const end = [u32(0x06054b50), u16(0, 0, entries.length, entries.length), u32(listing.length, offset), u16(0)];
  return Buffer.concat([...files, listing, ...end]);
}

/** A minimal unsigned APK, larger by about `paddingBytes`. */
export function buildApk(packageName: string, { paddingBytes = 0, split = '' } = {}): Buffer {
  return buildZip([
    { name: 'AndroidManifest.xml', data: manifestOf([packageName], split), deflate: true },
    { name: 'assets/padding', data: Buffer.alloc(paddingBytes) },
  ]);
}
