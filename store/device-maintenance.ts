import { prepared, type Queryable } from './database.js';
import { MAY_ACT_LATE, STEP_ABANDONED } from './workers.js';

/** A host's side of the `devices` table: reaching its phones, and cleaning them. */

export interface HostedDevice {
  id: string;
  kind: 'mock' | 'android';
  serial: string | null;
  transport_choice: 'auto' | 'helper' | 'shell' | 'uiautomator2';
  wipe: boolean;
  /** It has been unenrolled, and is forgotten once its host has released it. */
  leaving: boolean;
}

const HOSTED = 'd.id, d.kind, d.serial, d.transport_choice, d.wipe, d.leaving';

const READ_DEVICE = prepared('read_device', `SELECT ${HOSTED} FROM devices d WHERE id = $1`);
const ANDROID_DEVICES = prepared(
  'android_devices',
  `SELECT ${HOSTED} FROM devices d WHERE host = $1 AND kind = 'android'`,
);

export async function readHostedDevice(db: Queryable, id: string): Promise<HostedDevice | undefined> {
  return (await db.query<HostedDevice>(READ_DEVICE, [id]))[0];
}

export function androidDevices(db: Queryable, host: string): Promise<HostedDevice[]> {
  return db.query<HostedDevice>(ANDROID_DEVICES, [host]);
}

/** Returns whether anything changed. */
export async function recordHealth(
  db: Queryable,
  id: string,
  health: { offlineReason?: string; transport?: string; transportReason?: string },
): Promise<boolean> {
  const changed = await db.query(
    `UPDATE devices SET offline_reason = $2, offline_since = CASE WHEN $2::text IS NOT NULL THEN coalesce(offline_since, now()) END,
       transport = coalesce($3, transport), transport_reason = coalesce($4, transport_reason)
     WHERE id = $1 AND (offline_reason, transport, transport_reason)
       IS DISTINCT FROM ($2, coalesce($3, transport), coalesce($4, transport_reason)) RETURNING 1`,
    [id, health.offlineReason, health.transport, health.transportReason],
  );
  return changed.length > 0;
}

export function driverState(db: Queryable, id: string) {
  return {
    load: async () => (await db.query('SELECT notes FROM devices WHERE id = $1', [id]))[0]?.notes ?? undefined,
    save: async (notes: unknown) =>
      void (await db.query('UPDATE devices SET notes = $2 WHERE id = $1', [id, JSON.stringify(notes)])),
  };
}

export interface DirtyDevice extends HostedDevice {
  epoch: number;
  session_id: string | null;
  step_open: boolean;
  step_abandoned: boolean;
  may_act_late: boolean;
  /** The state of another worker that began cleaning it. */
  cleaner: 'working' | 'silent' | null;
}

const DIRTY_DEVICES = prepared(
  'dirty_devices',
  `
  SELECT ${HOSTED}, d.epoch, d.session_id, s.open_step IS NOT NULL AS step_open, ${STEP_ABANDONED} AS step_abandoned,
    ${MAY_ACT_LATE} OR EXISTS (SELECT FROM responsive_workers WHERE s.id = ANY (running_sessions)) AS may_act_late,
    CASE WHEN d.cleaner IS NULL OR d.cleaner = $2 OR worker_gone(d.cleaner) THEN NULL
      WHEN d.cleaner IN (SELECT id FROM responsive_workers) AND worker_connected(d.cleaner) THEN 'working'
      ELSE 'silent' END AS cleaner
  FROM devices d LEFT JOIN sessions s ON s.id = d.session_id
  WHERE d.state = 'cleaning' AND (d.host = $1 AND d.offline_reason IS NULL OR ${STEP_ABANDONED})`,
);

/** This host's phones that await cleaning, and any host's whose last step was abandoned: that host may never return. */
export function dirtyDevices(db: Queryable, host: string, worker: number): Promise<DirtyDevice[]> {
  return db.query<DirtyDevice>(DIRTY_DEVICES, [host, worker]);
}

const BEGIN_CLEANING = prepared(
  'begin_cleaning',
  `
  UPDATE devices SET cleaner = $3, epoch = nextval('epochs') WHERE id = $1 AND epoch = $2 AND state = 'cleaning'
  RETURNING epoch, wipe AND kept_for IS NULL AND NOT leaving AS wipe, clock_timestamp() AS now`,
);

/** Undefined when the phone has moved on since it was listed. Whether to wipe is decided here, under the row's lock. */
export async function beginCleaning(db: Queryable, device: DirtyDevice, worker: number) {
  return (
    await db.query<{ epoch: number; wipe: boolean; now: Date }>(BEGIN_CLEANING, [device.id, device.epoch, worker])
  )[0];
}

const END_CLEANING = prepared(
  'end_cleaning',
  `
  WITH gone AS (DELETE FROM devices WHERE id = $1 AND epoch = $2 AND leaving)
  UPDATE devices SET state = CASE WHEN $3::text IS NULL THEN 'free' ELSE 'quarantined' END, quarantine_reason = $3,
    cleaner = NULL, session_id = NULL, hidden = CASE WHEN kept_for IS NOT NULL OR $3 IS NOT NULL THEN hidden END
  WHERE id = $1 AND epoch = $2 AND NOT leaving`,
);

export async function endCleaning(db: Queryable, id: string, epoch: number, quarantineReason?: string): Promise<void> {
  await db.query(END_CLEANING, [id, epoch, quarantineReason]);
}
