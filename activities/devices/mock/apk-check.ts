import { FabricError } from '../../../core/errors.js';
import type { Apk } from '../phone.js';

const ZIP_START = Buffer.from('PK\x03\x04', 'latin1');
const ZIP_END = Buffer.from('PK\x05\x06', 'latin1');
// The end record, and the longest comment that may follow it.
const ZIP_TAIL_BYTES = 22 + 0xffff;

/** Takes in the whole APK, as a phone would, and refuses one that is not a complete zip of the stated size. */
export async function receiveApk(apk: Apk): Promise<void> {
  for (const [part, sizeBytes] of apk.partSizes?.entries() ?? []) {
    await receiveApk({ package: apk.package, sizeBytes, open: () => apk.open(part) });
  }
  if (apk.partSizes) return;
  let [head, tail, sizeBytes] = [Buffer.alloc(0), Buffer.alloc(0), 0];
  for await (const chunk of apk.open()) {
    if (head.length < ZIP_START.length) head = Buffer.concat([head, chunk.subarray(0, ZIP_START.length - head.length)]);
    tail = Buffer.concat([tail, chunk.subarray(-ZIP_TAIL_BYTES)]).subarray(-ZIP_TAIL_BYTES);
    sizeBytes += chunk.length;
  }
  if (sizeBytes !== apk.sizeBytes || !head.equals(ZIP_START) || !tail.includes(ZIP_END)) {
    throw new FabricError('install_failed', `${apk.package} was not installed: INSTALL_PARSE_FAILED_NOT_APK.`);
  }
}
