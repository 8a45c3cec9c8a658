import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';

interface HeadingProps {
  title: string;
  badge?: ComponentChildren;
  about: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, badge, about, children }: HeadingProps) {
  const { waiting } = useConsole();
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ''}${title} · Phone Fabric`;
  }, [title, waiting]);
  return (
    <div class="heading">
      <div>
        <div class="title">
          <h1>{title}</h1>
          {badge}
        </div>
        <p>{about}</p>
      </div>
      <div class="actions">{children}</div>
    </div>
  );
}

interface FiltersProps {
  page: string;
  query: Query;
  status: string;
  statuses: readonly string[];
  /** Query parameter → label. */
  fields?: Record<string, string>;
  children?: ComponentChildren;
}

/** Filters are kept in the address. A field applies on Enter, or on leaving it. */
export function Filters({ page, query, status, statuses, fields = {}, children }: FiltersProps) {
  const apply = (name: string, value: string) => location.replace(href(page, { ...query, [name]: value.trim() }));
  return (
    <div class="filters">
      <nav class="segments" aria-label="Status">
        {statuses.map((choice) => (
          <a key={choice} href={href(page, { ...query, status: choice })} aria-current={choice === status}>
            {choice}
          </a>
        ))}
      </nav>
      {children}
      {Object.entries(fields).map(([name, label]) => (
        <FilterField key={name} label={label} value={query[name] ?? ''} onApply={(value) => apply(name, value)} />
      ))}
    </div>
  );
}

function FilterField({ label, value, onApply }: { label: string; value: string; onApply(value: string): void }) {
  // A draft of its own, so that a live update never overwrites what is being typed.
  const [draft, setDraft] = useState(value);
  useEffect(() => setDraft(value), [value]);
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      autocapitalize="off"
      spellcheck={false}
      value={draft}
      onInput={({ currentTarget }) => {
        setDraft(currentTarget.value);
        if (currentTarget.value === '') onApply('');
      }}
      onChange={({ currentTarget }) => onApply(currentTarget.value)}
    />
  );
}
