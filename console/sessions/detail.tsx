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
import { Quote } from '../ui/quote.js';
import { type Followed, follow } from './follow.js';
import { ALLOWANCES, howEnded, StopButton } from './parts.js';
import { StepDialog } from './step.js';
import { Trace } from './trace.js';

const ROWS_AT_A_TIME = 200;
/** How many later steps are shown above one that a link leads to. */
const CONTEXT_ROWS = 5;

export function SessionPage({ id, query }: { id: string; query: Query }) {
  const { api } = useConsole();
  const maxRows = useRef(ROWS_AT_A_TIME);
  const step = Number(query.step) || undefined;
  const view = { denials: query.denials !== undefined, lastSeq: step && step + CONTEXT_ROWS };
  const live = useLive<Followed>(JSON.stringify(view), 1000, (previous) =>
    follow(api, id, { ...view, maxRows: maxRows.current }, previous),
  );
  // The rest of the page stays while another view of the trace loads.
  const latest = useRef<Followed | undefined>(undefined);
  latest.current = live.data ?? latest.current;
  const showEarlier = () => {
    maxRows.current += ROWS_AT_A_TIME;
    refreshAll();
  };

  return (
    <Loaded live={{ ...live, data: latest.current }}>
      {({ session, screen }) => (
        <>
          <SessionHeading session={session} />
          {session.ended_at && (
            <p class={session.status === 'killed' || session.status === 'revoked' ? 'note bad' : 'note'}>
              <strong>
                <bdi>{howEnded(session)}</bdi>
              </strong>
              , {moment(session.ended_at)}. {session.end_note && <Quote text={session.end_note} />}
            </p>
          )}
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
            <div class="stack lease">
              <Lease session={session} />
            </div>
            <Trace
              session={session}
              rows={live.data?.rows}
              denialsOnly={view.denials}
              marked={step}
              onEarlier={showEarlier}
            />
            <LatestScreen screen={screen} />
          </div>
          {query.screen && <StepDialog session={session} query={query} />}
        </>
      )}
    </Loaded>
  );
}

function SessionHeading({ session }: { session: Session }) {
  return (
    <Heading
      title={session.agent}
      badge={<Status of={session.status} />}
      about={`Session ${shortId(session.id)} on ${session.device_id}, started ${moment(session.started_at)}`}
    >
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
          Recorded: caveats.phone_record && `As ${caveats.phone_record}`,
          Workflow: workflow_url ? (
            <a href={workflow_url} target="_blank" rel="noreferrer">
              Open in Temporal ↗
            </a>
          ) : (
            session.workflow_id
          ),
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
        {screen && <small>Step {screen.seq}</small>}
      </header>
      {screen ? (
        <Handset screen={screen} />
      ) : (
        <Empty title="No screen">The agent has not looked, or what it saw is no longer kept.</Empty>
      )}
    </section>
  );
}
