import type { Page } from '../core/api/requests.js';

const DEFAULT_LIMIT = 100;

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

export function toPage<Row, Item>(
  rows: Row[],
  page: Page,
  cursorOf: (row: Row) => number,
  itemOf: (row: Row) => Item,
): Paged<Item> {
  const kept = rows.slice(0, page.limit ?? DEFAULT_LIMIT);
  const last = kept.at(-1);
  return { items: kept.map(itemOf), next_cursor: last && rows.length > kept.length ? String(cursorOf(last)) : null };
}
