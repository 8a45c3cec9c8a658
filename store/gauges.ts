import type { Queryable } from './database.js';
import { DEVICE_VIEW } from './devices.js';

interface Gauges {
  active_sessions: number;
  untold_workflows: number;
  workers: number;
  paused: boolean;
  devices: Record<string, number>;
}

/** The fabric's state in a few numbers, for metrics. */
export function readGauges(db: Queryable): Promise<Gauges> {
  return db.one<Gauges>(`
    SELECT paused,
      (SELECT count(*) FROM sessions WHERE end_reason IS NULL) AS active_sessions,
      (SELECT count(*) FROM sessions WHERE end_reason IS NOT NULL AND NOT workflow_told) AS untold_workflows,
      (SELECT count(*) FROM responsive_workers) AS workers,
      (SELECT coalesce(json_object_agg(status, count), '{}') FROM (
        SELECT CASE WHEN status = 'free' AND kept_for IS NOT NULL THEN 'kept' ELSE status END AS status, count(*)
        FROM (${DEVICE_VIEW}) devices GROUP BY 1
      ) counts) AS devices
    FROM fabric`);
}
