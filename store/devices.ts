import type { Enrol } from '../core/api/requests.js';
import type { Device, FabricStatus } from '../core/api/resources.js';
import { FabricError, forbidden, invalidRequest } from '../core/errors.js';
import { shortName } from '../core/fields.js';
import { recordAuthorityEvent } from './authority.js';
import type { Database, Queryable, Transaction } from './database.js';
import { endLockedSession } from './end-sessions.js';
import { lockFabric, lockStarts } from './locks.js';
import type { Store } from './store.js';

/** The pool: which phones are enrolled, and for whom. */

const DEFAULT_HOST = 'default';

/** The names that a caveat or a start may use for the device aliased `d`. */
export const DEVICE_NAMES = '(d.labels || ARRAY[d.id, d.kind])';
export const HOST_IS_UP = 'd.host IN (SELECT host FROM serving_workers)';

const idSuffix = (host: string) => (host === DEFAULT_HOST ? '' : `@${host}`);

export const DEVICE_VIEW = `
  SELECT d.id, d.kind, d.host, d.serial, d.labels,
    CASE WHEN d.state IN ('free', 'cleaning') AND offline.reason IS NOT NULL THEN 'offline' ELSE d.state END AS status,
    coalesce(d.quarantine_reason, offline.reason, 'Kept for ' || d.kept_for) AS reason,
    CASE WHEN d.state = 'leased' THEN d.session_id END AS session_id,
    CASE WHEN d.state = 'leased' THEN (SELECT json_build_object('agent', agent, 'owner', owner) FROM sessions WHERE id = d.session_id) END AS holder,
    d.wipe AS wipe_between_leases, d.dedicated_to, d.kept_for, d.transport, d.transport_reason
  FROM devices d CROSS JOIN LATERAL (
    SELECT CASE WHEN ${HOST_IS_UP} THEN d.offline_reason ELSE 'No worker of its host is running, or none reaches Temporal' END AS reason
  ) offline
  WHERE NOT d.leaving`;

export function listDevices(db: Queryable, keptFor?: string): Promise<Device[]> {
  return db.query<Device>(`${DEVICE_VIEW} AND ($1::text IS NULL OR d.kept_for = $1) ORDER BY d.number`, [keptFor]);
}

async function readDevice(db: Queryable, id: string): Promise<Device> {
  const [device] = shortName.safeParse(id).success ? await db.query<Device>(`${DEVICE_VIEW} AND d.id = $1`, [id]) : [];
  if (!device) throw forbidden('device');
  return device;
}

export async function deviceIdsNamed(db: Queryable, names: string[]): Promise<string[]> {
  const rows = await db.query<{ id: string }>(`SELECT id FROM devices d WHERE ${DEVICE_NAMES} && $1`, [names]);
  return rows.map((row) => row.id);
}

export function readFabricState(db: Queryable) {
  return db.one<Pick<FabricStatus, 'paused' | 'backend'>>(`
    SELECT paused, (
      SELECT CASE WHEN min(kind) IS NULL THEN 'none' WHEN min(kind) = max(kind) THEN min(kind) ELSE 'mixed' END
      FROM devices WHERE NOT leaving
    ) AS backend FROM fabric`);
}

const RESIZE_MOCK_POOL = `
  WITH wanted AS (
    SELECT n, 'mock-' || n || $2 AS id FROM generate_series(1, (
      SELECT greatest($3::integer, max(mock_devices)) FROM workers WHERE host = $1 AND worker_connected(id))) n
  ), surplus AS (
    DELETE FROM devices WHERE host = $1 AND kind = 'mock' AND state = 'free' AND kept_for IS NULL
      AND id NOT IN (SELECT id FROM wanted)
  )
  INSERT INTO devices (id, kind, host, wipe, state)
  SELECT id, 'mock', $1, true, CASE WHEN EXISTS (SELECT FROM sessions WHERE device_id = wanted.id) THEN 'cleaning' ELSE 'free' END
  FROM wanted ORDER BY n ON CONFLICT DO NOTHING`;

/**
 * Gives a host `count` mock phones, or more if a worker that is still connected asked for more. A phone that is leased,
 * or kept for an owner, stays.
 */
export function registerMockDevices(db: Database, host: string, count: number, worker?: number): Promise<void> {
  return db.transaction(async (tx) => {
    // Workers that start together take turns, so that each sees what the other asked for.
    lockStarts(tx);
    tx.send('UPDATE workers SET mock_devices = $2 WHERE id = $1', [worker, count]);
    tx.send(RESIZE_MOCK_POOL, [host, idSuffix(host), count]);
  });
}

async function soleHost(db: Queryable): Promise<string> {
  const hosts = (await db.query<{ host: string }>('SELECT DISTINCT host FROM responsive_workers')).map(
    (row) => row.host,
  );
  if (hosts.length <= 1) return hosts[0] ?? DEFAULT_HOST;
  throw invalidRequest('host', `say which host reaches this phone, one of ${hosts.join(', ')}`);
}

/**
 * Makes a change to the pool under the fabric's lock, and adds it to the record of authority. The record is also
 * shown to the owner whose phone it is, or was until this change.
 */
function changePool(
  { db, keyring }: Store,
  event: { actor: string; action: string },
  change: (tx: Transaction) => Promise<Device & { wiped_for?: string }>,
): Promise<Device> {
  return db.transaction(async (tx) => {
    lockFabric(tx);
    const { wiped_for, ...device } = await change(tx);
    tx.send('NOTIFY chores');
    const { id, serial, host, wipe_between_leases, dedicated_to } = device;
    const detail = { serial, host, wipe_between_leases, dedicated_to, ...(wiped_for && { wiped_for }) };
    const owner = wiped_for ?? device.kept_for ?? undefined;
    await recordAuthorityEvent(tx, keyring, { ...event, target: id, owner, detail });
    return device;
  });
}

export function enrolDevice(store: Store, actor: string, request: Enrol): Promise<Device> {
  return changePool(store, { actor, action: 'enrol' }, async (tx) => {
    const host = request.host ?? (await soleHost(tx));
    const id = request.serial.replace(/[[\]]/g, '_') + idSuffix(host);
    const { serial, labels = [], transport = 'auto', dedicated_to = null } = request;
    // A phone that is added again starts afresh, except for what the driver has yet to undo on it.
    const added = await tx.query(
      `INSERT INTO devices (id, kind, host, serial, labels, transport_choice, wipe, dedicated_to, kept_for, state, offline_reason)
       VALUES ($1, 'android', $2, $3, $4, $5, $6::text IS NULL, $6, $6, 'cleaning', 'Its host has not reached it yet')
       ON CONFLICT (id) DO UPDATE SET labels = $4, transport_choice = $5, wipe = $6 IS NULL, dedicated_to = $6,
         kept_for = $6, leaving = false, epoch = nextval('epochs'),
         notes = jsonb_strip_nulls(jsonb_build_object('suspended', devices.notes->'suspended',
           'ownSettings', devices.notes->'ownSettings', 'ownRotation', devices.notes->'ownRotation',
           'ownKeyboard', devices.notes->'ownKeyboard'))
       WHERE devices.leaving AND devices.kind = 'android' RETURNING id`,
      [id, host, serial, labels, transport, dedicated_to],
    );
    if (added.length > 0) return readDevice(tx, id);
    throw invalidRequest('serial', `${id} is already enrolled. Unenrol it first to change how.`);
  });
}

/** Ends the phone's session. An Android phone is forgotten once its host has taken the fabric's apps off it. */
async function dropDevice(tx: Transaction, device: Device): Promise<Device> {
  if (device.session_id) await endLockedSession(tx, device.session_id, 'device_lost');
  tx.send(`DELETE FROM devices WHERE id = $1 AND state = 'free' AND kind = 'mock'`, [device.id]);
  tx.send(
    `UPDATE devices SET leaving = true, state = 'cleaning', quarantine_reason = NULL, epoch = nextval('epochs') WHERE id = $1`,
    [device.id],
  );
  return { ...device, status: 'offline', reason: 'Unenrolled', session_id: null, holder: null };
}

export function unenrolDevice(store: Store, actor: string, id: string): Promise<Device> {
  return changePool(store, { actor, action: 'unenrol' }, async (tx) => dropDevice(tx, await readDevice(tx, id)));
}

const CLEAN_AGAIN = `state = 'cleaning', quarantine_reason = NULL, epoch = nextval('epochs')`;

export function recleanDevice(store: Store, actor: string, id: string): Promise<Device> {
  return changePool(store, { actor, action: 'reclean' }, (tx) => {
    tx.send(`UPDATE devices SET ${CLEAN_AGAIN} WHERE id = $1 AND state IN ('quarantined', 'free')`, [id]);
    return readDevice(tx, id);
  });
}

/** A phone enrolled for wiping is wiped and returns to the pool. A dedicated one leaves the fabric untouched. */
export async function giveUpDevice(
  store: Store,
  caller: { id: string; admin: boolean },
  id: string,
  expected: { kept_for?: string } = {},
): Promise<Device> {
  const ownDevice = async (db: Queryable) => {
    const device = await readDevice(db, id);
    if (!caller.admin && device.kept_for !== caller.id) throw forbidden('device');
    if (expected.kept_for !== undefined && device.kept_for !== expected.kept_for)
      throw invalidRequest('kept_for', `${id} is no longer kept for ${expected.kept_for}, so it was left as it is`);
    if (device.kept_for !== null && device.session_id) {
      throw new FabricError('device_busy', `Session ${device.session_id} is using this phone. End it first.`);
    }
    return device;
  };
  // Checked first too, so that a call that will be refused never takes the fabric's lock.
  await ownDevice(store.db);
  return changePool(store, { actor: caller.id, action: 'give_up' }, async (tx) => {
    const device = await ownDevice(tx);
    if (device.kept_for === null) return device;
    if (!device.wipe_between_leases) return dropDevice(tx, device);
    tx.send(`UPDATE devices SET kept_for = NULL, ${CLEAN_AGAIN} WHERE id = $1`, [id]);
    return { ...(await readDevice(tx, id)), wiped_for: device.kept_for };
  });
}
