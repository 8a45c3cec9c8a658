import stringWidth from 'string-width';
import { formatDuration } from '../../core/duration.js';
import { harmless, type OutputOptions, print, remark } from './output.js';

type Cell = string | number | boolean | null | undefined | string[];
export type Columns<Row> = Record<string, (row: Row) => Cell>;

/** One long value does not push a whole column off the screen. It is still printed whole. */
const MAX_PADDED_WIDTH = 100;
export const MAX_PAGE_SIZE = 1000;

function cellText(cell: Cell): string {
  if (typeof cell === 'boolean') return cell ? 'yes' : 'no';
  return harmless(Array.isArray(cell) ? cell.join(',') : String(cell ?? '')) || '-';
}

const widthOf = (text: string) => (/^[ -~]*$/.test(text) ? text.length : stringWidth(text));

function aligned(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows)
    for (const [column, text] of row.entries())
      widths[column] = Math.min(MAX_PADDED_WIDTH, Math.max(widths[column] ?? 0, widthOf(text)));
  const padded = (text: string, column: number) =>
    text + ' '.repeat(Math.max(0, (widths[column] ?? 0) - widthOf(text)));
  return rows.map((row) => row.map(padded).join('  ').trimEnd());
}

export function table<Row>(rows: Row[], columns: Columns<Row>): string[] {
  const readers = Object.values(columns);
  return aligned([Object.keys(columns), ...rows.map((row) => readers.map((read) => cellText(read(row))))]);
}

/** Names and values, one a line. An undefined value has no line. */
export function fields(values: Record<string, Cell>): string[] {
  return aligned(
    Object.entries(values).flatMap(([name, cell]) => (cell === undefined ? [] : [[name, cellText(cell)]])),
  );
}

export function fromNow(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  return seconds > 0 ? `in ${formatDuration(seconds)}` : `${formatDuration(-seconds)} ago`;
}

export interface ListOptions extends OutputOptions {
  limit: number;
  all?: boolean;
}

/** Prints up to --limit items. As JSON that is `{[name]: […], more}`. */
export async function printList<Row>(
  options: ListOptions,
  name: string,
  fetchAll: (page: { limit: number }) => AsyncIterable<Row>,
  forPeople: (rows: Row[]) => string[],
): Promise<void> {
  const limit = options.all ? Number.POSITIVE_INFINITY : options.limit;
  const rows: Row[] = [];
  for await (const row of fetchAll({ limit: Math.min(limit + 1, MAX_PAGE_SIZE) })) if (rows.push(row) > limit) break;
  const more = rows.splice(limit).length > 0;
  print(options, { [name]: rows, more }, () => (rows.length > 0 ? forPeople(rows) : [`No ${name}.`]));
  if (more && !options.json) remark(`Only the first ${limit} are shown. Add --all for the rest.`);
}
