import { createReadStream } from 'node:fs';
import { messageOf } from '../core/errors.js';

const CAUSES: Record<string, string> = {
  ENOENT: 'There is no such file.',
  EISDIR: 'It is a folder. Name a file in it.',
  EACCES: 'You do not have permission to read it.',
};

/** Reads a file, or `-` for standard input, and interprets it. Any failure names the file and the cause. */
export async function readUserFile<Result>(
  file: string,
  maxBytes: number,
  interpret: (bytes: Buffer) => Result,
): Promise<Result> {
  try {
    const chunks: Buffer[] = [];
    let bytes = 0;
    // Counts as it reads, because a pipe does not know its size.
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file, { highWaterMark: 1 << 20 })) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new Error(`It is too large: the limit is ${maxBytes} bytes.`);
      chunks.push(chunk);
    }
    return interpret(Buffer.concat(chunks));
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new Error(`${file === '-' ? 'standard input' : file}: ${cause}`, { cause: error });
  }
}
