import stringWidth from 'string-width';
import { harmless } from './output.js';

/** An agent's or an app's words, set apart so that they cannot pass for the fabric's. */

const MARGIN = '  │ ';
const WIDEST_LINE = 80;
const graphemes = new Intl.Segmenter();

function wrapped(text: string, width: number): string[] {
  const lines = [''];
  let used = 0;
  for (const { segment } of graphemes.segment(text)) {
    const columns = stringWidth(segment);
    if (used + columns > width) [lines[lines.length], used] = ['', 0];
    lines[lines.length - 1] += segment;
    used += columns;
  }
  return lines;
}

/** Lines are broken here, because a line that the terminal broke would start without the margin. */
export function quoted(text: string, columns = Math.min(process.stdout.columns || WIDEST_LINE, WIDEST_LINE)): string[] {
  const lines = text.split('\n').flatMap((line) => wrapped(harmless(line), columns - MARGIN.length));
  return lines.map((line) => MARGIN + line);
}

/** The start of the text in quotes, for a table or a one-line notice. */
export function excerpt(text: string, width = 40): string {
  const [first = '', second] = wrapped(harmless(text.replace(/\s+/g, ' ')), width);
  return JSON.stringify(second === undefined ? first : `${first}…`);
}
