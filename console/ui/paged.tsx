import type { ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Page } from '../../core/api/requests.js';
import { useLive } from '../lib/live.js';
import { Loaded } from './loaded.js';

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

interface PagedProps<Data> {
  everyMs: number;
  load(page: Page): Promise<Data>;
  children(data: Data): ComponentChildren;
}

/** A live list, a page at a time, so that its cost never grows with the list. Give it a new `key` for a new list. */
export function Paged<Data extends { next_cursor: string | null }>({ everyMs, load, children }: PagedProps<Data>) {
  const [cursors, setCursors] = useState<string[]>([]);
  const cursor = cursors.at(-1);
  const live = useLive(cursor ?? '', everyMs, () => load({ limit: PAGE_SIZE, cursor }));
  const next = live.data?.next_cursor;
  return (
    <div class="paged">
      <Loaded live={live}>{children}</Loaded>
      <Pager
        page={cursors.length}
        hasNext={!!next}
        onTurn={(page) => setCursors([...cursors, next ?? ''].slice(0, page))}
      />
    </div>
  );
}

/** The same pages, for a list that arrives whole. */
export function usePages<Item>(items: Item[]) {
  const [wanted, onTurn] = useState(0);
  const lastPage = Math.max(0, Math.ceil(items.length / PAGE_SIZE) - 1);
  const page = Math.min(wanted, lastPage);
  return { shown: items.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE), page, hasNext: page < lastPage, onTurn };
}
