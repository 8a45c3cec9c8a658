import { escapeArg } from '@yume-chan/adb';

/** Text for the phone's shell. Only `sh` makes one, so no value reaches the shell unquoted. */
class Script {
  constructor(readonly text: string) {}
}

export type { Script };

type Word = string | number | Script;

const render = (word: Word) => (word instanceof Script ? word.text : escapeArg(String(word)));

/** Each value becomes one quoted word, a list becomes several, and a script stays as it is. */
export function sh(parts: TemplateStringsArray, ...values: (Word | readonly Word[])[]): Script {
  const rendered = values.map((value) => [value].flat().map(render).join(' '));
  return new Script(String.raw(parts, ...rendered));
}

/** Runs the scripts in turn, until one fails. */
export function allOf(scripts: readonly Script[]): Script {
  return new Script(scripts.map(({ text }) => `{ ${text}\n}`).join(' && ') || ':');
}
