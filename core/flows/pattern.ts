import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { FabricError } from '../errors.js';

/** Regular expressions from callers. RE2 takes time in proportion to the text, and both factors are bounded here. */

const MAESTRO_FLAGS = RE2JS.CASE_INSENSITIVE | RE2JS.DOTALL | RE2JS.MULTILINE;
/** These two are for all the patterns of one step together. Work is instructions times characters. */
const MAX_INSTRUCTIONS = 4000;
const MAX_WORK = 5_000_000;
// To ignore case, RE2 goes through a range of characters one by one.
const WIDE_RANGE = /-(\\x\{|[^\p{ASCII}])/gu;
const WIDE_RANGE_INSTRUCTIONS = 200;
// RE2 refuses any repeat, nested ones included, that multiplies out to more than this.
const MAX_REPEAT = 1000;
const NEEDS_BACKTRACKING = /\(\?(<?[=!]|>)|(?<!\\)\\[1-9k]/;
// Maestro runs Java's regular expressions, where these mean something: escapes, flags, possessive and long repeats.
const ONLY_IN_JAVA = /(?<!\\)\\([hHRVXZGe]|[pP]\{)|\(\?[a-zU]+[:)]|([\]).]|\\[a-zA-Z])[*+?]\+|\{(\d+,)?\d{4,},?\}/;
const CLASS_INTERSECTION = /(?<!\\)\[[^[\]]*&&/;

const compiled = new LRUCache<string, RE2JS>({ max: 32 });

export const escapePattern = (text: string) => text.replace(/[\\^$.|?*+()[\]{}]/g, '\\$&');

const refusal = (problem: string) => new FabricError('invalid_request', `The pattern ${problem}`);

const tooLarge = () => refusal('is too large, or repeats too much. Use + or * in place of large counts.');

/** Java writes `\u00e9` where RE2 writes `\x{00e9}`, and a character past U+FFFF as two such escapes. */
const withRe2Escapes = (pattern: string) =>
  pattern.replace(/\\\\|(?:\\u[\da-fA-F]{4})+/g, (escapes) => {
    if (escapes === '\\\\') return escapes;
    const characters: string[] = [...JSON.parse(`"${escapes}"`)];
    return characters.map((it) => `\\x{${it.codePointAt(0)?.toString(16)}}`).join('');
  });

/** An upper bound on the size of the compiled pattern, which is known before the cost of compiling it is paid. */
function sizeOf(pattern: string): number {
  const counts = [...pattern.matchAll(/(.)\{(?:\d+,)?(\d+),?\}/gs)].map(([, after, times]) => ({
    ofGroup: after === ')',
    times: Math.max(1, Math.min(MAX_REPEAT, Number(times))),
  }));
  const flat = counts.reduce((size, { ofGroup, times }) => size + (ofGroup ? 0 : times), pattern.length);
  const factor = counts.reduce((product, { ofGroup, times }) => product * (ofGroup ? times : 1), 1);
  const wideRanges = pattern.includes('[') ? (withRe2Escapes(pattern).match(WIDE_RANGE)?.length ?? 0) : 0;
  return flat * Math.min(MAX_REPEAT, factor) + wideRanges * WIDE_RANGE_INSTRUCTIONS;
}

function compileOnce(pattern: string, flags: number): RE2JS {
  if (sizeOf(pattern) > MAX_INSTRUCTIONS) throw tooLarge();
  if (CLASS_INTERSECTION.test(pattern)) throw refusal('uses && inside [ ], which is not supported.');
  try {
    return RE2JS.compile(withRe2Escapes(pattern), flags);
  } catch {
    if (NEEDS_BACKTRACKING.test(pattern)) throw refusal('uses lookaround or a backreference, which are not supported.');
    // Taken as plain text it would match nothing, and `assertNotVisible` would always pass.
    const javaOnly = ONLY_IN_JAVA.exec(pattern)?.[0];
    if (javaOnly) throw refusal(`uses ${javaOnly}, which is not supported.`);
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
  let [workLeft, instructionsLeft] = [MAX_WORK, MAX_INSTRUCTIONS];
  return (pattern: string, options?: { exactCase?: boolean }) => {
    instructionsLeft -= sizeOf(pattern);
    if (instructionsLeft < 0) throw tooLarge();
    const regex = compilePattern(pattern, options);
    // Without a repeat, matching is over once it has passed the length of the pattern.
    const longest = /[*+{]/.test(pattern) ? Infinity : pattern.length;
    const known = new Map<string, boolean>();
    return (text: string): boolean => {
      if (!known.has(text)) {
        workLeft -= regex.programSize() * Math.min(longest, text.length + 1);
        if (workLeft < 0) throw refusal('is too long for a screen with this much text. Shorten it.');
        known.set(text, regex.matches(text));
      }
      return known.get(text) as boolean;
    };
  };
}
