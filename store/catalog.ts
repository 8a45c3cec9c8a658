import type { Catalog } from '../core/api/resources.js';
import type { Queryable } from './database.js';

/** The apps and phones that an owner can name in a token. */

/** `device` is a phone's id, or `mock` for every mock phone. */
export async function recordApps(db: Queryable, device: string, apps: Catalog['apps']): Promise<void> {
  await db.query(
    `INSERT INTO device_apps VALUES ($1, (SELECT kept_for FROM devices WHERE id = $1), $2)
     ON CONFLICT (device) DO UPDATE SET kept_for = excluded.kept_for, apps = excluded.apps`,
    [device, JSON.stringify(apps)],
  );
}

/** The apps of a kept phone are its owner's business, and stay so after it is given up, until it has been wiped. */
export function readCatalog(db: Queryable, owner: string): Promise<Catalog> {
  return db.one<Catalog>(
    `WITH usable AS (SELECT id, kind, labels, number FROM devices WHERE NOT leaving AND coalesce(kept_for, $1) = $1)
     SELECT (
       SELECT coalesce(jsonb_agg(app ORDER BY app->>'package'), '[]') FROM (
         SELECT DISTINCT ON (app->>'package') app FROM device_apps, jsonb_array_elements(apps) app
         WHERE coalesce(kept_for, $1) = $1 AND device IN (SELECT id FROM usable UNION ALL SELECT kind FROM usable)
         ORDER BY app->>'package', app->>'name'
       ) known
     ) AS apps,
     ARRAY(SELECT DISTINCT unnest(labels || kind) FROM usable ORDER BY 1) || ARRAY(SELECT id FROM usable ORDER BY number) AS phones`,
    [owner],
  );
}
