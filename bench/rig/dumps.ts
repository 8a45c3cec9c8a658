import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { dumpNames, readDump, SCREENS } from '../../test/screen/dumps.js';

/** The smallest and the largest captured screen, by characters. */
export function extremeDumps() {
  const dumps = dumpNames(SCREENS)
    .map((name) => ({ name, path: join(SCREENS, name), characters: readDump(SCREENS, name).length }))
    .sort((a, b) => a.characters - b.characters);
  const [smallest, largest] = [dumps[0], dumps.at(-1)];
  if (!smallest || !largest) throw new Error(`PHONE_TEST_SCREENS: ${SCREENS} holds no .xml dumps`);
  return [
    { size: 'smallest', ...smallest },
    { size: 'largest', ...largest },
  ];
}

/** Makes a folder from which the Gallery shows those two, in that order. */
export function makeGallery(folder: string): string {
  mkdirSync(folder, { recursive: true });
  for (const [page, { path }] of extremeDumps().entries()) copyFileSync(path, join(folder, `${page}.xml`));
  return folder;
}
