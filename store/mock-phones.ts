import { prepared, type Queryable } from './database.js';

export interface MockPhoneRow {
  revision: string;
  epoch: number;
  seq: number;
  /** JSON. Null when the caller already has this revision. */
  state: string | null;
}

const LOAD = prepared(
  'load_mock_phone',
  `
  SELECT revision, epoch, seq, CASE WHEN revision IS DISTINCT FROM $2 THEN state END AS state
  FROM mock_phones WHERE device_id = $1`,
);

export async function loadMockPhone(
  db: Queryable,
  deviceId: string,
  knownRevision: string | null,
): Promise<MockPhoneRow | undefined> {
  return (await db.query<MockPhoneRow>(LOAD, [deviceId, knownRevision]))[0];
}

export interface MockPhoneWrite {
  deviceId: string;
  /** The revision that the new state was made from; null for a phone with no row. */
  from: string | null;
  revision: string;
  state: string;
  fence: { epoch: number; seq: number; deadline: Date };
  journal?: { type: string; label?: string };
}

// An upsert's WHERE runs once the row is locked, so a write that waited for the lock sees the deadline pass.
const save = (name: string, journalling: string) =>
  prepared(
    name,
    `
  WITH saved AS (
    INSERT INTO mock_phones AS phone (device_id, revision, state, epoch, seq)
    SELECT $1, $3, $4, $5, $6
    WHERE clock_timestamp() <= $7 AND ($2::uuid IS NULL OR EXISTS (SELECT FROM mock_phones WHERE device_id = $1))
    ON CONFLICT (device_id) DO UPDATE
      SET revision = excluded.revision, state = excluded.state, epoch = excluded.epoch, seq = excluded.seq
      WHERE phone.revision = $2 AND (phone.epoch, phone.seq) <= (excluded.epoch, excluded.seq)
        AND clock_timestamp() <= $7
    RETURNING device_id, epoch, seq
  ) ${journalling}
  SELECT CASE WHEN EXISTS (SELECT FROM saved) THEN 'saved' WHEN clock_timestamp() > $7 THEN 'late' ELSE 'behind' END
    AS outcome`,
  );
const SAVE = save('save_mock_phone', '');
const SAVE_AND_JOURNAL = save(
  'save_and_journal_mock_phone',
  `, journalled AS (
  INSERT INTO mock_journal (device_id, epoch, seq, type, label, at)
  SELECT device_id, epoch, seq, $8, $9, clock_timestamp() FROM saved)`,
);

/** `behind` means that the phone has another revision, or has obeyed a higher fence. */
export async function saveMockPhone(db: Queryable, write: MockPhoneWrite): Promise<'saved' | 'late' | 'behind'> {
  const { deviceId, from, revision, state, fence, journal } = write;
  const values = [deviceId, from, revision, state, fence.epoch, fence.seq, fence.deadline];
  const [sql, more] = journal ? [SAVE_AND_JOURNAL, [journal.type, journal.label]] : [SAVE, []];
  const [row] = await db.query<{ outcome: 'saved' | 'late' | 'behind' }>(sql, [...values, ...more]);
  return row?.outcome ?? 'behind';
}
