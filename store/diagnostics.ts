import type { Queryable } from './database.js';

/** What `doctor` asks of the database. */

export async function postgresMajorVersion(db: Queryable): Promise<number> {
  const [row] = await db.query<{ major: number }>(`SELECT current_setting('server_version_num')::int / 10000 AS major`);
  return row?.major ?? 0;
}

export async function isSerialInUse(db: Queryable, host: string, serial: string): Promise<boolean> {
  const held = await db.query(
    `SELECT 1 FROM devices WHERE host = $1 AND serial = $2 AND state IN ('leased', 'cleaning') AND offline_reason IS NULL`,
    [host, serial],
  );
  return held.length > 0;
}
