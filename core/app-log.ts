import { type Hidden, hasHeldHiddenText, maskSecrets } from './hidden-fields.js';

/** What a caller may read of an app's log. */

export const MAX_LOG_LINES = 500;
const MAX_LOG_LENGTH = 50_000;
const WITHHELD = '[withheld]';
// An app chooses any other tag, and may put the text there.
const CRASH_TAGS = ['AndroidRuntime', 'System.err', 'DEBUG', 'libc'];
const WHOLE_LINE = /^(\s*at [\w$.<>-]+\([\w$. :-]*\)|\s*\.\.\. \d+ more|Process: [\w.:]+, PID: \d+)$/;
const LINE_START = /^(FATAL EXCEPTION|ANR in [\w.]+|(Caused by: )?[a-z][\w$.]*\.[\w$]*(Exception|Error))(?=:|$)/;

export interface LogLine {
  atMs: number;
  /** V, D, I, W, E or F. */
  level: string;
  tag: string;
  message: string;
}

/**
 * An app can log a PIN or what its owner typed, in any form, and masking those by value would confirm an agent's
 * guesses. So of an app that has held hidden text, only stack frames and the names of exceptions are given.
 */
export function maskLog(hidden: Hidden, app: string, text: string): string {
  if (!hasHeldHiddenText(hidden, app)) return maskSecrets(hidden, text);
  const outline = (line: string) => {
    const start = LINE_START.exec(line)?.[0];
    if (WHOLE_LINE.test(line) || start === line) return line;
    return start ? `${start}: ${WITHHELD}` : WITHHELD;
  };
  return maskSecrets(hidden, text.split('\n').map(outline).join('\n'));
}

/** The newest lines that fit, oldest first. */
export function formatLog(hidden: Hidden, app: string, lines: LogLine[]): string {
  const shown = lines.slice(-MAX_LOG_LINES).map(({ atMs, level, tag, message }) => {
    const time = new Date(atMs).toISOString().slice(11, 23);
    const shownTag = CRASH_TAGS.includes(tag) ? tag : maskLog(hidden, app, tag);
    return `${time} ${level} ${shownTag}: ${maskLog(hidden, app, message)}`;
  });
  let length = 0;
  const tooOld = shown.findLastIndex((line) => {
    length += line.length + 1;
    return length > MAX_LOG_LENGTH;
  });
  return shown.slice(tooOld + 1).join('\n');
}
