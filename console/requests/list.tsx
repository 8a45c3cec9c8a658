import { useState } from 'preact/hooks';
import type { OwnerRequest } from '../../core/api/resources.js';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { verbOf } from '../screen/step.js';
import { Ago, Status } from '../ui/figures.js';
import { Filters } from '../ui/filters.js';
import { Empty } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { Paged } from '../ui/paged.js';
import { Quote } from '../ui/quote.js';
import { Table } from '../ui/table.js';
import { ASKS, canNotify } from './waiting.js';

/** A row only leads to its request. Nothing can be approved from a list, whose rows come and go. */
export function RequestsPage({ query }: { query: Query }) {
  const { api, isAdmin } = useConsole();
  const { status = 'pending' } = query;
  return (
    <>
      <Heading
        title="Requests"
        about={`What agents ask of ${isAdmin ? 'their owners' : 'you'}: approvals, questions and takeovers.`}
      >
        <NotifyButton />
      </Heading>
      <Filters query={query} status={status} statuses={['pending', 'all']} />
      <Paged
        key={status}
        everyMs={3000}
        load={(page) => api.listRequests({ ...page, status: status === 'pending' ? status : undefined })}
        of="requests"
        empty={
          <Empty title={status === 'pending' ? 'Nothing is waiting' : 'No requests'}>
            A step that one of your rules holds appears here, and so does an agent’s question.
          </Empty>
        }
      >
        {(requests) => <Requests requests={requests} />}
      </Paged>
    </>
  );
}

function Requests({ requests }: { requests: OwnerRequest[] }) {
  return (
    <Table
      name="Requests"
      rows={requests}
      columns={{
        Agent: ({ agent, kind, owner }) => (
          <>
            <bdi class="name clip">{agent}</bdi>
            <small class="clip">
              {ASKS[kind]} · for <bdi>{owner}</bdi>
            </small>
          </>
        ),
        About: ({ action, target, message }) => {
          const words = message ?? target;
          return (
            <span class="clip">
              {action && verbOf(action.type)} {words && <Quote text={words} />}
            </span>
          );
        },
        Status: ({ status, created_at }) => (
          <>
            <Status of={status} />
            <small>
              <Ago time={created_at} />
            </small>
          </>
        ),
      }}
      action={({ id, agent, status }) => (
        <a
          class={status === 'pending' ? 'button primary solid' : 'button'}
          href={href(`requests/${id}`)}
          aria-label={`Open the request of ${agent}`}
        >
          Open
        </a>
      )}
    />
  );
}

function NotifyButton() {
  const [permission, setPermission] = useState(() => canNotify() && Notification.permission);
  if (permission === 'denied') return <small>Notifications are blocked in this browser.</small>;
  if (permission !== 'default') return null;
  return (
    <button type="button" onClick={() => Notification.requestPermission().then(setPermission)}>
      Notify me in this browser
    </button>
  );
}
