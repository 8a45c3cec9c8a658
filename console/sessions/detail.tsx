import { useRef } from 'preact/hooks';
import type { LastScreen, Session } from '../../core/api/resources.js';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { clock, moment, shortId } from '../lib/format.js';
import { refreshAll, useLive } from '../lib/live.js';
import { Handset } from '../screen/handset.js';
import { TakeOverButton } from '../takeover/page.js';
import { appsOf } from '../tokens/grant.js';
import { Facts, Status } from '../ui/figures.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { type Followed, follow } from './follow.js';
import { ALLOWANCES, StopButton, WHY_ENDED } from './parts.js';
import { StepDialog } from './step.js';
import { Trace } from './trace.js';

const ROWS_AT_A_TIME = 200;

export function SessionPage({ id, query }: { id: string; query: Query }) {
  const { api } = useConsole();
  const maxRows = useRef(ROWS_AT_A_TIME);
  const live = useLive<Followed>(id, 1000, (previous) => follow(api, id, maxRows.current, previous));
  const showEarlier = () => {
    maxRows.current += ROWS_AT_A_TIME;
    refreshAll();
  };

  return (
    <Loaded live={live}>
      {({ session, rows, screen }) => (
        <>
          <SessionHeading session={session} />
          {session.pending_request_id && (
            <p class="note info">
              <strong>The agent is waiting for its owner.</strong>{' '}
              <a href={href(`requests/${session.pending_request_id}`)}>Open the request</a>
            </p>
          )}
          {session.taken_over_at && (
            <p class="note info">
              <strong>Its owner has the phone,</strong> since {clock(session.taken_over_at)}.
            </p>
          )}
          <div class="session">
            <div class="stack">
              <Lease session={session} />
              <Trace session={session} rows={rows} onEarlier={showEarlier} />
            </div>
            <LatestScreen screen={screen} />
          </div>
          {query.screen && <StepDialog session={session} query={query} />}
        </>
      )}
    </Loaded>
  );
}

function SessionHeading({ session }: { session: Session }) {
  const { end_reason, ended_by, ended_as, end_note, workflow_url } = session;
  return (
    <Heading
      title={session.agent}
      badge={
        <>
          <Status of={session.status} />
          {end_reason && <span class="muted">{WHY_ENDED[end_reason]}</span>}
          {ended_by && (
            <span class="muted">
              <bdi>{ended_by}</bdi> ({ended_as})
              {end_note && (
                <>
                  : <bdi>{end_note}</bdi>
                </>
              )}
            </span>
          )}
        </>
      }
      about={`Session ${shortId(session.id)} on ${session.device_id}, started ${moment(session.started_at)}`}
    >
      {workflow_url && (
        <a class="button" href={workflow_url} target="_blank" rel="noreferrer">
          Open in Temporal ↗
        </a>
      )}
      {session.status === 'active' && <TakeOverButton sessionId={session.id} owner={session.owner} />}
      <StopButton session={session} />
    </Heading>
  );
}

function Lease({ session }: { session: Session }) {
  const { caveats, workflow_url } = session;
  return (
    <>
      <Facts
        look="tiles"
        of={Object.fromEntries(Object.entries(ALLOWANCES).map(([label, figure]) => [label, figure(session)]))}
      />
      <Facts
        look="facts"
        of={{
          Owner: session.owner,
          Token: <a href={href(`tokens/${session.token_id}`)}>{shortId(session.token_id)}</a>,
          Apps: appsOf(caveats),
          Screenshots: caveats.phone_no_screenshot ? 'Refused' : 'Allowed',
          State: session.state === 'clean' ? 'Clean' : 'Persistent',
          Workflow: !workflow_url && session.workflow_id,
        }}
      />
    </>
  );
}

function LatestScreen({ screen }: { screen: LastScreen | null }) {
  return (
    <section class="card last-screen" aria-label="Last screen seen">
      <header>
        <h2>Last screen seen</h2>
        {screen && (
          <small>
            Step {screen.seq} · {clock(screen.at)}
          </small>
        )}
      </header>
      {screen ? (
        <Handset screen={screen} />
      ) : (
        <Empty title="No screen">The agent has not looked, or what it saw is no longer kept.</Empty>
      )}
    </section>
  );
}
