import { useEffect, useRef, useState } from 'preact/hooks';
import type { PhoneFabric } from '../client/index.js';
import type { OutputOf } from '../core/api/routes.js';
import { FabricBanners, HaltButton, Suspended } from './fabric.js';
import { href, useAddress } from './lib/address.js';
import { explain, isSuspended } from './lib/api.js';
import { ConsoleContext, type DialogComponent } from './lib/context.js';
import { Page } from './pages/index.js';
import { useWaiting } from './requests/waiting.js';
import { Brand } from './ui/brand.js';
import { Confirm, type Question } from './ui/confirm.js';
import { useOutcomes } from './ui/outcomes.js';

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
  const [dialog, setDialog] = useState<{ Content: DialogComponent }>();
  const { track, banners, toast } = useOutcomes();
  const waiting = useWaiting(api, me.id);
  const isAdmin = me.permissions.includes('platform.admin');
  const pages = {
    sessions: 'Sessions',
    requests: 'Requests',
    tokens: 'Tokens',
    secrets: 'Secrets',
    phones: isAdmin ? 'Pool' : 'Phones',
    ...(isAdmin && { owners: 'Owners' }),
    authority: 'Authority',
  };

  // A link that was followed has left the page, and the keyboard's place with it.
  const place = `${address.page}/${address.id}`;
  const firstPlace = useRef<string | null>(place);
  useEffect(() => {
    if (firstPlace.current === place) return;
    firstPlace.current = null;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  // A slow answer in an earlier dialog must not close a later one.
  const closeDialog = () => setDialog((open) => (open === dialog ? undefined : open));
  const dismiss = () => setQuestion((open) => (open === question ? undefined : open));
  const context = {
    ...{ api, me, isAdmin, waiting },
    confirm: (next: Question) => setQuestion((open) => open ?? next),
    show: (Content: DialogComponent) => setDialog({ Content }),
    perform: (name: string, action: () => Promise<string>) => track(name, action).catch(() => {}),
  };

  return (
    <ConsoleContext.Provider value={context}>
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
                {page === 'requests' && waiting > 0 && <span class="count">{waiting > 99 ? '99+' : waiting}</span>}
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
        {isSuspended(problem) && <Suspended />}
        {problem !== undefined && !isSuspended(problem) && (
          <p class="banner bad" role="alert">
            <span>
              <strong>Not live.</strong> {explain(problem)} What you see may be out of date. Retrying…
            </span>
          </p>
        )}
        <FabricBanners />
        {banners}
      </div>
      <main ref={main} tabIndex={-1} class={problem === undefined ? '' : 'stale'}>
        <Page address={address} />
      </main>
      {dialog && <dialog.Content onClose={closeDialog} />}
      {question && <Confirm question={question} track={track} onClose={dismiss} />}
      {toast}
    </ConsoleContext.Provider>
  );
}
