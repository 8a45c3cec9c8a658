import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { packagePath } from '../../../store/package-path.js';
import { type ConnectedPhone, forUser } from './connected-phone.js';
import { KEYBOARD_HELPER, SNAPSHOT_HELPER } from './fabric-packages.js';
import { failureCodeIn, streamInstall } from './packages.js';
import { type Script, sh } from './script.js';

// Some phones ask on their screen before they install, and wait for an answer.
const INSTALL_TIMEOUT_MS = 60_000;

/**
 * For each helper, a script that succeeds only while the installed file is the one that was shipped. The helpers are
 * signed with a key that anyone has, so any app could be installed over one, and would then run with the shell's rights.
 */
export interface InstalledHelpers {
  snapshotIsIntact: Script;
  keyboardIsIntact: Script;
}

async function shipped(name: string) {
  const bytes = await readFile(packagePath(`dist/android-helpers/${name}.apk`));
  return { bytes, sha256: createHash('sha256').update(bytes).digest('hex') };
}

/** Every install gets a new path, so the check also fails once the app has been replaced or has gained a split. */
async function verify(phone: ConnectedPhone, name: string): Promise<Script | undefined> {
  const [[found], { sha256 }] = await Promise.all([
    phone.adb.ask([sh`pm path ${forUser(phone)} ${name}`]),
    shipped(name),
  ]);
  const [path, ...splits] = found.text.match(/(?<=^package:).+/gm) ?? [];
  if (!path || splits.length > 0) return undefined;
  const isIntact = sh`[[ $(sha256sum ${path}) = ${sha256}* ]]`;
  return (await phone.adb.ask([isIntact]))[0].status === 0 ? isIntact : undefined;
}

export async function findHelpers(phone: ConnectedPhone): Promise<InstalledHelpers | undefined> {
  const snapshotIsIntact = await verify(phone, SNAPSHOT_HELPER);
  const keyboardIsIntact = snapshotIsIntact && (await verify(phone, KEYBOARD_HELPER));
  return snapshotIsIntact && keyboardIsIntact && { snapshotIsIntact, keyboardIsIntact };
}

/** Installs whichever helper is missing or is not the shipped file. Returns the reason if the phone will not have it. */
export async function installHelpers(phone: ConnectedPhone): Promise<InstalledHelpers | string> {
  for (const name of [SNAPSHOT_HELPER, KEYBOARD_HELPER]) {
    if (await verify(phone, name)) continue;
    const { bytes } = await shipped(name);
    // Android will not install over a newer version, or over another signature.
    await phone.adb.ask([sh`pm uninstall ${name}`]);
    const apk = { package: name, sizeBytes: bytes.length, open: () => Readable.from([bytes]) };
    const printed = await streamInstall(phone, apk, INSTALL_TIMEOUT_MS).catch(async () => {
      // This throws if it was the connection that failed.
      await phone.adb.ask([sh`:`]);
      return undefined;
    });
    if (printed === undefined) return 'the install of the helper apps did not finish: look for a prompt on the phone';
    if (!/^Success/m.test(printed)) return `the phone refused to install the helper apps (${failureCodeIn(printed)})`;
  }
  return (
    (await findHelpers(phone)) ?? 'the helper apps on the phone do not have the hashes of those that were installed'
  );
}
