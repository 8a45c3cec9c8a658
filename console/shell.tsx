import { useEffect, useRef, useState } from 'preact/hooks';
import type { PhoneFabric } from '../client/index.js';
import type { OutputOf } from '../core/api/routes.js';
import { FabricBanners, HaltButton } from './fabric.js';
import { type Address, href, useAddress } from './lib/address.js';
import { explain } from './lib/api.js';
import { ConsoleContext } from './lib/context.js';
import { refreshAll } from './lib/live.js';
import { AuthorityPage } from './pages/authority.js';
import { KeptPhonesPage, PoolPage } from './pages/phones.js';
import { SessionPage } from './sessions/detail.js';
import { SessionsPage } from './sessions/list.js';
import { TokensPage } from './tokens/tree.js';
import { Brand } from './ui/brand.js';
import { Confirm, type Question } from './ui/confirm.js';

const NOTICE_MS = 6000;

interface ShellProps {
  api: PhoneFabric;
  me: OutputOf<'me'>;
  /** Why the latest check on the API failed, if it did. */
  problem: unknown;
  signOut(): void;
}

export function Shell({ api, me, problem, signOut }: ShellProps) {
  const address = useAddress();
  const main = useRef<HTMLElement>(null);
  const [question, setQuestion] = useState<Question>();
  const [notice, setNotice] = useState<{ text: string; failed?: true }>();
  const isAdmin = me.permissions.includes('platform.admin');
  const pages = { sessions: 'Sessions', tokens: 'Tokens', phones: isAdmin ? 'Pool' : 'Phones', authority: 'Authority' };

  useEffect(() => {
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  // A link that was followed has left the page, and the keyboard's place with it.
  const place = `${address.page}/${address.id}`;
  const firstPlace = useRef<string | null>(place);
  useEffect(() => {
    if (firstPlace.current === place) return;
    firstPlace.current = null;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  const announce = (text: string) => {
    setNotice({ text });
    refreshAll();
  };
  // A slow answer to an earlier question must not close a later one.
  const dismiss = () => setQuestion((open) => (open === question ? undefined : open));
  const perform = (action: () => Promise<string>) =>
    action().then(announce, (error) => setNotice({ text: explain(error), failed: true }));

  return (
    <ConsoleContext.Provider value={{ api, me, isAdmin, confirm: setQuestion, perform }}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <div class="masthead">
        <header class="bar">
          <Brand />
          <nav aria-label="Pages">
            {Object.entries(pages).map(([page, name]) => (
              <a key={page} href={href(page)} aria-current={page === address.page ? 'page' : undefined}>
                {name}
              </a>
            ))}
          </nav>
          <div class="account">
            <bdi class="clip" title={`Signed in as ${me.id}`}>
              {me.id}
            </bdi>
            <button type="button" class="quiet" onClick={signOut}>
              Sign out
            </button>
          </div>
          {isAdmin && <HaltButton />}
        </header>
        {problem !== undefined && (
          <p class="banner bad" role="alert">
            <span>
              <strong>Not live.</strong> {explain(problem)} What you see may be out of date. Retrying…
            </span>
          </p>
        )}
        <FabricBanners />
      </div>
      <main ref={main} tabIndex={-1} class={problem === undefined ? '' : 'stale'}>
        <Page address={address} isAdmin={isAdmin} />
      </main>
      {question && <Confirm question={question} onDone={announce} onClose={dismiss} />}
      <div role="status">{notice && <p class={notice.failed ? 'toast bad' : 'toast'}>{notice.text}</p>}</div>
    </ConsoleContext.Provider>
  );
}

function Page({ address: { page, id, query }, isAdmin }: { address: Address; isAdmin: boolean }) {
  if (page === 'tokens') return <TokensPage id={id} query={query} />;
  if (page === 'phones') return isAdmin ? <PoolPage query={query} /> : <KeptPhonesPage />;
  if (page === 'authority') return <AuthorityPage />;
  return id ? <SessionPage key={id} id={id} /> : <SessionsPage query={query} />;
}
