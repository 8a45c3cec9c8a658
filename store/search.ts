import type { Conditions } from './paging.js';

const ID_PREFIX = /^[0-9a-f]{6}[0-9a-f-]*$/;
const UUID_DIGITS = 32;

/** PostgreSQL's lower() leaves letters outside ASCII alone in the C locale, so the word's own are folded here. */
function containsWord(where: Conditions, column: string, word: string): string {
  const capitals = [...new Set(word)].filter((it) => it > '\x7f' && it.toUpperCase().toLowerCase() === it).join('');
  // Folding is slow, and names that are all ASCII cannot match.
  const names = capitals
    ? `CASE WHEN octet_length(${column}) > length(${column})
         THEN translate(${column}, ${where.parameter(capitals.toUpperCase())}, ${where.parameter(capitals)}) END`
    : column;
  return `${names} LIKE ${where.parameter(`%${word.replace(/[\\%_]/g, '\\$&')}%`)}`;
}

function startsWith(where: Conditions, columns: string[], word: string): string[] {
  const digits = word.replaceAll('-', '');
  if (!ID_PREFIX.test(word) || digits.length > UUID_DIGITS) return [];
  const bound = (filler: string) => `${where.parameter(digits.padEnd(UUID_DIGITS, filler))}::uuid`;
  return columns.map((column) => `${column} BETWEEN ${bound('0')} AND ${bound('f')}`);
}

/** Keeps the rows in which each word of `query` is part of a name, in any case, or the first six or more digits of an id. */
export function search(where: Conditions, query: string | undefined, names: string, ids: string[] = []): Conditions {
  for (const word of query?.normalize().toLowerCase().match(/\S+/g) ?? [])
    where.raw([containsWord(where, names, word), ...startsWith(where, ids, word)].join(' OR '));
  return where;
}
