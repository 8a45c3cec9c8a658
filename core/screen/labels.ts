/** Joiners stay: emoji sequences and Persian need them. */
const INVISIBLE = /(?![\u200c\u200d])[\p{Cf}\p{Cs}\ufffc]/gu;
const BLANK = /[\s\p{Cc}\u115f\u1160\u2800\u3164\uffa0]+/gu;
const IGNORABLE = /\p{Default_Ignorable_Code_Point}/gu;
const PLAIN = /^[!-~]+( [!-~]+)*$/;

/** A label as a person sees it, on one line. Empty when nothing of it shows. */
export function clean(text: string | undefined): string {
  if (!text || PLAIN.test(text)) return text ?? '';
  const line = text.replace(INVISIBLE, '').replace(BLANK, ' ').trim();
  return line.replace(IGNORABLE, '').trim() === '' ? '' : line;
}

/** Drops the differences that a reader cannot see or would not type. The bar that joins a row's labels is spacing. */
export function fold(text: string): string {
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

export function shortId(resourceId: string): string {
  return resourceId.replace(/^[\w.]*:id\//, '');
}

/** `com.app:id/btnSave_draft` becomes `btn save draft`. */
export function idWords(resourceId: string): string {
  return shortId(resourceId)
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .replace(/[^\p{L}\p{N}]+/gu, ' ')
    .trim()
    .toLowerCase();
}

export function shorten(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).replace(/\p{Cs}$/u, '')}…`;
}
