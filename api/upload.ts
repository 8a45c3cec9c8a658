import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { allowsApp, type Caveats } from '../core/caveats.js';
import { hasPermission, lacking, permissionDenial } from '../core/checks.js';
import { FabricError } from '../core/errors.js';
import { tokenDead } from '../core/lifecycle.js';
import { checkUploadSize } from '../core/upload-quota.js';
import { readLiveToken } from '../store/tokens.js';
import { discardUpload, finishUpload, reserveUpload, storeChunk, UPLOAD_CHUNK_BYTES } from '../store/uploads.js';
import { readApkPackage } from './apk.js';
import { unpackBundle } from './apk-bundle.js';
import { presentedToken } from './callers.js';
import type { Request } from './handlers/handler.js';

// A stream need not state its length, so room is reserved as it arrives, this far ahead at most.
const RESERVE_AHEAD_BYTES = 4 * UPLOAD_CHUNK_BYTES;

/** An owner uploads for itself, and an agent for its token's issuer, within its caveats. */
async function senderOf({ store, settings, caller }: Request): Promise<{ owner: string; caveats?: Caveats }> {
  const { permissions } = caller.principal;
  if (!caller.token && permissions.includes('phone.install')) return { owner: caller.id };
  if (!caller.token && permissions.length > 0) throw lacking('phone.install');
  const { id, issuer } = presentedToken(caller);
  const token = await readLiveToken(store.db, id);
  if (token.status !== 'active') throw tokenDead(token.status);
  const denial = permissionDenial(token, settings.PHONE_USE_MODE);
  if (denial || !hasPermission(token, 'phone.install')) throw denial ?? lacking('phone.install');
  return { owner: issuer, caveats: token.caveats };
}

function notAllowed(app: string): FabricError {
  const message = `This APK is ${app}, which the token's allowlist does not name. It was not kept. Ask your owner.`;
  return new FabricError('app_not_allowed', message, { package: app });
}

/** The file has no name once this returns, so the system frees it however the process ends. */
async function openNamelessFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `phone-fabric-upload-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  await unlink(path);
  return file;
}

/** Writes the body to the file and returns its size. No byte is written before `reserve` has found room for it. */
async function receive(request: Request, file: FileHandle, reserve: (bytes: number) => Promise<void>): Promise<number> {
  let [sizeBytes, reservedBytes] = [0, 0];
  for await (const chunk of request.apk ?? []) {
    sizeBytes += chunk.length;
    checkUploadSize(request.settings, sizeBytes);
    if (sizeBytes > reservedBytes) {
      reservedBytes = Math.min(sizeBytes + RESERVE_AHEAD_BYTES, request.settings.PHONE_MAX_UPLOAD_MB * 1024 * 1024);
      await reserve(reservedBytes);
    }
    await request.received(chunk.length);
    await file.appendFile(chunk);
  }
  return sizeBytes;
}

/** Streams an APK through a temporary file, because a zip is read from its end. */
export async function receiveApk(request: Request): Promise<{ id: string; package: string }> {
  const { store, settings: limits, inTurn } = request;
  const { owner, caveats } = await inTurn(() => senderOf(request));
  const upload = { id: randomUUID(), owner, rootId: request.caller.token?.root_id ?? null };
  const reserve = (bytes: number, displace = false) =>
    inTurn(() => reserveUpload(store.db, upload, { bytes, limits, displace }));

  await reserve(0);
  const files: FileHandle[] = [];
  const newFile = async () => files[files.push(await openNamelessFile()) - 1] as FileHandle;
  const checkApp = (app: string) => {
    if (caveats && !allowsApp(caveats, app)) throw notAllowed(app);
  };
  try {
    const received = await newFile();
    const size = await receive(request, received, reserve);
    const makeRoom = async (bytes: number) => {
      checkUploadSize(limits, bytes);
      await reserveUpload(store.db, upload, { bytes: Math.max(bytes, size), limits, displace: false });
      return newFile();
    };
    const bundle = await inTurn(() => unpackBundle(received, makeRoom, checkApp));
    const app = bundle?.package ?? (await inTurn(() => readApkPackage(received)));
    checkApp(app);
    const { file, parts } = bundle ?? { file: received, parts: [{ start: 0, size }] };
    await reserve(
      parts.reduce((bytes, part) => bytes + part.size, 0),
      true,
    );
    let position = 0;
    for (const part of parts) {
      // Each part begins a chunk of its own, so that it can be read by itself.
      for (let done = 0; done < part.size; done += UPLOAD_CHUNK_BYTES) {
        await inTurn(async () => {
          const buffer = Buffer.alloc(Math.min(UPLOAD_CHUNK_BYTES, part.size - done));
          await file.read({ buffer, position: part.start + done });
          await storeChunk(store.db, upload.id, position++, buffer);
        });
      }
    }
    await finishUpload(store.db, upload.id, app, bundle && parts.map((part) => part.size));
    return { id: upload.id, package: app };
  } catch (error) {
    // If this fails too, the reservation lapses by itself.
    await discardUpload(store.db, upload.id).catch(() => {});
    throw error;
  } finally {
    await Promise.all(files.map((file) => file.close()));
  }
}
