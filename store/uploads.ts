import { displacedUploads, type HeldUpload, type UploadLimits } from '../core/upload-quota.js';
import type { Database, Queryable } from './database.js';
import { lockUploads } from './locks.js';

/** APKs are kept in the database, because the API and the phone's host share nothing else. */

export const UPLOAD_CHUNK_BYTES = 1 << 20;
// A tiny upload counts as this much, which bounds the number of rows too.
const LEAST_COUNTED_BYTES = 256 * 1024;

export interface NewUpload {
  id: string;
  owner: string;
  rootId: string | null;
}

const OWNERS_OTHER_UPLOADS = `
  SELECT u.id, u.root_id AS "rootId", greatest(u.size_bytes, $3) AS bytes, u.package IS NULL AS arriving,
    u.purge_at < now() OR (u.package IS NOT NULL AND EXISTS (
      SELECT FROM tokens t JOIN balances b ON b.token_id = t.id
      WHERE t.id = u.root_id AND (b.terminal_status IS NOT NULL OR t.expires_at < now())
    )) AS abandoned
  FROM uploads u WHERE u.owner = $1 AND u.id <> $2 ORDER BY u.purge_at`;

const OTHER_OWNERS_BYTES = `
  SELECT coalesce(sum(greatest(size_bytes, $2)), 0)::bigint AS bytes FROM uploads WHERE owner <> $1`;

// The HTTP server gives a request five minutes. A reservation that is older belongs to an API that died.
const RESERVE = `
  INSERT INTO uploads (id, owner, root_id, size_bytes, purge_at) VALUES ($1, $2, $3, $4, now() + interval '6 minutes')
  ON CONFLICT (id) DO UPDATE SET size_bytes = $4, purge_at = excluded.purge_at`;

/**
 * Counts an upload as `bytes` toward the quotas, or throws if there is no room. Older uploads are deleted only with
 * `displace`, so that a file which turns out to be no APK costs its sender nothing.
 */
export function reserveUpload(
  db: Database,
  { id, owner, rootId }: NewUpload,
  { bytes, limits, displace }: { bytes: number; limits: UploadLimits; displace: boolean },
): Promise<void> {
  return db.transaction(async (tx) => {
    lockUploads(tx);
    const [held, others] = await Promise.all([
      tx.query<HeldUpload>(OWNERS_OTHER_UPLOADS, [owner, id, LEAST_COUNTED_BYTES]),
      tx.one<{ bytes: number }>(OTHER_OWNERS_BYTES, [owner, LEAST_COUNTED_BYTES]),
    ]);
    const counted = { rootId, bytes: Math.max(bytes, LEAST_COUNTED_BYTES) };
    const displaced = displacedUploads(counted, held, others.bytes, limits);
    if (displace) tx.send('DELETE FROM uploads WHERE id = ANY ($1)', [displaced]);
    tx.send(RESERVE, [id, owner, rootId, bytes]);
  });
}

export async function storeChunk(db: Queryable, id: string, position: number, bytes: Buffer): Promise<void> {
  await db.query('INSERT INTO upload_chunks (upload_id, position, bytes) VALUES ($1, $2, $3)', [id, position, bytes]);
}

/** Makes an upload usable, once every chunk is stored. */
export async function finishUpload(
  db: Queryable,
  id: string,
  packageName: string,
  partSizes?: number[],
): Promise<void> {
  const sql = `UPDATE uploads SET package = $2, part_sizes = $3, purge_at = now() + interval '1 day' WHERE id = $1 RETURNING id`;
  await db.one(sql, [id, packageName, partSizes ?? null]);
}

export async function discardUpload(db: Queryable, id: string): Promise<void> {
  await db.query('DELETE FROM uploads WHERE id = $1', [id]);
}

const chunksIn = (sizes: number[]) => sizes.reduce((chunks, size) => chunks + Math.ceil(size / UPLOAD_CHUNK_BYTES), 0);

async function* chunksOf(db: Queryable, id: string, from = 0, to = Infinity): AsyncGenerator<Buffer> {
  for (let position = from; position < to; position++) {
    const sql = 'SELECT bytes FROM upload_chunks WHERE upload_id = $1 AND position = $2';
    const [chunk] = await db.query<{ bytes: Buffer }>(sql, [id, position]);
    if (!chunk) return;
    yield chunk.bytes;
  }
}

/** Using an upload keeps it for another day. */
export async function findUpload(db: Queryable, owner: string, id: string) {
  const [row] = await db.query<{ id: string; package: string; sizeBytes: number; partSizes: number[] | null }>(
    `UPDATE uploads SET purge_at = now() + interval '1 day' WHERE owner = $1 AND id::text = $2 AND package IS NOT NULL
     RETURNING id, package, size_bytes AS "sizeBytes", part_sizes AS "partSizes"`,
    [owner, id],
  );
  if (!row) return undefined;
  const { id: found, ...apk } = row;
  const chunksBefore = (part: number) => chunksIn(row.partSizes?.slice(0, part) ?? []);
  const open = (part?: number) =>
    part === undefined ? chunksOf(db, found) : chunksOf(db, found, chunksBefore(part), chunksBefore(part + 1));
  return { ...apk, open };
}
