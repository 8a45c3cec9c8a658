import type { OwnerRequest } from '../../core/api/resources.js';
import type { RequestKind, RequestStatus } from '../../core/owner-requests.js';
import { href } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { clock, moment } from '../lib/format.js';
import { useLive } from '../lib/live.js';
import { Handset } from '../screen/handset.js';
import { StepSummary } from '../screen/step.js';
import { Status } from '../ui/figures.js';
import { Loaded } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { Quote, Said } from '../ui/quote.js';
import { Decision } from './decision.js';

const EVERY_MS = 3000;

const TITLES: Record<RequestKind, string> = {
  approval: 'Approve this step?',
  question: 'A question for you',
  takeover: 'Take over the phone?',
};

const OUTCOMES: Record<Exclude<RequestStatus, 'pending'>, string> = {
  approved: 'Approved. The step runs once the agent sends it again, if the screen is still the same.',
  used: 'Approved, and the step was taken.',
  denied: 'Denied.',
  answered: 'Answered.',
  expired: 'This request is no longer open. The agent moved on, its time ran out, or its session ended.',
};

/** One request, named by the address. The page never moves on to another by itself. */
export function RequestPage({ id }: { id: string }) {
  const { api } = useConsole();
  const live = useLive(id, EVERY_MS, () => api.getRequest(id));
  return <Loaded live={live}>{(request) => <Request request={request} />}</Loaded>;
}

function Request({ request }: { request: OwnerRequest }) {
  const { kind, status, agent, session_id, device_id, message, screen, typed, expires_at } = request;
  return (
    <div class="request">
      <div class="stack ask">
        <Heading
          title={TITLES[kind]}
          badge={<Status of={status} />}
          about={
            <>
              From the agent <Quote text={agent} /> on <a href={href(`sessions/${session_id}`)}>{device_id}</a>
              {status === 'pending' && `, open until ${clock(expires_at)}`}
            </>
          }
        />
        <StepSummary lead="It wants to" step={request} />
        {message !== null && <Said by="The agent says" text={message} />}
        {typed.length > 0 && <Typed typed={typed} />}
      </div>
      {screen && <Handset screen={screen} />}
      <div class="decision">
        {status !== 'pending' && <Outcome request={request} text={OUTCOMES[status]} />}
        <Decision request={request} />
      </div>
    </div>
  );
}

function Typed({ typed }: Pick<OwnerRequest, 'typed'>) {
  return (
    <section class="typed" aria-label="What the agent typed in this app">
      <small>What the agent typed in this app, under the app’s names for the fields</small>
      <dl>
        {typed.map(({ field, text, secret }, index) => (
          <div key={index}>
            <dt>
              <Quote text={field} />
            </dt>
            <dd>
              {text !== null ? (
                <Quote text={text} />
              ) : (
                <span class="muted">{secret ? `Your secret ${secret}` : 'A password'}</span>
              )}
            </dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

function Outcome({ request: { decided_by, decided_at, reply }, text }: { request: OwnerRequest; text: string }) {
  const { waiting } = useConsole();
  return (
    <div class="outcome" aria-live="polite">
      <p>
        <strong>{text}</strong> {reply && <Quote text={reply} />}
      </p>
      {decided_by && decided_at && (
        <small>
          By <bdi>{decided_by}</bdi>, {moment(decided_at)}.{' '}
        </small>
      )}
      <a href={href('requests')}>{waiting > 0 ? `See what is waiting (${waiting})` : 'All requests'}</a>
    </div>
  );
}
