import { useState } from 'preact/hooks';
import type { AuthorityRecord, Finding, Verification } from '../../core/api/resources.js';
import { formatDuration } from '../../core/duration.js';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { moment, number, plural, shortId } from '../lib/format.js';
import { useSubmit } from '../ui/dialog.js';
import { Filters } from '../ui/filters.js';
import { Empty, Problem } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { Paged } from '../ui/paged.js';
import { Table } from '../ui/table.js';

const TARGET_KINDS: Record<string, string> = {
  mint: 'token',
  attenuate: 'token',
  revoke: 'token',
  kill: 'session',
  end: 'session',
  takeover: 'session',
  handback: 'session',
  approve: 'request',
  deny: 'request',
  answer: 'request',
};

export function AuthorityPage({ query }: { query: Query }) {
  const { api, isAdmin } = useConsole();
  const [verdict, setVerdict] = useState<Verification>();
  const verify = useSubmit(async () => {
    setVerdict(undefined);
    setVerdict(await api.verifyAudit());
  });

  return (
    <>
      <Heading title="Record of authority" about="Who granted or took away what, newest first. It cannot be edited.">
        {isAdmin && (
          <form onSubmit={verify.onSubmit}>
            <button type="submit" aria-busy={verify.busy}>
              Verify the audit trail
            </button>
          </form>
        )}
      </Heading>
      <Problem text={verify.problem} />
      <div aria-live="polite">{verdict && <Verdict of={verdict} />}</div>
      <Filters query={query} search="Action, name or id" />
      <Paged
        key={query.q}
        of="records"
        everyMs={3000}
        load={(page) => api.authority({ ...page, q: query.q })}
        empty={
          query.q ? (
            <Empty title="No record matches" />
          ) : (
            <Empty title="Nothing recorded yet">Minting, revoking, killing and halting all appear here.</Empty>
          )
        }
      >
        {(records) => (
          <Table
            name="Authority"
            rows={records}
            marked={Number(query.record)}
            columns={{
              What: (record) => (
                <>
                  <span class="name">{inWords(record.action)}</span>
                  {isAdmin && <small>Record {record.id}</small>}
                </>
              ),
              Who: (record) => record.actor,
              Target: (record) => <Target of={record} />,
              When: (record) => <span class="muted">{moment(record.at)}</span>,
              Detail: (record) => <Detail of={record.detail} />,
            }}
          />
        )}
      </Paged>
    </>
  );
}

function Target({ of: { action, target } }: { of: AuthorityRecord }) {
  const kind = TARGET_KINDS[action];
  if (!kind || !target) return <>{target ?? '–'}</>;
  return (
    <a href={href(`${kind}s/${target}`)}>
      {kind} {shortId(target)}
    </a>
  );
}

function Verdict({ of: { ok, rows, sessions, findings, problem_count, checked_at } }: { of: Verification }) {
  return (
    <div class={ok ? 'note good' : 'note bad'}>
      <strong>{ok ? 'Intact.' : `The trail fails verification, with ${plural(problem_count, 'finding')}.`}</strong>{' '}
      Checked {plural(rows, 'row')} in {plural(sessions, 'session')}, {moment(checked_at)}.
      {problem_count > findings.length && ` These are the first ${number(findings.length)}.`}
      {!ok && (
        <ul class="findings">
          {findings.map((finding) => {
            const place = placeOf(finding);
            return (
              <li key={finding.problem}>
                {place ? <a href={place}>{finding.problem}</a> : finding.problem}{' '}
                {finding.at && <small>Dated {moment(finding.at)}</small>}
              </li>
            );
          })}
        </ul>
      )}
    </div>
  );
}

/** A page of records starts just below its cursor. */
function placeOf({ session_id, seq, record_id }: Finding): string | undefined {
  if (session_id) return href(`sessions/${session_id}`, { step: seq ? String(seq) : undefined });
  return record_id ? href('authority', { after: String(record_id + 1), record: String(record_id) }) : undefined;
}

const inWords = (name: string) =>
  name
    .replace(/^phone_|_seconds$|_id$/g, '')
    .replaceAll('_', ' ')
    .replace('jwt', 'JWT');

function readable(name: string, value: unknown): string {
  if (Array.isArray(value)) return value.join(', ') || 'none';
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  if (name.endsWith('_seconds')) return formatDuration(Number(value));
  if (name.endsWith('_at')) return moment(String(value));
  return /^(parent|token|session)_id$/.test(name) ? shortId(String(value)) : String(value);
}

function flatten(detail: object): [string, string][] {
  return Object.entries(detail).flatMap(([name, value]): [string, string][] => {
    if (value === null) return [];
    return typeof value === 'object' && !Array.isArray(value) ? flatten(value) : [[name, readable(name, value)]];
  });
}

function Detail({ of }: { of: object }) {
  return (
    <span class="pairs">
      {flatten(of).map(([name, value]) => (
        <span key={`${name} ${value}`}>
          <span class="muted">{inWords(name)}</span> <bdi>{value}</bdi>
        </span>
      ))}
    </span>
  );
}
