-- What the session's token could still spend when it ended. Null for a live session, and for one ended by 0.1.0.
ALTER TABLE sessions ADD final_budget bigint;

-- The names that a search looks in. A search for part of a name reads every row, so each has a narrow index to read.
ALTER TABLE sessions ADD names text GENERATED ALWAYS AS (lower(agent || ' ' || owner || ' ' || device_id)) STORED;
ALTER TABLE tokens ADD names text GENERATED ALWAYS AS (lower(subject || ' ' || issuer)) STORED;
ALTER TABLE authority ADD names text GENERATED ALWAYS AS (
  lower(action || ' ' || actor || ' ' || coalesce(target, '') || ' ' || coalesce(detail->>'subject', ''))
) STORED;
CREATE INDEX ON sessions (number) INCLUDE (names, id, token_id, started_at);
CREATE INDEX ON tokens (number) INCLUDE (names, id);

CREATE INDEX ON sessions (number) WHERE denials > 0;
-- The target of these steps is an app's package. A longer one is no package, and might not fit in an index.
CREATE INDEX ON audit (target, session_id) WHERE type IN ('launch', 'observe') AND NOT settles AND octet_length(target) <= 255;
CREATE INDEX ON authority (id) WHERE action IN ('halt', 'pause', 'resume');
CREATE INDEX ON sessions (owner, ended_at) WHERE end_reason = 'global_halt';

-- The apps that a phone had when it was last made ready, and whom it was kept for then. Mock phones share the row 'mock'.
CREATE TABLE device_apps (
  device text PRIMARY KEY,
  kept_for text,
  apps jsonb NOT NULL
);
