import type { ScreenFormat } from '../core/actions.js';
import { decodeDump } from '../core/screen/decode.js';
import { DUMP_LIMITS, parseDump } from '../core/screen/parse.js';
import { renderText } from '../core/screen/text.js';
import { buildView } from '../core/screen/view.js';
import { readUserFile } from './read-file.js';

/** Room for the longest dump in UTF-16. */
const MAX_BYTES = 2 * DUMP_LIMITS.characters;

export async function showDump(file: string, format: ScreenFormat): Promise<string> {
  const layout = await readUserFile(file, MAX_BYTES, (bytes) => parseDump(decodeDump(bytes)));
  const view = buildView(layout, { firstRef: 1, format });
  return format === 'json' ? JSON.stringify(view.tree, null, 2) : renderText(view);
}
