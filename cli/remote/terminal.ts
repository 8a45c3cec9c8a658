import { openSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { ReadStream } from 'node:tty';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { readUserFile } from '../read-file.js';
import { harmless } from './output.js';

/** Questions for the person at the terminal. They go to standard error, so that a pipe never receives them. */

const MAX_INPUT_BYTES = 64 * 1024;

/** Standard input may be carrying a secret, and then the keyboard is reached through the terminal's own device. */
function openKeyboard(): ReadStream | undefined {
  if (process.stdin.isTTY) return process.stdin;
  if (!process.stderr.isTTY) return undefined;
  try {
    return new ReadStream(openSync('/dev/tty', 'r'));
  } catch {
    return undefined;
  }
}

/** Ctrl-C and Ctrl-D answer with nothing. */
async function prompt(keyboard: ReadStream, question: string, { hidden = false } = {}): Promise<string> {
  // Without an output, readline still edits the line, and echoes none of it.
  const lines = createInterface({ input: keyboard, output: hidden ? undefined : process.stderr, terminal: true });
  if (hidden) process.stderr.write(question);
  const closed = new Promise<string>((resolve) => lines.once('close', () => resolve('')));
  const answer = await Promise.race([lines.question(question).catch(() => ''), closed]);
  lines.close();
  if (hidden) process.stderr.write('\n');
  if (keyboard !== process.stdin) keyboard.destroy();
  return answer;
}

/** Resolves with undefined when there is no terminal to ask on. */
export async function confirmOnTerminal(question: string): Promise<boolean | undefined> {
  const keyboard = openKeyboard();
  return keyboard && /^\s*y(es)?\s*$/i.test(await prompt(keyboard, `${harmless(question)} [y/N] `));
}

/** The line ending that `echo` or an editor adds is not part of the text. Spaces are. */
export function lineOf(bytes: Uint8Array): string {
  const text = legacyHookDecode(bytes, 'utf-8');
  if (text.includes('\uFFFD')) throw new Error('It is not UTF-8 text. Save it as UTF-8, or type it at the prompt.');
  const [line = '', ...rest] = text.split(/\r\n?|\n/);
  if (rest.some((it) => it.trim())) throw new Error('It has more than one line. Give the value alone.');
  return line;
}

/** Reads text that must stay out of the shell's history and the list of processes. */
export async function readPrivately(what: string): Promise<string> {
  const text = process.stdin.isTTY
    ? await prompt(process.stdin, `${harmless(what)} (not shown): `, { hidden: true })
    : await readUserFile('-', MAX_INPUT_BYTES, lineOf);
  if (text === '') throw new Error('Nothing was given. Type it at the prompt, or send it on standard input.');
  return text;
}
