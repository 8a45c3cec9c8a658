import { randomUUID } from 'node:crypto';
import type { Database, Queryable } from './database.js';

/** APKs are kept in the database, because the API and the phone's host share nothing else. */

export const UPLOAD_CHUNK_BYTES = 1 << 20;
const MAX_UPLOADS_A_SENDER = 20;

/** An owner, and each of its token trees, keeps its most recently used uploads. So none can crowd out another. */
export async function storeUpload(
  db: Database,
  apk: { owner: string; rootId: string | null; package: string; sizeBytes: number; chunks(): AsyncIterable<Buffer> },
): Promise<string> {
  const id = randomUUID();
  await db.query(
    `WITH displaced AS (
       DELETE FROM uploads WHERE id IN (
         SELECT id FROM uploads WHERE owner = $2 AND root_id IS NOT DISTINCT FROM $3
         ORDER BY purge_at DESC OFFSET ${MAX_UPLOADS_A_SENDER - 1} LIMIT 2)
     )
     INSERT INTO uploads (id, owner, root_id, size_bytes, purge_at) VALUES ($1, $2, $3, $4, now() + interval '1 day')`,
    [id, apk.owner, apk.rootId, apk.sizeBytes],
  );
  let position = 0;
  for await (const chunk of apk.chunks())
    await db.query('INSERT INTO upload_chunks SELECT id, $2, $3 FROM uploads WHERE id = $1', [id, position++, chunk]);
  await db.query('UPDATE uploads SET package = $2 WHERE id = $1', [id, apk.package]);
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
