import { phonesSetAside, type Starter, WAITING_SECONDS, type WaitingOwner } from '../core/start-policy.js';
import { prepared, type Transaction } from './database.js';

/** Owners who are waiting for a phone. Everything here runs under the lock that all starts take. */

/** The arguments of the SQL function `suitable_devices`. */
export type PhoneWanted = [deviceName: string | null, tokenPath: string[] | null, owner: string, persistent: boolean];

// Neither statement gives a row unless another owner is waiting. Each lists enough phones for everyone to have one.
const READ_STARTER = prepared(
  'read_starter',
  `WITH others AS (SELECT FROM waiting_owners WHERE waiting_until > now() AND owner <> $3)
   SELECT $3::text AS owner, phones_held($3) AS "phonesHeld",
     (SELECT max(ended_at) FROM sessions WHERE owner = $3) AS "lastSessionEndedAt",
     ARRAY(
       SELECT id FROM suitable_devices($1, $2, $3, $4)
       WHERE state = 'free' AND online AND host_up ORDER BY number LIMIT (SELECT count(*) + 1 FROM others)
     ) AS "freePhones"
   WHERE EXISTS (SELECT FROM others)`,
);

const READ_WAITING = prepared(
  'read_waiting_owners',
  `WITH waiting AS (SELECT * FROM waiting_owners WHERE waiting_until > now())
   SELECT owner, phones_held(owner) AS "phonesHeld", waiting_since AS "waitingSince",
     ARRAY(
       SELECT id FROM suitable_devices(w.device_name, w.token_path, w.owner, w.persistent)
       WHERE state = 'free' AND online AND host_up ORDER BY number LIMIT (SELECT count(*) FROM waiting)
     ) AS "freePhones"
   FROM waiting w WHERE EXISTS (SELECT FROM waiting WHERE owner <> $1)`,
);

export interface Share {
  /** The free phones that a start must leave for other owners. */
  setAside: string[];
  /** The phones that it may take, or null for any. */
  choice: string[] | null;
}

export async function shareOf(tx: Transaction, wanted: PhoneWanted): Promise<Share> {
  const [, , owner] = wanted;
  // Cleaning frees phones at any moment. The starter's are read first, so it takes none that was not offered to the others.
  const [[starter], waiting] = await Promise.all([
    tx.query<Starter>(READ_STARTER, wanted),
    tx.query<WaitingOwner>(READ_WAITING, [owner]),
  ]);
  if (!starter) return { setAside: [], choice: null };
  const setAside = phonesSetAside(starter, waiting);
  return { setAside, choice: starter.freePhones.filter((id) => !setAside.includes(id)) };
}

const RECORD_WAITING = prepared(
  'record_waiting_owner',
  `INSERT INTO waiting_owners AS w (device_name, token_path, owner, persistent, waiting_since, waiting_until)
   VALUES ($1, $2, $3, $4, clock_timestamp(), clock_timestamp() + make_interval(secs => $5))
   ON CONFLICT (owner) DO UPDATE SET device_name = $1, token_path = $2, persistent = $4,
     waiting_since = CASE WHEN w.waiting_until > clock_timestamp() THEN w.waiting_since ELSE excluded.waiting_since END,
     waiting_until = excluded.waiting_until`,
);

export function recordWaiting(tx: Transaction, wanted: PhoneWanted): void {
  tx.send(RECORD_WAITING, [...wanted, WAITING_SECONDS]);
}

const STOP_WAITING = prepared('stop_waiting', 'DELETE FROM waiting_owners WHERE owner = $1');

export function stopWaiting(tx: Transaction, owner: string): void {
  tx.send(STOP_WAITING, [owner]);
}
