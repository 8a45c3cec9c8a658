import { useState } from 'preact/hooks';
import type { SessionFilter } from '../../core/api/requests.js';
import type { Session } from '../../core/api/resources.js';
import { SESSION_STATUSES } from '../../core/lifecycle.js';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { shortId, shortMoment } from '../lib/format.js';
import { useCatalog } from '../tokens/pickers.js';
import { Ago, Status } from '../ui/figures.js';
import { applyFilter, Filters } from '../ui/filters.js';
import { Empty } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { Paged } from '../ui/paged.js';
import { Table } from '../ui/table.js';
import { ALLOWANCES, howEnded, StopButton } from './parts.js';

const LINKED = { token: 'Under token', device: 'On', owner: 'For', agent: 'Agent' };

/** The address holds a time as it was chosen, in the browser's own zone. */
const instantOf = (local: string | undefined) => (local ? (new Date(local).toJSON() ?? local) : undefined);

export function SessionsPage({ query }: { query: Query }) {
  const { api, isAdmin } = useConsole();
  const { q, agent, owner, device, token, app } = query;
  const narrowing = {
    q,
    agent,
    owner,
    device,
    token,
    app,
    denied: query.denied ? true : undefined,
    since: instantOf(query.since),
    until: instantOf(query.until),
  };
  const searching = Object.values(narrowing).some(Boolean);
  // Someone who searches is seldom looking only for what is running now.
  const status = query.status ?? (searching ? 'all' : 'active');
  const filter = { ...narrowing, status: status === 'all' ? undefined : status } as SessionFilter;
  const [wantsMore, setWantsMore] = useState(false);
  const more = wantsMore || Boolean(app || query.denied || query.since || query.until);

  return (
    <>
      <Heading
        title="Sessions"
        about={`What ${isAdmin ? 'every agent is' : 'your agents are'} doing, as it happens.`}
      />
      <Filters
        query={query}
        status={status}
        statuses={[...SESSION_STATUSES, 'all']}
        search={`Agent, ${isAdmin ? 'owner, ' : ''}phone or id`}
        linked={LINKED}
      >
        {!more && (
          <button type="button" onClick={() => setWantsMore(true)}>
            More filters
          </button>
        )}
      </Filters>
      {more && <MoreFilters query={query} onUse={() => setWantsMore(true)} />}
      <Paged
        key={JSON.stringify(filter)}
        of="sessions"
        everyMs={1500}
        load={(page) => api.listSessions({ ...filter, ...page })}
        empty={<NoSessions status={status} searching={searching} />}
      >
        {(sessions) => <Sessions sessions={sessions} />}
      </Paged>
    </>
  );
}

function MoreFilters({ query, onUse }: { query: Query; onUse(): void }) {
  const apps = new Map(useCatalog()?.apps.map((app) => [app.package, app.name ?? app.package]));
  if (query.app && !apps.has(query.app)) apps.set(query.app, query.app);
  const apply = (changes: Query) => {
    onUse();
    applyFilter(changes);
  };
  return (
    <div class="more-filters">
      <label class="field">
        Used the app
        <select value={query.app ?? ''} onChange={({ currentTarget }) => apply({ app: currentTarget.value })}>
          <option value="">Any</option>
          {[...apps].map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
      </label>
      {Object.entries({ since: 'Started after', until: 'Started before' }).map(([name, label]) => (
        <label key={name} class="field">
          {label}
          <input
            type="datetime-local"
            defaultValue={query[name]}
            onChange={({ currentTarget }) => apply({ [name]: currentTarget.value })}
          />
        </label>
      ))}
      <label class="check">
        <input
          type="checkbox"
          checked={!!query.denied}
          onChange={({ currentTarget }) => apply({ denied: currentTarget.checked ? 'yes' : '' })}
        />
        With denials
      </label>
    </div>
  );
}

function NoSessions({ status, searching }: { status: string; searching: boolean }) {
  const { paused } = useConsole().me.fabric;
  const title = status === 'all' ? 'No sessions' : `No ${status} sessions`;
  if (searching) return <Empty title={title}>None matches these filters.</Empty>;
  if (status === 'all') {
    return (
      <Empty title={title}>
        An agent needs a token to start one. <a href={href('tokens')}>Go to tokens</a>
      </Empty>
    );
  }
  return (
    <Empty title={title}>
      {paused && status === 'active' && 'None can start while the fabric is paused. '}
      <a href={href('sessions', { status: 'all' })}>See all sessions</a>
    </Empty>
  );
}

function Sessions({ sessions }: { sessions: Session[] }) {
  return (
    <Table
      name="Sessions"
      rows={sessions}
      columns={{
        Agent: ({ id, agent, owner, device_id, started_at }) => (
          <>
            <a class="name clip" href={href(`sessions/${id}`)} title={agent}>
              {agent}
            </a>
            <small class="clip">
              {device_id} · for <bdi>{owner}</bdi>
            </small>
            <small class="clip">
              {shortId(id)} · {shortMoment(started_at)}
            </small>
          </>
        ),
        Now: (session) => <Doing session={session} />,
        ...ALLOWANCES,
      }}
      action={(session) => <StopButton session={session} />}
    />
  );
}

/** An active session's latest step, or how any other ended. It is two lines in any case, so that its row keeps its height. */
function Doing({ session }: { session: Session }) {
  const { status, last_step: step, pending_request_id: request, taken_over_at } = session;
  if (status !== 'active') {
    return (
      <>
        <Status of={status} />
        <small class="clip" title={howEnded(session)}>
          {howEnded(session)}
        </small>
      </>
    );
  }
  const doing = step ? (
    <>
      <span class="name">{step.type}</span> <bdi>{step.target}</bdi>
    </>
  ) : (
    'Starting'
  );
  return (
    <>
      <span class="clip" title={step?.target ?? undefined}>
        {taken_over_at ? (
          'Its owner has the phone'
        ) : request ? (
          <a href={href(`requests/${request}`)}>Waiting for its owner</a>
        ) : (
          doing
        )}
      </span>
      <small>
        {step && step.outcome !== 'ok' && !request && <Status of={step.outcome} />}{' '}
        <Ago time={step?.at ?? session.started_at} />
      </small>
    </>
  );
}
