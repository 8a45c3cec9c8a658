import { formatDuration, parseDuration } from '../../core/duration.js';
import { FabricError } from '../../core/errors.js';
import { number } from './format.js';

/** Splits at commas, as any keyboard types them, and at semicolons and line ends. */
export const listOf = (text: string) =>
  text
    .split(/[,;，、\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

/** Reads a form's fields. An error names the field by its label, and speaks in the units that a person types. */
export class FormReader<Name extends string> {
  constructor(
    readonly fields: FormData,
    private readonly labels: Record<Name, string>,
  ) {}

  refuse(name: Name, problem: string): never {
    throw new Error(`${this.labels[name]}: ${problem}`);
  }

  text(name: Name): string {
    return String(this.fields.get(name) ?? '').trim();
  }

  count(name: Name, least: number, most: number): number | undefined {
    const text = this.text(name).normalize('NFKC');
    if (text === '') return undefined;
    if (!/^\d+$/.test(text)) this.refuse(name, 'give a whole number, in digits only.');
    if (Number(text) < least) this.refuse(name, `give at least ${number(least)}.`);
    if (Number(text) > most) this.refuse(name, `give at most ${number(most)}.`);
    return Number(text);
  }

  seconds(name: Name, most: number): number | undefined {
    const text = this.text(name).normalize('NFKC');
    if (text === '') return undefined;
    const seconds = parseDuration(text) ?? this.refuse(name, 'give a time with its unit, such as 30m, 12h or 7d.');
    if (seconds > most) this.refuse(name, `give at most ${formatDuration(most)}.`);
    return seconds;
  }

  /** Runs a call. Where the API's refusal names a field by its path, the field's label takes its place. */
  async labelErrors<Result>(call: () => Promise<Result>): Promise<Result> {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof FabricError && error.code === 'invalid_request')) throw error;
      const labelled = (path: string, name: Name) => (name in this.labels ? `${this.labels[name]}:` : path);
      throw new Error(error.message.replace(/(?:caveats\.)?([a-z_]+)(?:\.\w+)*:/g, labelled));
    }
  }
}
