import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasPermission, lacking, permissionDenial } from '../core/checks.js';
import { FabricError } from '../core/errors.js';
import { tokenDead } from '../core/lifecycle.js';
import type { Settings } from '../core/settings.js';
import { readLiveToken } from '../store/tokens.js';
import { storeUpload, UPLOAD_CHUNK_BYTES } from '../store/uploads.js';
import { readApkPackage } from './apk.js';
import { presentedToken } from './callers.js';
import type { Request } from './handlers/handler.js';

export function checkUploadSize({ PHONE_MAX_UPLOAD_MB: limit }: Settings, bytes: number): void {
  if (bytes > limit * 1024 * 1024)
    throw new FabricError('too_large', `An APK may be ${limit} MB at most.`, { limit_mb: limit });
}

/** An owner uploads for itself, and an agent for its token's issuer. */
async function ownerOf({ store, settings, caller }: Request): Promise<string> {
  const { permissions } = caller.principal;
  if (!caller.token && permissions.includes('phone.install')) return caller.id;
  if (!caller.token && permissions.length > 0) throw lacking('phone.install');
  const { id, issuer } = presentedToken(caller);
  const token = await readLiveToken(store.db, id);
  if (token.status !== 'active') throw tokenDead(token.status);
  const denial = permissionDenial(token, settings.PHONE_USE_MODE);
  if (denial || !hasPermission(token, 'phone.install')) throw denial ?? lacking('phone.install');
  return issuer;
}

/** Streams an APK through a temporary file, because a zip is read from its end. */
export async function receiveApk(request: Request): Promise<{ id: string; package: string }> {
  const owner = await ownerOf(request);
  const folder = await mkdtemp(join(tmpdir(), 'phone-fabric-upload-'));
  const path = join(folder, 'app.apk');
  let sizeBytes = 0;
  async function* counted() {
    for await (const chunk of request.apk ?? []) {
      sizeBytes += chunk.length;
      checkUploadSize(request.settings, sizeBytes);
      yield chunk;
    }
  }
  try {
    await pipeline(counted, createWriteStream(path));
    const app = await readApkPackage(path);
    const chunks = () => createReadStream(path, { highWaterMark: UPLOAD_CHUNK_BYTES });
    return {
      id: await storeUpload(request.store.db, {
        owner,
        rootId: request.caller.token?.root_id ?? null,
        package: app,
        sizeBytes,
        chunks,
      }),
      package: app,
    };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
