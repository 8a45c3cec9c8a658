import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { hrefWith, type Query } from '../lib/address.js';

const TYPING_PAUSE_MS = 250;

/** Filters are kept in the address. A change to one goes back to the first page. */
export const applyFilter = (changes: Query) => location.replace(hrefWith({ ...changes, after: undefined }));

interface FiltersProps {
  query: Query;
  status?: string;
  statuses?: readonly string[];
  /** What the search box looks in. Without it there is no box. */
  search?: string;
  /** Parameter → words, for the filters that only a link can set. Each shows as a button that removes it. */
  linked?: Record<string, string>;
  children?: ComponentChildren;
}

export function Filters({ query, status, statuses = [], search, linked = {}, children }: FiltersProps) {
  const applied = query.q ?? '';
  // A draft of its own, so that a live update never overwrites what is being typed.
  const [draft, setDraft] = useState(applied);
  const q = draft.trim();
  useEffect(() => setDraft((typed) => (typed.trim() === applied ? typed : applied)), [applied]);
  useEffect(() => {
    if (q === applied) return;
    const timer = setTimeout(() => applyFilter({ q }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [q, applied]);

  return (
    <div class="filters">
      {statuses.length > 0 && (
        <nav class="segments" aria-label="Status">
          {statuses.map((choice) => (
            <a key={choice} href={hrefWith({ q, status: choice, after: undefined })} aria-current={choice === status}>
              {choice}
            </a>
          ))}
        </nav>
      )}
      {search && (
        <input
          type="search"
          aria-label="Search"
          placeholder={search}
          autocapitalize="off"
          spellcheck={false}
          maxLength={400}
          value={draft}
          onInput={({ currentTarget }) => setDraft(currentTarget.value)}
        />
      )}
      {children}
      {Object.entries(linked).map(
        ([name, words]) =>
          query[name] && (
            <a
              key={name}
              class="button"
              href={hrefWith({ [name]: undefined, after: undefined })}
              title="Remove this filter"
            >
              <span class="clip">
                {words} {name === 'token' ? query[name].slice(0, 8) : query[name]}
              </span>
              &nbsp;×
            </a>
          ),
      )}
    </div>
  );
}
