import type { FileHandle } from 'node:fs/promises';
import type { Entry, ZipFile } from 'yauzl';
import { isManifest, openZip, readIdentity, refusingBadApks } from './apk.js';

/** Split APKs, as bundletool (`.apks`) and app stores (`.xapk`) pack them: a zip of APKs. */

const MAX_PARTS = 256;
// bundletool also writes whole APKs for phones before Android 5, and copies for instant apps and system images.
const NOT_FOR_THIS_PHONE = /^(standalones|instant|system|archive)\/|^__MACOSX\/|(^|\/)\._/;

export interface Bundle {
  package: string;
  file: FileHandle;
  /** Where each part to install lies in the unpacked file. */
  parts: { start: number; size: number }[];
}

const nameOf = (entry: Entry) => entry.fileNameRaw.toString();

/** The APKs in a zip that is not itself an APK. */
async function apksIn(zip: ZipFile): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const entry of zip.eachEntry()) {
    if (isManifest(entry)) return [];
    entries.push(entry);
  }
  const apks = entries.filter((it) => /\.apk$/i.test(nameOf(it)) && !NOT_FOR_THIS_PHONE.test(nameOf(it)));
  if (apks.length > MAX_PARTS) throw new Error(`it holds more than ${MAX_PARTS} APKs`);
  if (apks.length > 0 && entries.some((it) => /\.obb$/i.test(nameOf(it)))) {
    throw new Error('it needs OBB expansion files, which are not installed');
  }
  // bundletool names its variants for newer phones base-master_2.apk and so on. The first variant runs on them all.
  return apks.sort((a, b) => nameOf(a).length - nameOf(b).length);
}

/**
 * Unpacks a bundle's APKs into the file that `makeRoom` gives for their size, and checks the app that each one names.
 * Returns undefined if the file is no bundle.
 */
export async function unpackBundle(
  file: FileHandle,
  makeRoom: (bytes: number) => Promise<FileHandle>,
  checkApp: (app: string) => void,
): Promise<Bundle | undefined> {
  const zip = await refusingBadApks(() => openZip(file));
  const apks = await refusingBadApks(() => apksIn(zip));
  if (apks.length === 0) return undefined;
  // yauzl stops inflating an entry that passes its stated size.
  const unpacked = await makeRoom(apks.reduce((bytes, it) => bytes + it.uncompressedSize, 0));

  return refusingBadApks(async () => {
    const packages = new Set<string>();
    const bySplit = new Map<string | undefined, Bundle['parts'][number]>();
    let start = 0;
    for (const entry of apks) {
      for await (const chunk of await zip.openReadStreamPromise(entry)) await unpacked.appendFile(chunk);
      const part = { start, size: entry.uncompressedSize };
      const { package: app, split } = await readIdentity(unpacked, part);
      checkApp(app);
      packages.add(app);
      if (!bySplit.has(split)) bySplit.set(split, part);
      else if (!/_\d+\.apk$/.test(nameOf(entry))) throw new Error('it holds two builds of one part, so send one');
      start += part.size;
    }
    const [app, other] = packages;
    if (other) throw new Error(`its parts belong to different apps, ${app} and ${other}`);
    if (!app || !bySplit.has(undefined)) throw new Error('it holds no base APK');
    return { package: app, file: unpacked, parts: [...bySplit.values()] };
  });
}
