import { troubleOf } from '../../client/devices.js';
import { type Device, device, type Pool } from '../../core/api/resources.js';
import { href, type Query } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { number } from '../lib/format.js';
import { useLive } from '../lib/live.js';
import { OpenPhoneButton } from '../takeover/page.js';
import { Facts, Status } from '../ui/figures.js';
import { Filters } from '../ui/filters.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { Pager, usePages } from '../ui/paged.js';
import { Steady } from '../ui/steady.js';
import { Table } from '../ui/table.js';

const EVERY_MS = 3000;
const STATUSES = device.shape.status.options.flatMap((status) => (status === 'free' ? [status, 'kept'] : [status]));

/** An idle phone that is kept for an owner is of no use to anyone else, so it does not count as free. */
const statusOf = ({ status, kept_for }: Device) => (status === 'free' && kept_for ? 'kept' : status);

export function PoolPage({ query }: { query: Query }) {
  const { api, me } = useConsole();
  const pool = useLive('pool', EVERY_MS, () => api.pool());
  const status = query.status ?? 'all';
  return (
    <>
      <Heading
        title="Pool"
        about={`Every phone in the fabric. Backend: ${me.fabric.backend}. Mode: ${me.fabric.mode}.`}
      >
        <OpenPhoneButton />
      </Heading>
      <Loaded live={pool}>
        {(data) => (
          <>
            <PoolTiles pool={data} />
            <Filters query={query} status={status} statuses={['all', ...STATUSES]} />
            <Phones
              key={status}
              phones={data.devices.filter((phone) => status === 'all' || statusOf(phone) === status)}
              whenNone={status === 'all' ? 'Enrol one with phone-fabric devices.' : `None is ${status}.`}
            />
          </>
        )}
      </Loaded>
    </>
  );
}

export function KeptPhonesPage() {
  const { api } = useConsole();
  const kept = useLive('kept', EVERY_MS, () => api.keptDevices());
  return (
    <>
      <Heading title="Your phones" about="Phones that keep their apps and sign-ins for you between sessions.">
        <OpenPhoneButton />
      </Heading>
      <Loaded live={kept}>
        {({ devices }) => (
          <Phones
            phones={devices}
            whenNone="One is kept for you once you open it, or your agent starts a persistent session."
          />
        )}
      </Loaded>
    </>
  );
}

function PoolTiles({ pool }: { pool: Pool }) {
  const count = (...statuses: string[]) => pool.devices.filter((it) => statuses.includes(statusOf(it))).length;
  const outOfService = count('offline', 'quarantined');
  return (
    <Facts
      look="tiles"
      of={{
        'Active sessions': (
          <>
            {number(pool.active_sessions)} <small>of {number(pool.max_sessions)}</small>
          </>
        ),
        Free: number(count('free')),
        'Kept for owners': number(count('kept')),
        Cleaning: number(count('cleaning')),
        'Offline or quarantined': <span class={outOfService > 0 ? 'alarm' : ''}>{number(outOfService)}</span>,
      }}
    />
  );
}

function between(phone: Device): string {
  if (phone.dedicated_to) return `Dedicated to ${phone.dedicated_to}`;
  return phone.kept_for ? `Kept for ${phone.kept_for}` : 'Wiped';
}

function Phones({ phones, whenNone }: { phones: Device[]; whenNone: string }) {
  const { shown, ...pages } = usePages(phones);
  return (
    <div class="paged">
      <Steady key={pages.page} rows={shown}>
        {(rows) => (rows.length > 0 ? <PhoneTable phones={rows} /> : <Empty title="No phones">{whenNone}</Empty>)}
      </Steady>
      <Pager {...pages} />
    </div>
  );
}

function PhoneTable({ phones }: { phones: Device[] }) {
  return (
    <Table
      name="Phones"
      rows={phones}
      columns={{
        Phone: (phone) => (
          <>
            <a class="name clip" href={href('sessions', { status: 'all', device: phone.id })}>
              {phone.id}
            </a>
            <small>
              {[phone.kind, `host ${phone.host}`, phone.transport, ...phone.labels].filter(Boolean).join(' · ')}
            </small>
          </>
        ),
        Status: (phone) => (
          <>
            <Status of={statusOf(phone)} />
            <small>{troubleOf(phone)}</small>
          </>
        ),
        'In use by': ({ session_id: id, holder }) =>
          id && holder ? (
            <>
              <a class="clip" href={href(`sessions/${id}`)}>
                {holder.agent}
              </a>
              <small class="clip">
                for <bdi>{holder.owner}</bdi>
              </small>
            </>
          ) : (
            '–'
          ),
        'After use': between,
      }}
      action={(phone) => <PhoneAction phone={phone} />}
    />
  );
}

function PhoneAction({ phone }: { phone: Device }) {
  const { api, me, isAdmin, confirm, perform } = useConsole();
  const { id, kept_for } = phone;

  const reclean = () =>
    perform(`Clean ${id} again`, async () => {
      await api.reclean(id);
      return `Cleaning ${id} again.`;
    });
  const giveUp = () =>
    confirm({
      title: `Give up ${id}${kept_for === me.id ? '' : `, kept for ${kept_for}`}?`,
      ...(phone.wipe_between_leases
        ? { body: 'It is wiped, with its apps and sign-ins, and returns to the pool.', verb: 'Give up and wipe' }
        : { body: 'It leaves the fabric as it is. Only an admin can enrol it again.', verb: 'Give up' }),
      async action() {
        await api.giveUpDevice(id, { kept_for: kept_for ?? undefined });
        return `Gave up ${id}.`;
      },
    });

  if (isAdmin && phone.status === 'quarantined') {
    return (
      <button type="button" onClick={reclean}>
        Clean again
      </button>
    );
  }
  if (!kept_for || phone.session_id) return null;
  return (
    <span class="actions">
      {phone.kept_for === me.id && <OpenPhoneButton device={id} />}
      <button type="button" class="danger" onClick={giveUp}>
        Give up
      </button>
    </span>
  );
}
