import type { SessionFilter } from '../../core/api/requests.js';
import type { Session } from '../../core/api/resources.js';
import { SESSION_STATUSES } from '../../core/lifecycle.js';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { shortId } from '../lib/format.js';
import { Ago, Status } from '../ui/figures.js';
import { Empty } from '../ui/loaded.js';
import { Filters, Heading } from '../ui/page.js';
import { Paged } from '../ui/paged.js';
import { Table } from '../ui/table.js';
import { ALLOWANCES, StopButton, WHY_ENDED } from './parts.js';

export function SessionsPage({ query }: { query: Query }) {
  const { api, isAdmin } = useConsole();
  const { status = 'active', agent, owner, device, token } = query;
  const filter = { status: status === 'all' ? undefined : status, agent, owner, device, token } as SessionFilter;

  return (
    <>
      <Heading
        title="Sessions"
        about={`What ${isAdmin ? 'every agent is' : 'your agents are'} doing, as it happens.`}
      />
      <Filters
        page="sessions"
        query={query}
        status={status}
        statuses={[...SESSION_STATUSES, 'all']}
        fields={{ agent: 'Agent', ...(isAdmin && { owner: 'Owner' }), device: 'Phone' }}
      >
        {token && (
          <a class="button" href={href('sessions', { ...query, token: undefined })} title="Remove this filter">
            Under token {shortId(token)} ×
          </a>
        )}
      </Filters>
      <Paged key={JSON.stringify(filter)} everyMs={1500} load={(page) => api.listSessions({ ...filter, ...page })}>
        {({ sessions }) =>
          sessions.length > 0 ? (
            <Sessions sessions={sessions} />
          ) : (
            <Empty title={status === 'all' ? 'No sessions' : `No ${status} sessions`}>
              {agent || owner || device || token ? (
                'None matches these filters. A name must match whole.'
              ) : (
                <>
                  An agent needs a token to start one. <a href={href('tokens')}>Go to tokens</a>
                </>
              )}
            </Empty>
          )
        }
      </Paged>
    </>
  );
}

function Sessions({ sessions }: { sessions: Session[] }) {
  return (
    <Table
      name="Sessions"
      rows={sessions}
      columns={{
        Agent: ({ id, agent, owner, device_id }) => (
          <>
            <a class="name clip" href={href(`sessions/${id}`)} title={agent}>
              {agent}
            </a>
            <small class="clip">
              {device_id} · for <bdi>{owner}</bdi>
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

/** An active session's latest step, or how any other ended. */
function Doing({ session: { status, end_reason, last_step: step } }: { session: Session }) {
  if (end_reason) {
    return (
      <>
        <Status of={status} />
        <small>{WHY_ENDED[end_reason]}</small>
      </>
    );
  }
  if (!step) return <span class="muted">Starting</span>;
  return (
    <>
      <span class="clip" title={step.target ?? undefined}>
        <span class="name">{step.type}</span> <bdi>{step.target}</bdi>
      </span>
      <small>
        {step.outcome !== 'ok' && <Status of={step.outcome} />} <Ago time={step.at} />
      </small>
    </>
  );
}
