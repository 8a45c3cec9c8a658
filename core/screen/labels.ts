/** Joiners stay: emoji sequences and Persian need them. */
const INVISIBLE = /(?![\u200c\u200d])[\p{Cf}\p{Cs}]/gu;
const BLANK = /[\s\p{Cc}\u115f\u1160\u2800\u3164\uffa0]+/gu;
const IGNORABLE = /\p{Default_Ignorable_Code_Point}/gu;
/** Icon fonts draw their pictures with characters from the private-use areas. */
const ICON_GLYPHS = /\p{Co}/gu;
/** Accents on Latin and Greek letters, and the vowel marks and stretching of Hebrew and Arabic. */
const OPTIONAL_MARKS =
  /(?<=[\p{Script=Latin}\p{Script=Greek}Е])[\u0300-\u036f]+|(?=\p{Mn})[\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0670]|\u0640/gu;
const NOT_PLAIN = /[^ -~]|^ | $| {2}/;

/** A label as a person sees it, on one line. Empty when nothing of it shows. */
export function clean(text: string | undefined): string {
  if (!text || !NOT_PLAIN.test(text)) return text ?? '';
  const line = text.replace(INVISIBLE, '').replace(ICON_GLYPHS, ' ').replace(BLANK, ' ').trim();
  return line.replace(IGNORABLE, '').trim() === '' ? '' : line;
}

/** Drops the differences that a reader cannot see or would not type. The bar that joins a row's labels is spacing. */
export function fold(text: string): string {
  if (!NOT_PLAIN.test(text) && !text.includes('|')) return text.toUpperCase();
  return clean(text)
    .replace(IGNORABLE, '')
    .normalize('NFKC')
    .toLowerCase()
    .replace(/i\u0307/g, 'i')
    .toUpperCase()
    .replace(/[‘’ʼ]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[\p{Pd}−]/gu, '-')
    .replace(/[ |]+/g, ' ')
    .trim();
}

/** Folded text without the marks that writers may leave off. Marks that make another letter, as in Hindi, stay. */
export function unmarked(folded: string): string {
  return NOT_PLAIN.test(folded) ? folded.normalize('NFD').replace(OPTIONAL_MARKS, '').normalize('NFC') : folded;
}

export function shortId(resourceId: string): string {
  return resourceId.replace(/^[\w.]*:id\//, '');
}

/** Whether `label` already holds `other`, as whole words. */
export function says(label: string, other: string): boolean {
  const at = label.indexOf(other);
  return at >= 0 && !/[\p{L}\p{N}]/u.test(label.charAt(at - 1) + label.charAt(at + other.length));
}

export function shorten(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).replace(/\p{Cs}$/u, '')}…`;
}

/** How often each text occurs. */
export function countOf(texts: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const text of texts) counts.set(text, (counts.get(text) ?? 0) + 1);
  return counts;
}
