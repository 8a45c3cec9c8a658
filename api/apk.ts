import { open } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { type Entry, openPromise, type ZipFile } from 'yauzl';
import { FabricError, messageOf } from '../core/errors.js';
import { packageInManifest } from './apk-manifest.js';

const MANIFEST = Buffer.from('AndroidManifest.xml');
const MAX_MANIFEST_BYTES = 8 * 1024 * 1024;
const ZIP64_LOCATOR = Buffer.from('PK\x06\x07', 'latin1');
// The 20-byte ZIP64 locator comes just before the 22-byte end record.
const LOCATOR_TO_COMMENT_BYTES = 42;

/** A ZIP64 archive has two tables of contents, which may differ. Refusing it also caps the entries at 65,535. */
async function refuseZip64(path: string, zip: ZipFile): Promise<void> {
  const position = zip.fileSize - zip.comment.length - LOCATOR_TO_COMMENT_BYTES;
  if (position < 0) return;
  const file = await open(path);
  const read = await file.read({ buffer: Buffer.alloc(ZIP64_LOCATOR.length), position }).finally(() => file.close());
  if (read.buffer.equals(ZIP64_LOCATOR)) throw new Error('it is a ZIP64 archive');
}

async function manifestEntry(zip: ZipFile): Promise<Entry> {
  let found: Entry | undefined;
  let splits = false;
  for await (const entry of zip.eachEntry()) {
    splits ||= entry.fileNameRaw.toString().endsWith('.apk');
    if (!entry.fileNameRaw.equals(MANIFEST)) continue;
    if (found) throw new Error(`it holds ${MANIFEST} twice`);
    found = entry;
  }
  if (!found) throw new Error(splits ? 'it is a bundle of several APKs, so send one' : `it holds no ${MANIFEST}`);
  // yauzl stops inflating an entry that passes its stated size.
  if (found.uncompressedSize > MAX_MANIFEST_BYTES) throw new Error(`its manifest is over ${MAX_MANIFEST_BYTES} bytes`);
  return found;
}

async function readManifest(path: string): Promise<Buffer> {
  // Android compares names as bytes, and ignores the extra field that can rename an entry when it is decoded.
  const zip = await openPromise(path, { decodeStrings: false, autoClose: false });
  try {
    await refuseZip64(path, zip);
    return await buffer(await zip.openReadStreamPromise(await manifestEntry(zip)));
  } finally {
    zip.close();
  }
}

/** The package that Android would install this file as. The allowlist rests on it, so any ambiguity is refused. */
export async function readApkPackage(path: string): Promise<string> {
  try {
    return packageInManifest(await readManifest(path));
  } catch (error) {
    // A failure of our own disk is not the upload's fault.
    if (error instanceof Error && 'syscall' in error) throw error;
    throw new FabricError('invalid_request', `The upload is not a usable APK: ${messageOf(error)}`);
  }
}
