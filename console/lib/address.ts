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

export function useAddress(): Address {
  const [address, setAddress] = useState(read);
  useEffect(() => {
    const update = () => setAddress(read());
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return address;
}
