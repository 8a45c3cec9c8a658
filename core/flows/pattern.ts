import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { FabricError } from '../errors.js';

/** Regular expressions from callers. RE2 takes time in proportion to the text, and both factors are bounded here. */

const MAESTRO_FLAGS = RE2JS.CASE_INSENSITIVE | RE2JS.DOTALL | RE2JS.MULTILINE;
const MAX_INSTRUCTIONS = 20_000;
/** Instructions times characters, for all the matching of one step. */
const MAX_WORK = 20_000_000;
// RE2 refuses any repeat, nested ones included, that multiplies out to more than this.
const MAX_REPEAT = 1000;
const NEEDS_BACKTRACKING = /\(\?(<?[=!]|>)|(?<!\\)\\[1-9k]/;

const compiled = new LRUCache<string, RE2JS>({ max: 32 });

export const escapePattern = (text: string) => text.replace(/[\\^$.|?*+()[\]{}]/g, '\\$&');

const refusal = (problem: string) => new FabricError('invalid_request', `The pattern ${problem}`);

/** An upper bound on the size of the compiled pattern, which is known before the cost of compiling it is paid. */
function sizeOf(pattern: string): number {
  const counts = [...pattern.matchAll(/(.)\{(?:\d+,)?(\d+),?\}/gs)].map(([, after, times]) => ({
    ofGroup: after === ')',
    times: Math.max(1, Math.min(MAX_REPEAT, Number(times))),
  }));
  const flat = counts.reduce((size, { ofGroup, times }) => size + (ofGroup ? 0 : times), pattern.length);
  const factor = counts.reduce((product, { ofGroup, times }) => product * (ofGroup ? times : 1), 1);
  return flat * Math.min(MAX_REPEAT, factor);
}

function compileOnce(pattern: string, flags: number): RE2JS {
  if (sizeOf(pattern) > MAX_INSTRUCTIONS) throw refusal('repeats too much. Use + or * in place of large counts.');
  try {
    return RE2JS.compile(pattern, flags);
  } catch {
    if (NEEDS_BACKTRACKING.test(pattern)) throw refusal('uses lookaround or a backreference, which are not supported.');
    // As in Maestro, what is not a regular expression stands for itself.
    return RE2JS.compile(escapePattern(pattern), flags);
  }
}

export function compilePattern(pattern: string, { exactCase = false } = {}): RE2JS {
  const flags = exactCase ? RE2JS.DOTALL : MAESTRO_FLAGS;
  const key = `${flags} ${pattern}`;
  const regex = compiled.get(key) ?? compileOnce(pattern, flags);
  compiled.set(key, regex);
  return regex;
}

/** Makes tests of whole texts against patterns. Together they may do only so much work. */
export function wholeTextMatchers() {
  let workLeft = MAX_WORK;
  return (pattern: string, options?: { exactCase?: boolean }) => {
    const regex = compilePattern(pattern, options);
    const known = new Map<string, boolean>();
    return (text: string): boolean => {
      if (!known.has(text)) {
        workLeft -= regex.programSize() * (text.length + 1);
        if (workLeft < 0) throw refusal('is too long for a screen with this much text. Shorten it.');
        known.set(text, regex.matches(text));
      }
      return known.get(text) as boolean;
    };
  };
}
