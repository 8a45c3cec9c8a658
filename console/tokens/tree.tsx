import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { TokenFilter } from '../../core/api/requests.js';
import type { Token } from '../../core/api/resources.js';
import { TOKEN_STATUSES } from '../../core/lifecycle.js';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { number, plural, shortId, shortMoment } from '../lib/format.js';
import { useLive } from '../lib/live.js';
import { REASON } from '../ui/confirm.js';
import { Countdown, Gauge, Status } from '../ui/figures.js';
import { Filters } from '../ui/filters.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { Paged } from '../ui/paged.js';
import type { Keyed } from '../ui/steady.js';
import { appsOf, termsOf } from './grant.js';
import { MintDialog } from './mint.js';

const EVERY_MS = 3000;

export function TokensPage({ id, query }: { id: string | undefined; query: Query }) {
  const { me, isAdmin, show } = useConsole();
  const { status = 'all', q, subject, issuer } = query;
  // A search looks at every depth; otherwise the tree starts from its roots.
  const searching = status !== 'all' || Boolean(q || subject);
  const filter = { status: status === 'all' ? undefined : status, q, subject, issuer, roots: !searching || undefined };

  return (
    <>
      <Heading
        title="Tokens"
        about="Each lends a phone to one agent, within limits. An arrow marks one that was passed on."
      >
        {me.permissions.includes('authz.delegate') && (
          <button type="button" class="primary solid" onClick={() => show(MintDialog)}>
            Mint a token
          </button>
        )}
      </Heading>
      {id ? (
        <OneToken id={id} />
      ) : (
        <>
          <Filters
            query={query}
            status={status}
            statuses={['all', ...TOKEN_STATUSES]}
            search={`Agent${isAdmin ? ', owner' : ''} or id`}
            linked={{ subject: 'Agent', issuer: 'For' }}
          />
          <Branches key={JSON.stringify(filter)} filter={filter as TokenFilter}>
            <Empty title="No tokens">
              {searching || issuer ? 'None matches these filters.' : 'Mint one to lend a phone.'}
            </Empty>
          </Branches>
        </>
      )}
    </>
  );
}

function OneToken({ id }: { id: string }) {
  const { api } = useConsole();
  const live = useLive(id, EVERY_MS, () => api.getToken(id));
  return (
    <Loaded live={live}>
      {(token) => (
        <>
          <p class="crumbs">
            <a href={href('tokens')}>← All tokens</a>
            {token.parent_id && <a href={href(`tokens/${token.parent_id}`)}>↑ Its parent</a>}
          </p>
          <ul class="tree">
            <Branch token={token} startsOpen />
          </ul>
        </>
      )}
    </Loaded>
  );
}

/** One level of the tree. `children` shows when it is empty. */
function Branches({ filter, children }: { filter: TokenFilter; children?: ComponentChildren }) {
  const { api } = useConsole();
  return (
    <Paged
      of="tokens"
      everyMs={EVERY_MS}
      load={(page) => api.listTokens({ ...filter, ...page })}
      empty={children}
      nested={filter.parent !== undefined}
    >
      {(tokens) => (
        <ul class="tree">
          {tokens.map((token) => (
            <Branch key={token.id} token={token} />
          ))}
        </ul>
      )}
    </Paged>
  );
}

function Branch({ token, startsOpen = false }: { token: Token & Keyed; startsOpen?: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  const { id, subject, issuer, delegated_by, has_children, budget_remaining, budget_available } = token;
  const live = token.status === 'active';
  const status = live && token.suspended ? 'suspended' : token.status;
  return (
    <li>
      <div class={`token ${status} ${token.gone ? 'gone' : ''}`}>
        {has_children ? (
          <button
            type="button"
            class="quiet twist"
            aria-expanded={open}
            aria-label={`Tokens derived from that of ${subject}`}
            onClick={() => setOpen(!open)}
          />
        ) : (
          <span />
        )}
        <div class="grant">
          <div class="title">
            <bdi class="name clip" title={subject}>
              {subject}
            </bdi>
            <Status of={status} />
          </div>
          <div>{appsOf(token.caveats)}</div>
          <small>
            <a href={href(`tokens/${id}`)}>{shortId(id)}</a> ·{' '}
            {delegated_by === null ? (
              'minted by'
            ) : (
              <>
                passed on by <bdi>{delegated_by}</bdi>, for
              </>
            )}{' '}
            <bdi>{issuer}</bdi> · {termsOf(token).join(' · ')}
          </small>
        </div>
        <div class="allowance">
          <small>{status === 'active' ? 'Can spend' : 'Unspent'}</small>
          <Gauge left={status === 'active' ? budget_available : budget_remaining} of={token.budget} />
          {status === 'active' && budget_available < budget_remaining && (
            <small>It has {number(budget_remaining)}, but a token above it has less.</small>
          )}
        </div>
        <div class="allowance">
          {live && (
            <>
              <small>Expires in</small>
              <Countdown from={token.created_at} to={token.expires_at} />
            </>
          )}
          {(live || status === 'expired') && <small>{shortMoment(token.expires_at)}</small>}
        </div>
        <div class="actions">
          <a class="button quiet" href={href('sessions', { status: 'all', token: id })}>
            Sessions
          </a>
          {live && <RevokeButton token={token} />}
        </div>
      </div>
      {open && has_children && (
        <div class="derived">
          <Branches filter={{ parent: id }} />
        </div>
      )}
    </li>
  );
}

function RevokeButton({ token: { id, subject } }: { token: Token }) {
  const { api, confirm } = useConsole();
  const revoke = () =>
    confirm({
      title: `Revoke token ${shortId(id)}?`,
      body: (
        <>
          <bdi class="name">{subject}</bdi> loses it for good, and so does everyone it was passed on to. Their sessions
          end at once.
        </>
      ),
      asks: REASON,
      verb: 'Revoke',
      async action(_, reason) {
        const { tokens_revoked, sessions_ended } = await api.revoke(id, { reason });
        if (tokens_revoked === 0) return 'It had already been revoked.';
        return `Revoked ${plural(tokens_revoked, 'token')} and ended ${plural(sessions_ended, 'session')}.`;
      },
    });
  return (
    <button type="button" class="danger" aria-label={`Revoke the token of ${subject}`} onClick={revoke}>
      Revoke
    </button>
  );
}
