import { useEffect, useRef } from 'preact/hooks';
import type { AuditRow, Session } from '../../core/api/resources.js';
import { href, hrefWith } from '../lib/address.js';
import { clock, plural } from '../lib/format.js';
import { Status } from '../ui/figures.js';
import { Empty } from '../ui/loaded.js';

/** Typed text is recorded as a keyed hash, whose end is enough to tell two texts apart by eye. */
const shortenHash = (detail: string) => detail.replace(/(?<=hmac )[\da-f]+(?=[\da-f]{8})/, '…');

/** An approval keeps its screen, and a crash its log, even when the session is not recorded. A takeover never keeps one. */
const hasScreen = ({ caveats }: Session, { actor, detail, type }: AuditRow) =>
  !actor &&
  type !== 'start' &&
  (caveats.phone_record !== undefined || /\b(approved|approval_|app_crashed)/.test(detail ?? ''));

interface TraceProps {
  session: Session;
  /** Undefined while they load. */
  rows: AuditRow[] | undefined;
  denialsOnly: boolean;
  /** The step that a link led to. */
  marked: number | undefined;
  onEarlier(): void;
}

/** Newest first, so that the latest step is in view without the page ever scrolling by itself. */
export function Trace({ session, rows, denialsOnly, marked, onEarlier }: TraceProps) {
  const shown = rows?.toReversed() ?? [];
  const earlier = denialsOnly ? 0 : (rows?.[0]?.seq ?? 1) - 1;
  const later = marked && shown[0] ? session.steps - shown[0].seq : 0;
  const here = `sessions/${session.id}`;

  const table = useRef<HTMLTableElement>(null);
  const loaded = rows !== undefined;
  useEffect(() => {
    if (loaded && marked) table.current?.querySelector('.marked')?.scrollIntoView({ block: 'center' });
  }, [loaded, marked]);

  return (
    <section class="card trace">
      <header>
        <h2>Trace</h2>
        <label class="check">
          <input
            type="checkbox"
            checked={denialsOnly}
            onChange={() => location.assign(href(here, { denials: denialsOnly ? undefined : 'only' }))}
          />
          Denials only
        </label>
      </header>
      {later > 0 && (
        <div class="pager">
          <span>{plural(later, 'later step')}</span>
          <a class="button" href={href(here)}>
            Go to the newest
          </a>
        </div>
      )}
      <table ref={table} aria-label="Trace" hidden={shown.length === 0}>
        <thead>
          <tr>
            <th class="seq">#</th>
            <th class="time">Time</th>
            <th>Step</th>
            <th class="cost">Cost</th>
            <th class="outcome">Outcome</th>
          </tr>
        </thead>
        <tbody>
          {shown.map((row) => (
            <tr key={row.seq} class={`${row.outcome} ${row.seq === marked ? 'marked' : ''}`}>
              <td class="seq">
                {denialsOnly ? (
                  <a href={href(here, { step: String(row.seq) })} aria-label={`Step ${row.seq} in its place`}>
                    {row.seq}
                  </a>
                ) : (
                  row.seq
                )}
              </td>
              <td class="time">{clock(row.at)}</td>
              <td title={row.request_id ? `Request ${row.request_id}` : undefined}>
                {hasScreen(session, row) ? (
                  <a
                    class="name"
                    href={hrefWith({ screen: String(row.seq) })}
                    aria-label={`${row.type}: the screen of step ${row.seq}`}
                  >
                    {row.type}
                  </a>
                ) : (
                  <span class="name">{row.type}</span>
                )}{' '}
                <bdi>{row.target}</bdi>
                {row.actor && (
                  <small>
                    By <bdi>{row.actor}</bdi>, in a takeover
                  </small>
                )}
                {row.detail && <small title={row.detail}>{shortenHash(row.detail)}</small>}
              </td>
              <td class="cost">{row.cost}</td>
              <td class="outcome">
                <Status of={row.outcome} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {denialsOnly && rows?.length === 0 && <Empty title="No denials" />}
      {earlier > 0 && (
        <div class="pager">
          <span>{plural(earlier, 'earlier step')}</span>
          <button type="button" onClick={onEarlier}>
            Show earlier
          </button>
        </div>
      )}
    </section>
  );
}
