import { useEffect, useState } from 'preact/hooks';
import { explain, isInDoubt } from '../lib/api.js';
import { clock } from '../lib/format.js';
import { refreshAll } from '../lib/live.js';

const NOTICE_MS = 6000;

interface Failure {
  name: string;
  error: unknown;
  at: string;
}

/** How the person's actions went. A success shows for a moment. A failure stays until it is dismissed or put right. */
export function useOutcomes() {
  const [notice, setNotice] = useState<{ text: string }>();
  const [failures, setFailures] = useState<Failure[]>([]);
  const forget = (name: string) => setFailures((all) => all.filter((it) => it.name !== name));

  useEffect(() => {
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  async function track(name: string, action: () => Promise<string>): Promise<void> {
    try {
      setNotice({ text: await action() });
      forget(name);
    } catch (error) {
      forget(name);
      setFailures((all) => [...all, { name, error, at: new Date().toISOString() }]);
      throw error;
    } finally {
      refreshAll();
    }
  }

  const banners = failures.map(({ name, error, at }) => (
    <p key={name} class="banner bad failure" role="alert">
      <span>
        <strong>
          {name}: {isInDoubt(error) ? 'it may not have happened' : 'it failed'}.
        </strong>{' '}
        {isInDoubt(error) ? 'The API gave no clear answer. Check, or try again.' : explain(error)}{' '}
        <small>{clock(at)}</small>
      </span>
      <button type="button" onClick={() => forget(name)}>
        Dismiss
      </button>
    </p>
  ));
  const toast = <div role="status">{notice?.text && <p class="toast">{notice.text}</p>}</div>;
  return { track, banners, toast };
}
