import { FabricError } from './errors.js';
import { shorten } from './screen/labels.js';

/** Keeps what a session typed out of its audit trail, however the text comes back. */

const MASK = '[typed text]';
const SHORTEST_MATCH = 4;
const MAX_TYPED_CHARACTERS = 200_000;
const SHOWN_FIELDS = 100;
const SHOWN_CHARACTERS = 500;

// An app may respace a text, and may also punctuate it, as it does a card number. So each is compared both ways.
const SPACING = /[\s|\p{C}\p{M}\p{Default_Ignorable_Code_Point}]/gu;
const PUNCTUATION = /[^\p{L}\p{N}]/gu;

const fold = (text: string) => text.normalize('NFKD').toLowerCase().toUpperCase().replace(SPACING, '');
const FORMS = [(folded: string) => folded, (folded: string) => folded.replace(PUNCTUATION, '')];

export interface TypedField {
  app: string;
  field: string;
  /** What the field then held. Null for a password, or a secret. */
  text: string | null;
  secret?: string;
}

/** What a session has typed: all of it, folded for matching, and its latest entries as its owner is shown them. */
export interface TypedText {
  pieces: string[];
  fields: TypedField[];
}

export const NOTHING_TYPED: TypedText = { pieces: [], fields: [] };

/** A field keeps one entry, so that typing in one field cannot push the others out of its owner's sight. */
export function noteTypedField(typed: TypedText, entry: TypedField): TypedText {
  const text = entry.text && shorten(entry.text, SHOWN_CHARACTERS);
  const others = typed.fields.filter(({ app, field }) => app !== entry.app || field !== entry.field);
  return { ...typed, fields: [...others, { ...entry, text }].slice(-SHOWN_FIELDS) };
}

/** Adds to the texts that a session has typed. The same object comes back when there is nothing new. */
export function rememberTyped(typed: TypedText, texts: string[]): TypedText {
  const known = typed.pieces.join('');
  // A short piece is kept even if it has been seen, because it may join up with its neighbours in the field.
  const added = texts.map(fold).filter((text) => text && (text.length < SHORTEST_MATCH || !known.includes(text)));
  if (known.length + added.join('').length > MAX_TYPED_CHARACTERS) {
    const message = `A session may type ${MAX_TYPED_CHARACTERS} characters in all. Start a new session to type more.`;
    throw new FabricError('too_large', message);
  }
  return added.length > 0 ? { ...typed, pieces: [...typed.pieces, ...added] } : typed;
}

/** The parts of a URL that often hold a secret, as they were sent and as an app may show them. */
export function privatePartsOf(url: string): string[] {
  const credentials = /^[^/]*\/\/([^/?#]*)@/.exec(url)?.[1] ?? '';
  const query = /[?#](.*)/s.exec(url)?.[1] ?? '';
  return [credentials, query].flatMap((part) => {
    const decoded = new URLSearchParams(`=${part.replaceAll('&', '%26')}`).get('') ?? '';
    const encoded = encodeURI(part);
    return [...new Set([part, decoded, encoded])];
  });
}

const runAt = (text: string, at: number) => text.slice(at, at + SHORTEST_MATCH);

const runsByText = new WeakMap<TypedText, Set<string>[]>();

/** Every run of four typed characters, in each form. Searching the text itself for each would let an agent stall the worker. */
function typedRuns(typed: TypedText): Set<string>[] {
  const runs =
    runsByText.get(typed) ??
    FORMS.map((form) => {
      const [text, found] = [form(typed.pieces.join('')), new Set<string>()];
      for (let at = 0; at + SHORTEST_MATCH <= text.length; at++) found.add(runAt(text, at));
      return found;
    });
  runsByText.set(typed, runs);
  return runs;
}

/** Masks each run of four or more characters that was typed, and a shorter label that is all of a typed text. */
export function maskTyped(typed: TypedText, label: string): string {
  if (typed.pieces.length === 0) return label;
  if (typed.pieces.includes(fold(label))) return MASK;
  const characters = [...label];
  const folded = characters.map(fold);
  const masked = new Set<number>();
  for (const [formIndex, form] of FORMS.entries()) {
    const known = typedRuns(typed)[formIndex];
    const pieces = folded.map(form);
    const text = pieces.join('');
    const sourceOf = pieces.flatMap((piece, index) => Array<number>(piece.length).fill(index));
    for (let at = 0; at + SHORTEST_MATCH <= text.length; at++) {
      if (!known?.has(runAt(text, at))) continue;
      const [first = 0, last = 0] = [sourceOf[at], sourceOf[at + SHORTEST_MATCH - 1]];
      for (let index = first; index <= last; index++) masked.add(index);
    }
  }
  return characters.map((it, index) => (!masked.has(index) ? it : masked.has(index - 1) ? '' : MASK)).join('');
}
