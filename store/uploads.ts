import { randomUUID } from 'node:crypto';
import { FabricError } from '../core/errors.js';
import type { Database, Queryable } from './database.js';

/** APKs are kept in the database, because the API and the phone's host share nothing else. */

export const UPLOAD_CHUNK_BYTES = 1 << 20;
const MAX_UPLOADS_AN_OWNER = 100;

export async function storeUpload(
  db: Database,
  apk: { owner: string; package: string; sizeBytes: number; chunks(): AsyncIterable<Buffer> },
): Promise<string> {
  const id = randomUUID();
  const added = await db.query(
    `INSERT INTO uploads (id, owner, size_bytes, purge_at) SELECT $1, $2, $3, now() + interval '1 hour'
     WHERE (SELECT count(*) FROM uploads WHERE owner = $2) < ${MAX_UPLOADS_AN_OWNER} RETURNING 1`,
    [id, apk.owner, apk.sizeBytes],
  );
  if (added.length === 0) {
    throw new FabricError(
      'rate_limited',
      `An owner may hold ${MAX_UPLOADS_AN_OWNER} uploads, for a day each. Reuse one.`,
    );
  }
  let position = 0;
  for await (const chunk of apk.chunks())
    await db.query('INSERT INTO upload_chunks VALUES ($1, $2, $3)', [id, position++, chunk]);
  await db.query(`UPDATE uploads SET package = $2, purge_at = now() + interval '1 day' WHERE id = $1`, [
    id,
    apk.package,
  ]);
  return id;
}

async function* chunksOf(db: Queryable, id: string): AsyncGenerator<Buffer> {
  for (let position = 0; ; position++) {
    const sql = 'SELECT bytes FROM upload_chunks WHERE upload_id = $1 AND position = $2';
    const [chunk] = await db.query<{ bytes: Buffer }>(sql, [id, position]);
    if (!chunk) return;
    yield chunk.bytes;
  }
}

/** Using an upload keeps it for another day. */
export async function findUpload(db: Queryable, owner: string, id: string) {
  const [row] = await db.query<{ id: string; package: string; sizeBytes: number }>(
    `UPDATE uploads SET purge_at = now() + interval '1 day' WHERE owner = $1 AND id::text = $2 AND package IS NOT NULL
     RETURNING id, package, size_bytes AS "sizeBytes"`,
    [owner, id],
  );
  return row && { package: row.package, sizeBytes: row.sizeBytes, open: () => chunksOf(db, row.id) };
}
