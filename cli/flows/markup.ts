import { harmless } from '../remote/output.js';

/** HTML or XML. Only `markup` makes one, so text from a screen, a log or a flow is always escaped. */
class Markup {
  constructor(readonly text: string) {}
}

export type { Markup };

type Part = Markup | string | number | false | null | undefined | Part[];

// XML has no way to write a control character or a lone surrogate.
const printable = (text: string) =>
  text.replace(/[^\n\t]+/g, harmless).replace(/[\p{Surrogate}\ufffe\uffff]/gu, '\ufffd');

function render(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (Array.isArray(part)) return part.map(render).join('');
  if (part === false || part === null || part === undefined) return '';
  return printable(String(part)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function markup(parts: TemplateStringsArray, ...values: Part[]): Markup {
  return new Markup(String.raw({ raw: parts }, ...values.map(render)));
}
