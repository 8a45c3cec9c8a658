import { createReadStream } from 'node:fs';
import type { ScreenFormat } from '../core/actions.js';
import { messageOf } from '../core/errors.js';
import { decodeDump } from '../core/screen/decode.js';
import { DUMP_LIMITS, parseDump } from '../core/screen/parse.js';
import { renderText } from '../core/screen/text.js';
import { buildView } from '../core/screen/view.js';

/** Room for the longest dump in UTF-16. */
const MAX_BYTES = 2 * DUMP_LIMITS.characters;
const CAUSES: Record<string, string> = {
  ENOENT: 'There is no such file.',
  EISDIR: 'It is a folder. Name one dump.',
  EACCES: 'You do not have permission to read it.',
};

export async function showDump(file: string, format: ScreenFormat): Promise<string> {
  try {
    const view = buildView(parseDump(decodeDump(await readBounded(file))), { firstRef: 1, format });
    return format === 'json' ? JSON.stringify(view.tree, null, 2) : renderText(view);
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new Error(`${file === '-' ? 'standard input' : file}: ${cause}`, { cause: error });
  }
}

/** Counts as it reads, because a pipe does not know its size. */
async function readBounded(file: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of file === '-' ? process.stdin : createReadStream(file, { highWaterMark: 1 << 20 })) {
    bytes += chunk.length;
    if (bytes > MAX_BYTES) throw new Error(`It is too large for a screen dump: the limit is ${MAX_BYTES} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
