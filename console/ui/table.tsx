import type { ComponentChildren } from 'preact';
import type { Keyed } from './steady.js';

interface TableProps<Row extends Keyed> {
  name: string;
  rows: Row[];
  /** Heading → cell. The first cell names the row. */
  columns: Record<string, (row: Row) => ComponentChildren>;
  /** The id of a row that a link led to. */
  marked?: Row['id'];
  action?(row: Row): ComponentChildren;
}

/** A table that becomes a list of cards in a narrow window. Rows are keyed, so updates keep the focus. */
export function Table<Row extends Keyed>({ name, rows, columns, action, marked }: TableProps<Row>) {
  const cells = Object.entries(columns);
  return (
    <table class={`cards ${name.toLowerCase()}`} aria-label={name}>
      <thead>
        <tr>
          {cells.map(([heading]) => (
            <th key={heading}>{heading}</th>
          ))}
          {action && <th class="action" aria-label="Actions" />}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.id} class={row.gone ? 'gone' : row.id === marked ? 'marked' : undefined}>
            {cells.map(([heading, cell]) => (
              <td key={heading} data-label={heading}>
                {cell(row)}
              </td>
            ))}
            {action && <td class="action">{action(row)}</td>}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
