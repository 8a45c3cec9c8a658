import type { ConnectedPhone } from './connected-phone.js';
import { sh } from './script.js';

const TIMEOUT_MS = 300_000;
// These went with each app's data, and the system's services keep writing there. `find` may also complain of them.
const APP_FOLDER = /^(?:find: '?)?\/(?:sdcard|storage\/[\w-]+)\/+Android\/(?:data|obb)(?:[/:']|$)/;
// Android writes these again by itself.
const SYSTEM_FILE = /\/\.nomedia$|\/\.thumbnails\/\.database_uuid$/;

/** The shared storage, and each memory card. */
export async function storageRoots({ adb }: ConnectedPhone): Promise<string[]> {
  const [volumes] = await adb.ask([sh`sm list-volumes public`]);
  return ['/sdcard/', ...[...volumes.text.matchAll(/ mounted ([\w-]+)$/gm)].map(([, uuid]) => `/storage/${uuid}/`)];
}

/** Says what is left. */
export async function emptyStorage(phone: ConnectedPhone): Promise<string[]> {
  const roots = await storageRoots(phone);
  // The list is filtered here, because on Android 9 a `*` in `find -path` does not match a slash.
  const scripts = [sh`find ${roots} -mindepth 1 -delete`, sh`find ${roots} -type f`] as const;
  const [, left] = await phone.adb.askSlow(scripts, TIMEOUT_MS, 'Emptying the shared storage');
  const lines = left.text.split('\n').filter(Boolean);
  const isEmpty = lines.every((line) => APP_FOLDER.test(line) || SYSTEM_FILE.test(line));
  return isEmpty && (left.status === 0 || lines.length > 0) ? [] : ['shared storage is not empty'];
}
