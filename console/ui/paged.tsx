import type { ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Page } from '../../core/api/requests.js';
import { hrefWith, useAddress } from '../lib/address.js';
import { useLive } from '../lib/live.js';
import { Loaded } from './loaded.js';
import { type Keyed, Steady } from './steady.js';

const PAGE_SIZE = 50;

interface PagerProps {
  /** From 0. */
  page: number;
  hasNext: boolean;
  onTurn(page: number): void;
}

export function Pager({ page, hasNext, onTurn }: PagerProps) {
  const pager = useRef<HTMLDivElement>(null);
  if (page === 0 && !hasNext) return null;
  // Not `disabled`, which would drop the keyboard's focus on reaching either end.
  const turnButton = (label: string, to: number, possible: boolean) => (
    <button
      type="button"
      aria-disabled={!possible}
      onClick={() => {
        if (!possible) return;
        pager.current?.parentElement?.scrollIntoView({ block: 'start' });
        onTurn(to);
      }}
    >
      {label}
    </button>
  );
  return (
    <div ref={pager} class="pager">
      <span>Page {page + 1}</span>
      {turnButton('Previous', page - 1, page > 0)}
      {turnButton('Next', page + 1, hasNext)}
    </div>
  );
}

interface PagedProps<Name extends string, Row> {
  /** The field of the answer that holds the rows. */
  of: Name;
  everyMs: number;
  load(page: Page): Promise<Record<Name, Row[]> & { next_cursor: string | null }>;
  empty: ComponentChildren;
  /** It is inside another list, whose page is the one in the address. */
  nested?: boolean;
  children(rows: Row[]): ComponentChildren;
}

/**
 * A live list, a page at a time, so that its cost never grows with the list. The address holds the cursor of each page
 * that was turned, so Back and a reload keep the place. Give it a new `key` for a new list.
 */
export function Paged<Name extends string, Row extends Keyed>(props: PagedProps<Name, Row>) {
  const { of, everyMs, load, empty, nested, children } = props;
  const [ownPath, setOwnPath] = useState('');
  const { after = '' } = useAddress().query;
  const cursors = (nested ? ownPath : after).split('.').filter(Boolean);
  const cursor = cursors.at(-1);
  const live = useLive(cursor ?? '', everyMs, () => load({ limit: PAGE_SIZE, cursor }));
  const next = live.data?.next_cursor;
  function turn(page: number) {
    const path = [...cursors, next].slice(0, page).join('.');
    if (nested) setOwnPath(path);
    else location.assign(hrefWith({ after: path }));
  }
  return (
    <div class="paged">
      <Loaded live={live}>
        {(data) => (
          <Steady key={cursor} rows={data[of]}>
            {(rows) => (rows.length > 0 ? children(rows) : empty)}
          </Steady>
        )}
      </Loaded>
      <Pager page={cursors.length} hasNext={!!next} onTurn={turn} />
    </div>
  );
}

/** The same pages, for a list that arrives whole. */
export function usePages<Item>(items: Item[]) {
  const wanted = Number.parseInt(useAddress().query.after ?? '', 10) || 0;
  const lastPage = Math.max(0, Math.ceil(items.length / PAGE_SIZE) - 1);
  const page = Math.max(0, Math.min(wanted, lastPage));
  const onTurn = (to: number) => location.assign(hrefWith({ after: to > 0 ? String(to) : undefined }));
  return { shown: items.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE), page, hasNext: page < lastPage, onTurn };
}
