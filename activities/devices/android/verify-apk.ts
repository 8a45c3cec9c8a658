import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { type Script, sh } from './script.js';

/**
 * If the installed app is this very file, gives a script that succeeds only while it stays so. The fabric's own apps are
 * signed with keys that anyone has, so any app could be installed over one, and would then run with the shell's rights.
 * Every install gets a new path, so the script also fails once the app has been replaced or has gained a split.
 */
export async function verifyApk(phone: ConnectedPhone, name: string, file: string): Promise<Script | undefined> {
  const [[found], bytes] = await Promise.all([phone.adb.ask([sh`pm path ${forUser(phone)} ${name}`]), readFile(file)]);
  const [path, ...splits] = found.text.match(/(?<=^package:).+/gm) ?? [];
  if (!path || splits.length > 0) return undefined;
  const isIntact = sh`[[ $(sha256sum ${path}) = ${createHash('sha256').update(bytes).digest('hex')}* ]]`;
  return (await phone.adb.ask([isIntact]))[0].status === 0 ? isIntact : undefined;
}
