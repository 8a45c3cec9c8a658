import type { ComponentChildren } from 'preact';
import { useReducer, useRef } from 'preact/hooks';

export interface Keyed {
  id: string | number;
  /** It has left the list, and is kept in its place only so that the rows below do not move. */
  gone?: true;
}

/** A finger gives no warning before it lands, so on a touch screen any row may be about to be pressed. */
const isAimedAt = (list: Element | null) =>
  !document.querySelector('dialog[open]') && (matchMedia('(hover: none)').matches || !!list?.matches(':hover'));

interface SteadyProps<Row> {
  rows: Row[];
  children(rows: Row[]): ComponentChildren;
}

/** Live rows that keep their places while someone may be aiming at one. What each row says still changes. */
export function Steady<Row extends Keyed>({ rows, children }: SteadyProps<Row>) {
  const list = useRef<HTMLDivElement>(null);
  const shown = useRef(rows);
  const [, redraw] = useReducer((count: number, _: unknown) => count + 1, 0);

  const latest = new Map(rows.map((row) => [row.id, row]));
  shown.current =
    shown.current.length > 0 && isAimedAt(list.current)
      ? shown.current.map((row) => latest.get(row.id) ?? { ...row, gone: true })
      : rows;
  const behind = shown.current.length !== rows.length || shown.current.some((row) => row.gone);

  function catchUp() {
    shown.current = rows;
    redraw(null);
  }
  return (
    <div
      ref={list}
      class="steady"
      onPointerLeave={({ pointerType }) => behind && pointerType === 'mouse' && redraw(null)}
    >
      {children(shown.current)}
      {behind && (
        <button type="button" class="primary solid catch-up" onClick={catchUp}>
          Show changes
        </button>
      )}
    </div>
  );
}
