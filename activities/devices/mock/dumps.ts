import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../../core/errors.js';
import { decodeDump } from '../../../core/screen/decode.js';
import type { UiNode } from '../../../core/screen/model.js';
import { parseDump } from '../../../core/screen/parse.js';
import { gallery } from './apps/gallery.js';
import type { Dump } from './scene.js';

function adopt(node: UiNode): void {
  node.package = gallery.package;
  node.children.forEach(adopt);
}

async function loadDump(folder: string, name: string): Promise<Dump> {
  const layout = parseDump(decodeDump(await readFile(join(folder, name))));
  for (const window of layout.windows.filter(({ kind }) => kind === 'app')) {
    window.package = gallery.package;
    if (window.root) adopt(window.root);
  }
  return { name, layout };
}

/** A folder's `*.xml` dumps in name order, as the Gallery's own screens. */
export async function loadDumps(folder: string): Promise<Dump[]> {
  const failing = (what: string) => (error: unknown) => {
    throw new Error(`PHONE_MOCK_SCREENS: cannot read ${what}: ${messageOf(error)}`, { cause: error });
  };
  const entries = await readdir(folder).catch(failing(`the folder ${folder}`));
  const names = entries.filter((name) => /^[^.].*\.xml$/i.test(name)).sort();
  if (names.length === 0) throw new Error(`PHONE_MOCK_SCREENS: the folder ${folder} holds no .xml dumps`);
  const dumps: Dump[] = [];
  for (const name of names) dumps.push(await loadDump(folder, name).catch(failing(join(folder, name))));
  return dumps;
}
