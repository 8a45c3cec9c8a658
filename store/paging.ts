import type { Page } from '../core/api/requests.js';
import type { Queryable } from './database.js';

const DEFAULT_LIMIT = 100;
/** The parts of a page's rows whose size a caller chooses, such as caveats, may take this much together. */
const MAX_PAGE_BYTES = 1024 * 1024;

/** Builds a WHERE clause from the filters that were given, with every value as a parameter. */
export class Conditions {
  readonly values: unknown[] = [];
  private readonly clauses = ['true'];

  /** `?` in the clause stands for the value. An undefined value adds nothing. */
  add(clause: string, value: unknown): this {
    return value === undefined ? this : this.raw(clause.replaceAll('?', this.parameter(value)));
  }

  raw(clause: string): this {
    this.clauses.push(`(${clause})`);
    return this;
  }

  parameter(value: unknown): string {
    return `$${this.values.push(value)}`;
  }

  /** The clauses, then the order and limit of one page. One extra row tells whether another page follows. */
  paged(column: string, order: 'ASC' | 'DESC', page: Page): string {
    this.add(`${column} ${order === 'ASC' ? '>' : '<'} ?::bigint`, page.cursor);
    return `WHERE ${this.clauses.join(' AND ')} ORDER BY ${column} ${order} LIMIT ${(page.limit ?? DEFAULT_LIMIT) + 1}`;
  }
}

export interface Paged<Item> {
  items: Item[];
  next_cursor: string | null;
}

export interface PageQuery<Row> {
  /** Ends with `Conditions.paged`, and has a column `row_bytes`. */
  sql: string;
  values: unknown[];
  /** The column that the rows are sorted by. Its last value on a page is the cursor. */
  key: keyof Row & string;
  order: 'ASC' | 'DESC';
}

/** Reads one page, which ends early when its rows are large. The database sends one row past the end, and no more. */
export async function readPage<Row, Item>(
  db: Queryable,
  { sql, values, key, order }: PageQuery<Row>,
  page: Page,
  itemOf: (row: Row) => Item,
): Promise<Paged<Item>> {
  const rows = await db.query<Row & { row_bytes: number; page_bytes: number }>(
    `SELECT * FROM (SELECT *, sum(row_bytes) OVER (ORDER BY ${key} ${order}) AS page_bytes FROM (${sql}) chosen) counted
     WHERE page_bytes - row_bytes <= ${MAX_PAGE_BYTES} ORDER BY ${key} ${order}`,
    values,
  );
  const kept = rows
    .slice(0, page.limit ?? DEFAULT_LIMIT)
    .filter((row, index) => index === 0 || row.page_bytes <= MAX_PAGE_BYTES);
  const last = kept.at(-1);
  return {
    items: kept.map(({ row_bytes: _row, page_bytes: _page, ...row }) => itemOf(row as Row)),
    next_cursor: last && rows.length > kept.length ? String(last[key]) : null,
  };
}
