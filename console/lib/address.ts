import { useEffect, useState } from 'preact/hooks';

/** The console's place is in the address, as `#/page/id?filter=value`, so that any view can be linked to. */

export type Query = Record<string, string | undefined>;

export interface Address {
  page: string;
  id: string | undefined;
  query: Query;
}

function read(): Address {
  const [path = '', search] = location.hash.slice(1).split('?');
  const [, page, id] = path.split('/');
  return { page: page || 'sessions', id: id || undefined, query: Object.fromEntries(new URLSearchParams(search)) };
}

export function href(path: string, query: Query = {}): string {
  const search = new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]));
  return `#/${path}${search.size > 0 ? `?${search}` : ''}`;
}

/** The present address, with these parts of its query changed. */
export function hrefWith(changes: Query): string {
  const { page, id, query } = read();
  return href(id ? `${page}/${id}` : page, { ...query, ...changes });
}

export function useAddress(): Address {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const update = () => setHash(location.hash);
    addEventListener('hashchange', update);
    update();
    return () => removeEventListener('hashchange', update);
  }, []);
  return read();
}
