import { readFile } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { packagePath } from '../../../store/package-path.js';
import type { ConnectedPhone } from './connected-phone.js';
import { KEYBOARD_HELPER, SNAPSHOT_HELPER } from './fabric-packages.js';
import { failureCodeIn, streamInstall } from './packages.js';
import { type Script, sh } from './script.js';
import { verifyApk } from './verify-apk.js';

// Some phones ask on their screen before they install, and wait for an answer.
const INSTALL_TIMEOUT_MS = 60_000;

/** For each helper, a script that succeeds only while the installed file is the one that was shipped. */
export interface InstalledHelpers {
  snapshotIsIntact: Script;
  keyboardIsIntact: Script;
}

const fileOf = (name: string) => packagePath(`dist/android-helpers/${name}.apk`);
const verify = (phone: ConnectedPhone, name: string) => verifyApk(phone, name, fileOf(name));

export async function findHelpers(phone: ConnectedPhone): Promise<InstalledHelpers | undefined> {
  const snapshotIsIntact = await verify(phone, SNAPSHOT_HELPER);
  const keyboardIsIntact = snapshotIsIntact && (await verify(phone, KEYBOARD_HELPER));
  return snapshotIsIntact && keyboardIsIntact && { snapshotIsIntact, keyboardIsIntact };
}

/** Installs whichever helper is missing or is not the shipped file. Returns the reason if the phone will not have it. */
export async function installHelpers(phone: ConnectedPhone): Promise<InstalledHelpers | string> {
  for (const name of [SNAPSHOT_HELPER, KEYBOARD_HELPER]) {
    if (await verify(phone, name)) continue;
    const bytes = await readFile(fileOf(name));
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
