import type { FileHandle } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { type Entry, fromRandomAccessReaderPromise, RandomAccessReader, type ZipFile } from 'yauzl';
import { FabricError, messageOf } from '../core/errors.js';
import { type ApkIdentity, identityIn } from './apk-manifest.js';

const MANIFEST = Buffer.from('AndroidManifest.xml');
const MAX_MANIFEST_BYTES = 8 * 1024 * 1024;
const ZIP64_LOCATOR = Buffer.from('PK\x06\x07', 'latin1');
// The 20-byte ZIP64 locator comes just before the 22-byte end record.
const LOCATOR_TO_COMMENT_BYTES = 42;
const READ_AHEAD_BYTES = 128 * 1024;

/** yauzl reads twice for each entry, which takes seconds on a large APK if every read goes to the file. */
class ReadAhead extends RandomAccessReader {
  private block = { start: 0, bytes: Buffer.alloc(0) };

  /** The zip begins `offset` bytes into the file. */
  constructor(
    private readonly file: FileHandle,
    private readonly offset: number,
  ) {
    super();
  }

  async bytesAt(position: number, length: number): Promise<Buffer> {
    if (position < this.block.start || position + length > this.block.start + this.block.bytes.length) {
      const into = Buffer.alloc(Math.max(length, READ_AHEAD_BYTES));
      const read = await this.file.read({ buffer: into, position: this.offset + position });
      this.block = { start: position, bytes: read.buffer.subarray(0, read.bytesRead) };
    }
    return this.block.bytes.subarray(position - this.block.start).subarray(0, length);
  }

  override read(into: Buffer, offset: number, length: number, position: number, done: ReadCallback): void {
    this.bytesAt(position, length).then((bytes) => done(null, bytes.copy(into, offset)), done);
  }

  override _readStreamForRange(start: number, end: number) {
    return Readable.from(this.blocks(start, end), { objectMode: false });
  }

  private async *blocks(start: number, end: number) {
    for (let at = start; at < end; at += READ_AHEAD_BYTES) yield this.bytesAt(at, Math.min(READ_AHEAD_BYTES, end - at));
  }
}

type ReadCallback = (error: Error | null, bytesRead?: number) => void;

/** A ZIP64 archive has two tables of contents, which may differ. Refusing it also caps the entries at 65,535. */
async function refuseZip64(reader: ReadAhead, zip: ZipFile): Promise<void> {
  const position = zip.fileSize - zip.comment.length - LOCATOR_TO_COMMENT_BYTES;
  if (position < 0) return;
  if (ZIP64_LOCATOR.equals(await reader.bytesAt(position, ZIP64_LOCATOR.length)))
    throw new Error('it is a ZIP64 archive');
}

export const isManifest = (entry: Entry) => entry.fileNameRaw.equals(MANIFEST);

async function manifestEntry(zip: ZipFile): Promise<Entry> {
  let found: Entry | undefined;
  for await (const entry of zip.eachEntry()) {
    if (!isManifest(entry)) continue;
    if (found) throw new Error(`it holds ${MANIFEST} twice`);
    found = entry;
  }
  if (!found) throw new Error(`it holds no ${MANIFEST}`);
  // yauzl stops inflating an entry that passes its stated size.
  if (found.uncompressedSize > MAX_MANIFEST_BYTES) throw new Error(`its manifest is over ${MAX_MANIFEST_BYTES} bytes`);
  return found;
}

export async function openZip(file: FileHandle, part?: { start: number; size: number }): Promise<ZipFile> {
  const reader = new ReadAhead(file, part?.start ?? 0);
  // Android compares names as bytes, and ignores the extra field that can rename an entry when it is decoded.
  const options = { decodeStrings: false, autoClose: false };
  const zip = await fromRandomAccessReaderPromise(reader, part?.size ?? (await file.stat()).size, options);
  await refuseZip64(reader, zip);
  return zip;
}

export async function readIdentity(file: FileHandle, part?: { start: number; size: number }): Promise<ApkIdentity> {
  const zip = await openZip(file, part);
  return identityIn(await buffer(await zip.openReadStreamPromise(await manifestEntry(zip))));
}

export async function refusingBadApks<Result>(read: () => Promise<Result>): Promise<Result> {
  try {
    return await read();
  } catch (error) {
    // A failure of our own disk is not the upload's fault.
    if (error instanceof FabricError || (error instanceof Error && 'syscall' in error)) throw error;
    throw new FabricError('invalid_request', `The upload is not a usable APK: ${messageOf(error)}`);
  }
}

/** The package that Android would install this file as. The allowlist rests on it, so any ambiguity is refused. */
export async function readApkPackage(file: FileHandle): Promise<string> {
  return (await refusingBadApks(() => readIdentity(file))).package;
}
