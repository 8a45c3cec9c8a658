import type { ComponentChildren } from 'preact';
import { explain, isUnreachable } from '../lib/api.js';
import type { Live } from '../lib/live.js';

export function Problem({ text }: { text: string | undefined }) {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}

/** Shows the latest data. Once there is some, an outage is left to the banner at the top of the page. */
export function Loaded<Data>({ live, children }: { live: Live<Data>; children(data: Data): ComponentChildren }) {
  const { data, error } = live;
  const worthSaying = error !== undefined && !(data !== undefined && isUnreachable(error));
  return (
    <>
      <Problem text={worthSaying ? explain(error) : undefined} />
      {data !== undefined ? children(data) : !worthSaying && <p class="empty loading">Loading…</p>}
    </>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}
