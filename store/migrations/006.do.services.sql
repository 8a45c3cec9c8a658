-- A process starts only if it holds a secret with one of these key ids, or if there are none. Each start leaves its own.
ALTER TABLE fabric ADD secret_ids bytea[] NOT NULL DEFAULT '{}';
UPDATE fabric SET secret_ids = ARRAY(SELECT DISTINCT substring(mac FOR 4) FROM authority);

-- Whether the row that records the session's end has been added to its audit trail.
ALTER TABLE sessions ADD end_audited boolean NOT NULL DEFAULT false;
CREATE INDEX ON sessions (number) WHERE end_reason IS NOT NULL AND NOT end_audited;

ALTER TABLE workers
  ADD mock_devices integer NOT NULL DEFAULT 0,
  ADD reaches_temporal boolean NOT NULL DEFAULT true;

-- The workers that may be given new sessions. When none reaches Temporal, the fault is Temporal's and all count.
CREATE OR REPLACE VIEW serving_workers AS
  SELECT id, host FROM workers
  WHERE id IN (SELECT id FROM responsive_workers)
    AND (reaches_temporal OR NOT EXISTS (SELECT FROM responsive_workers JOIN workers USING (id) WHERE reaches_temporal));

-- With these, a webhook whose workflow Temporal has lost can be started again.
ALTER TABLE events ADD webhook_started_at timestamptz, ADD webhook_done boolean NOT NULL DEFAULT false;
CREATE INDEX ON events (webhook_started_at) WHERE webhook_started_at IS NOT NULL AND NOT webhook_done;
