import { useRef } from 'preact/hooks';
import type { Session } from '../../core/api/resources.js';
import { href } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { moment, shortId } from '../lib/format.js';
import { refreshAll, useLive } from '../lib/live.js';
import { appsOf } from '../tokens/grant.js';
import { Facts, Status } from '../ui/figures.js';
import { Loaded } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { ScreenDrawing } from './drawing.js';
import { type Followed, follow } from './follow.js';
import { ALLOWANCES, StopButton, WHY_ENDED } from './parts.js';
import { Trace } from './trace.js';

const ROWS_AT_A_TIME = 200;

export function SessionPage({ id }: { id: string }) {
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
          <div class="session">
            <div class="stack">
              <Lease session={session} />
              <Trace rows={rows} onEarlier={showEarlier} />
            </div>
            <ScreenDrawing screen={screen} />
          </div>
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
