import { mkdtemp, open, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SERVER_APK_PATH, TEST_APK_PATH } from 'appium-uiautomator2-server';
import fc from 'fast-check';
import { afterAll, expect, it } from 'vitest';
import { readApkPackage } from '../../api/apk.js';
import { buildApk, buildManifest, buildZip } from '../support/apk.js';

const folder = await mkdtemp(join(tmpdir(), 'apk-'));
afterAll(() => rm(folder, { recursive: true }));

async function readPath(path: string, flags = 'r') {
  const file = await open(path, flags);
  return readApkPackage(file).finally(() => file.close());
}

async function read(bytes: Buffer) {
  const path = join(folder, 'upload');
  await writeFile(path, bytes);
  return readPath(path);
}

const name = 'AndroidManifest.xml';
const manifest = buildManifest('org.sample.shop');
const apkOf = (data: Buffer) => buildZip([{ name, data }]);
const POOL_AT = 8;
const ELEMENT_AT = POOL_AT + manifest.readUInt32LE(POOL_AT + 4);
const ATTRIBUTE_AT = ELEMENT_AT + 36;

function patched(offset: number, value: number): Buffer {
  const copy = Buffer.from(manifest);
  copy.writeUInt16LE(value, offset);
  return apkOf(copy);
}

/** The manifest, with its chunks replaced by these. */
function withChunks(...chunks: Buffer[]): Buffer {
  const document = Buffer.concat([manifest.subarray(0, POOL_AT), ...chunks]);
  document.writeUInt32LE(document.length, 4);
  return apkOf(document);
}

const [pool, elements] = [manifest.subarray(POOL_AT, ELEMENT_AT), manifest.subarray(ELEMENT_AT)];
const namespaceNode = Buffer.from(Uint32Array.of(0x00100100, 24, 1, 0xffffffff, 0, 0).buffer);

/** Newer build tools may write the pool in UTF-8, where a length over 127 takes two bytes. */
function utf8Pool(...strings: string[]): Buffer {
  const lengthOf = ({ length }: string) => (length < 128 ? [length] : [0x80, length]);
  const encoded = strings.map((text) => Buffer.from([...lengthOf(text), ...lengthOf(text), ...Buffer.from(text), 0]));
  const offsets = encoded.map((_, index) => Buffer.concat(encoded.slice(0, index)).length);
  const [data, dataAt] = [Buffer.concat(encoded, 256), 28 + 4 * strings.length];
  const header = Uint32Array.of(0x001c0001, dataAt + data.length, strings.length, 0, 0x100, dataAt, 0, ...offsets);
  return Buffer.concat([Buffer.from(header.buffer), data]);
}

function asZip64(): Buffer {
  const apk = buildApk('org.sample.shop');
  const [body, end] = [apk.subarray(0, -22), apk.subarray(-22)];
  const records = Buffer.alloc(76);
  records.write('PK\x06\x06');
  records.write('PK\x06\x07', 56);
  records.writeUInt32LE(body.length, 64);
  return Buffer.concat([body, records, end]);
}

it('reads real APKs', async () => {
  expect(await readPath(SERVER_APK_PATH)).toBe('io.appium.uiautomator2.server');
  expect(await readPath(TEST_APK_PATH)).toBe('io.appium.uiautomator2.server.test');
});

it('reads the APKs that tests build', async () => {
  expect(await read(buildApk('org.sample.shop', { paddingBytes: 100_000 }))).toBe('org.sample.shop');
});

it.each(['org.sample.shop', `org.${'a'.repeat(150)}`])('reads a manifest in UTF-8', async (app) => {
  expect(await read(withChunks(utf8Pool('manifest', 'package', app), namespaceNode, elements))).toBe(app);
});

const bomb = { name, data: Buffer.alloc(20_000_000), deflate: true };

it.each<[string, Buffer, RegExp]>([
  ['an empty file', Buffer.alloc(0), /not a zip file/],
  ['text', Buffer.from('hello '.repeat(100)), /not a zip file/],
  ['a truncated APK', buildApk('a.b').subarray(0, -30), /truncated/],
  ['an empty zip', buildZip([]), /no AndroidManifest/],
  ['an app bundle', buildZip([{ name: `base/manifest/${name}`, data: manifest }]), /no AndroidManifest/],
  ['two manifests', buildZip([manifest, buildManifest('a.b')].map((data) => ({ name, data }))), /twice/],
  ['a second table of contents', asZip64(), /ZIP64/],
  ['a manifest that inflates hugely', buildZip([bomb]), /manifest is over/],
  ['one that hides its size', buildZip([{ ...bomb, statedSize: 100 }]), /too many bytes/],
  ['a manifest in plain text', apkOf(Buffer.from('<manifest package="a.b"/>')), /not sound binary XML/],
  ['no package', apkOf(buildManifest()), /no package/],
  ['a package in a namespace', patched(ATTRIBUTE_AT + 2, 0), /no package/],
  ['two packages', apkOf(buildManifest('a.b', 'c.d')), /more than one package/],
  ['raw and typed values that differ', patched(ATTRIBUTE_AT + 8, 1), /more than one package/],
  ['a name that is no package', apkOf(buildManifest('a.b; reboot')), /name is not valid/],
  ['a chunk of no length', patched(POOL_AT + 4, 0), /impossible size/],
  ['two string pools', withChunks(pool, pool, elements), /two string pools/],
  ['a pool that Android would not read', withChunks(namespaceNode, pool, elements), /unusual layout/],
  ['a name of 5,000 letters', apkOf(buildManifest('a'.repeat(5000))), /too long/],
  ['a string with a false length', patched(POOL_AT + 40, 3), /false length/],
  ['attributes at an unusual offset', patched(ELEMENT_AT + 24, 40), /unusual layout/],
  ['a value of an unusual size', patched(ATTRIBUTE_AT + 12, 28), /unusual layout/],
])('refuses %s', async (_what, bytes, cause) => {
  await expect(read(bytes)).rejects.toMatchObject({ code: 'invalid_request', message: expect.stringMatching(cause) });
});

it('answers a damaged file with a package or invalid_request', async () => {
  const apk = apkOf(manifest);
  const damage = fc.array(fc.tuple(fc.nat(apk.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(damage, async (changes) => {
    const copy = Buffer.from(apk);
    for (const [offset, byte] of changes) copy[offset] = byte;
    const answer = await read(copy).catch((error) => error);
    expect(typeof answer === 'string' || answer.code === 'invalid_request').toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

it('does not blame the upload for a file that cannot be read', async () => {
  const path = join(folder, 'write-only');
  await writeFile(path, buildApk('a.b'));
  await expect(readPath(path, 'a')).rejects.toMatchObject({ code: 'EBADF' });
});
