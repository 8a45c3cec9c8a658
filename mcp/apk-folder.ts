import { constants } from 'node:fs';
import { type FileHandle, open, readdir, realpath } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import { FabricError } from '../core/errors.js';

const MAX_NAMES_SHOWN = 50;
const isApk = (name: string) => /\.(apks?|xapk)$/i.test(name);

async function openWithin(folder: string, name: string): Promise<FileHandle | undefined> {
  const root = await realpath(folder);
  const path = await realpath(resolve(root, name));
  if (!path.startsWith(join(root, sep)) || !isApk(path)) return undefined;
  // O_NONBLOCK, because opening a named pipe would otherwise never return.
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  if ((await file.stat()).isFile()) return file;
  await file.close();
}

/** Opens an APK that really lies in the folder. Outside and missing get one answer, so paths cannot be probed. */
export async function openApk(folder: string, name: string): Promise<FileHandle> {
  const file = await openWithin(folder, name).catch(() => undefined);
  if (file) return file;
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const apks = entries.filter((it) => it.isFile() && isApk(it.name)).map((it) => it.name);
  throw new FabricError('invalid_request', 'file: must be an APK inside the APK folder; details.apks lists them', {
    field: 'file',
    apks: apks.sort().slice(0, MAX_NAMES_SHOWN),
  });
}
