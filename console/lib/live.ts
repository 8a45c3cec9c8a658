import { useEffect, useRef, useState } from 'preact/hooks';

const refreshers = new Set<() => void>();

/** Reloads everything on the page now, after a change. It does so even in a hidden tab, whose title has a count. */
export function refreshAll(): void {
  for (const refresh of refreshers) refresh();
}

document.addEventListener('visibilitychange', () => document.hidden || refreshAll());

export interface Live<Data> {
  /** The latest good answer. It stays while later loads fail. */
  data?: Data | undefined;
  error?: unknown;
}

/** Polls `load`, one request at a time and only while the tab is visible. A new `key` starts afresh. */
export function useLive<Data>(key: string, everyMs: number, load: (previous?: Data) => Promise<Data>): Live<Data> {
  const [state, setState] = useState<Live<Data> & { key: string }>({ key });
  const latestLoad = useRef(load);
  latestLoad.current = load;

  useEffect(() => {
    let data: Data | undefined;
    let timer: number | undefined;
    let round = 0;

    async function refresh() {
      clearTimeout(timer);
      const thisRound = ++round;
      const result: Live<Data> = await latestLoad.current(data).then(
        (loaded) => ({ data: loaded }),
        (error) => ({ data, error }),
      );
      // An answer from before a change must not overwrite one from after it.
      if (thisRound !== round) return;
      data = result.data;
      setState({ key, ...result });
      timer = setTimeout(() => document.hidden || refresh(), everyMs);
    }

    refreshers.add(refresh);
    void refresh();
    return () => {
      refreshers.delete(refresh);
      clearTimeout(timer);
      round++;
    };
  }, [key, everyMs]);

  return state.key === key ? state : {};
}
