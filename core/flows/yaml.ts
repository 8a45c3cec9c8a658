import { Composer, isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, type ParsedNode, Parser } from 'yaml';

/** A YAML file as plain data in which every scalar is the text that was written, with the line of each list item. */

export const MAX_FLOW_BYTES = 256 * 1024;
const MAX_DEPTH = 50;
const MAX_VALUES = 100_000;
const MAX_ALIASES = 200;
const TAB_WIDTHS = [2, 4, 8];

export class YamlError extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

export interface YamlFile {
  documents: { data: unknown; line: number }[];
  lineOf(list: unknown[], index: number): number;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Undoes what copying from a chat or a web page adds, and keeps each line's number. */
function tidy(text: string): string {
  return text
    .replace(/\r\n?/g, '\n')
    .replace(/^```\w* *$/gm, '')
    .replace(/^[ \u00a0-]*(\w+:[ \u00a0]+)?/gm, (start) => start.replaceAll('\u00a0', ' '));
}

/** YAML forbids indenting with tabs. They are read all the same where the width of a tab makes no difference. */
export function readYaml(written: string): YamlFile {
  const text = tidy(written);
  const tab = text.search(/^\t/m);
  if (tab < 0) return readTidyYaml(text);
  try {
    const readings = TAB_WIDTHS.map((width) =>
      readTidyYaml(text.replace(/^\t+/gm, (tabs) => ' '.repeat(width * tabs.length))),
    );
    if (new Set(readings.map((it) => JSON.stringify(it.documents))).size === 1) return readings[0] as YamlFile;
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
  }
  throw new YamlError(text.slice(0, tab).split('\n').length, 'This line is indented with a tab. Use spaces.');
}

/** The library recurses without a limit, and a stack overflow inside it can abort the process. So depth is checked here. */
function* tokensOf(text: string, lineCounter: LineCounter) {
  const parser = new Parser(lineCounter.addNewLine);
  lineCounter.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > 2 * MAX_DEPTH) {
      throw new YamlError(lineCounter.lineStarts.length, `The file has more than ${MAX_DEPTH} levels of nesting.`);
    }
  }
  yield* parser.end();
}

function readTidyYaml(text: string): YamlFile {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  const itemLines = new Map<unknown[], number[]>();
  let [values, aliases] = [0, 0];

  // As in Maestro, the last of two equal keys wins.
  const parsed = new Composer({ uniqueKeys: false }).compose(tokensOf(text, lineCounter));
  const documents = Array.from(parsed, (document) => {
    const [error] = document.errors;
    if (error) throw new YamlError(lineAt(error.pos[0]), `This is not valid YAML: ${error.message}`);

    const dataOf = (node: ParsedNode | null | undefined, depth: number, keepsType = false): unknown => {
      if (!node) return null;
      const tooMuch = (what: string) => new YamlError(lineAt(node.range[0]), `The file has more than ${what}.`);
      if (depth > MAX_DEPTH) throw tooMuch(`${MAX_DEPTH} levels of nesting`);
      if (++values > MAX_VALUES) throw tooMuch(`${MAX_VALUES} values`);
      if (isAlias(node)) {
        if (++aliases > MAX_ALIASES) throw tooMuch(`${MAX_ALIASES} uses of aliases`);
        const anchored = node.resolve(document) as ParsedNode | undefined;
        if (!anchored) throw new YamlError(lineAt(node.range[0]), 'Text that starts with * must be in quotes.');
        return dataOf(anchored, depth + 1, keepsType);
      }
      if (isScalar(node)) return keepsType || node.value === null ? node.value : node.source;
      if (isSeq(node)) {
        const list = node.items.map((item) => dataOf(item, depth + 1));
        itemLines.set(
          list,
          node.items.map((item) => lineAt(item.range[0])),
        );
        return list;
      }
      const entries = (isMap(node) ? node.items : []).map(({ key, value }): [string, unknown] => {
        const name = String(dataOf(key, depth + 1));
        // An app receives its launch arguments as numbers and booleans.
        return [name, dataOf(value, depth + 1, keepsType || name === 'arguments')];
      });
      const merged = entries.flatMap(([name, value]) =>
        name === '<<' && isRecord(value) ? Object.entries(value) : [],
      );
      return Object.fromEntries([...merged, ...entries.filter(([name]) => name !== '<<')]);
    };
    return { data: dataOf(document.contents, 0), line: lineAt(document.contents?.range[0] ?? 0) };
  });
  return {
    documents: documents.filter(({ data }) => data !== null),
    lineOf: (list, index) => itemLines.get(list)?.[index] ?? 1,
  };
}
