import { useEffect, useState } from 'preact/hooks';

/** The JWT lives in sessionStorage, so it survives a reload and goes with the tab. */

const STORAGE_KEY = 'phone-fabric.jwt';

function takeFromAddress(): string | null {
  const jwt = new URLSearchParams(location.hash.slice(1)).get('jwt');
  if (jwt === null) return null;
  history.replaceState(null, '', location.pathname);
  sessionStorage.setItem(STORAGE_KEY, jwt);
  return jwt;
}

export function useJwt(): [string | null, (jwt: string | null) => void] {
  const [jwt, setJwt] = useState(() => takeFromAddress() ?? sessionStorage.getItem(STORAGE_KEY));

  useEffect(() => {
    const onAddress = () => {
      const linked = takeFromAddress();
      if (linked !== null) setJwt(linked);
    };
    addEventListener('hashchange', onAddress);
    return () => removeEventListener('hashchange', onAddress);
  }, []);

  const keep = (next: string | null) => {
    if (next === null) sessionStorage.removeItem(STORAGE_KEY);
    else sessionStorage.setItem(STORAGE_KEY, next);
    setJwt(next);
  };
  return [jwt, keep];
}

/** Finds the JWT in what was pasted: bare, quoted, after `Bearer`, wrapped over lines, or in a sign-in link. */
export const jwtIn = (pasted: string) => /eyJ[\w-]+\.[\w-]+\.[\w-]+/.exec(pasted.replace(/\s/g, ''))?.[0];
