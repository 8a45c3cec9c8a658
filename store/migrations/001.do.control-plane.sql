CREATE TABLE fabric (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  paused boolean NOT NULL DEFAULT false,
  -- Rises whenever anyone's permissions or suspension change.
  principals_version bigint NOT NULL DEFAULT 0
);
INSERT INTO fabric DEFAULT VALUES;

-- The keyed heads of the two fabric-wide chains. A session's own head is on its row.
CREATE TABLE chains (
  name text PRIMARY KEY,
  length bigint NOT NULL DEFAULT 0,
  head bytea NOT NULL DEFAULT ''
);
INSERT INTO chains (name) VALUES ('sessions'), ('authority');

CREATE TABLE principals (
  id text PRIMARY KEY,
  number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
  permissions text[] NOT NULL DEFAULT '{}',
  suspended boolean NOT NULL DEFAULT false,
  webhook_url text,
  webhook_secret bytea
);

-- What never changes about a token. `path` and `holders` run from the root down to the token itself.
CREATE TABLE tokens (
  id uuid PRIMARY KEY,
  number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
  secret_hash bytea NOT NULL UNIQUE,
  parent_id uuid REFERENCES tokens,
  root_id uuid NOT NULL,
  path uuid[] NOT NULL,
  holders text[] NOT NULL,
  issuer text NOT NULL,
  subject text NOT NULL,
  permissions text[] NOT NULL,
  caveats jsonb NOT NULL,
  budget bigint NOT NULL,
  max_uses bigint,
  created_at timestamptz NOT NULL,
  expires_at timestamptz NOT NULL
);
CREATE INDEX ON tokens USING gin (path);
CREATE INDEX ON tokens USING gin (holders);
CREATE INDEX ON tokens (issuer, number);
CREATE INDEX ON tokens (subject, number);
CREATE INDEX ON tokens (parent_id, number);
CREATE INDEX ON tokens (number) WHERE parent_id IS NULL;
CREATE INDEX ON tokens (expires_at);

-- What does change, kept narrow because each step rewrites a row for every ancestor.
CREATE TABLE balances (
  token_id uuid PRIMARY KEY REFERENCES tokens,
  budget_remaining bigint NOT NULL CHECK (budget_remaining >= 0),
  uses_remaining bigint CHECK (uses_remaining >= 0),
  -- On a root: roughly what its descendants take to store, which is bounded.
  tree_bytes integer NOT NULL DEFAULT 0,
  fate text CHECK (fate IN ('revoked', 'exhausted'))
) WITH (fillfactor = 70);
CREATE INDEX ON balances (fate) WHERE fate IS NOT NULL;

CREATE TABLE workers (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  host text NOT NULL,
  seen_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  running_sessions uuid[] NOT NULL DEFAULT '{}'
);

CREATE VIEW responsive_workers AS SELECT * FROM workers WHERE seen_at > statement_timestamp() - interval '5 seconds';

-- A worker holds this lock for as long as it is connected: a killed one loses it at once, a paused one does not.
CREATE FUNCTION worker_connected(worker integer) RETURNS boolean LANGUAGE sql
  RETURN NOT pg_try_advisory_xact_lock_shared(7006, worker);

-- The margins give a live worker time to reconnect.
CREATE FUNCTION worker_gone(worker integer) RETURNS boolean LANGUAGE sql
  RETURN NOT worker_connected(worker)
    AND pg_postmaster_start_time() < clock_timestamp() - interval '5 seconds'
    AND NOT EXISTS (SELECT FROM responsive_workers WHERE id = worker);

CREATE SEQUENCE epochs;

CREATE TABLE devices (
  id text PRIMARY KEY,
  number bigint GENERATED ALWAYS AS IDENTITY,
  kind text NOT NULL CHECK (kind IN ('mock', 'android')),
  host text NOT NULL,
  serial text,
  labels text[] NOT NULL DEFAULT '{}',
  transport_choice text NOT NULL DEFAULT 'auto',
  wipe boolean NOT NULL,
  dedicated_to text,
  kept_for text,
  state text NOT NULL CHECK (state IN ('free', 'leased', 'cleaning', 'quarantined')),
  quarantine_reason text,
  offline_reason text,
  offline_since timestamptz,
  -- Unenrolled, and only waiting for its last lease to be undone.
  leaving boolean NOT NULL DEFAULT false,
  session_id uuid,
  epoch bigint NOT NULL DEFAULT nextval('epochs'),
  cleaner integer,
  transport text,
  transport_reason text,
  notes jsonb,
  CHECK (wipe = (dedicated_to IS NULL)),
  CHECK (dedicated_to IS NULL OR kept_for = dedicated_to)
);
CREATE INDEX ON devices (number) WHERE state = 'free';
CREATE INDEX ON devices (host) WHERE state = 'cleaning';
CREATE INDEX ON devices (host) WHERE kind = 'android';
CREATE INDEX ON devices (kept_for) WHERE kept_for IS NOT NULL;

CREATE TABLE sessions (
  id uuid PRIMARY KEY,
  number bigint NOT NULL UNIQUE,
  token_id uuid NOT NULL REFERENCES tokens,
  root_id uuid NOT NULL,
  owner text NOT NULL,
  agent text NOT NULL,
  device_id text NOT NULL,
  host text NOT NULL,
  epoch bigint NOT NULL,
  state text NOT NULL CHECK (state IN ('clean', 'persistent')),
  started_at timestamptz NOT NULL,
  -- The earlier of the TTL and the token's expiry, and which of the two it is.
  expires_at timestamptz NOT NULL,
  lapse_reason text NOT NULL,
  end_reason text,
  ended_at timestamptz,
  workflow_told boolean NOT NULL DEFAULT false,
  -- Stopped after its token was exhausted, so that even the wait which spent the last unit is cut short.
  interrupted boolean NOT NULL DEFAULT false,
  -- Its start is what made the phone a kept one.
  newly_kept boolean NOT NULL DEFAULT false,
  -- Keyed hashes of the texts typed lately, so that a selector which repeats one stays out of the audit trail.
  typed text[] NOT NULL DEFAULT '{}',
  seq integer NOT NULL DEFAULT 0,
  actions_used integer NOT NULL DEFAULT 0,
  denials integer NOT NULL DEFAULT 0,
  next_ref bigint NOT NULL DEFAULT 1,
  shadow_recorded boolean NOT NULL DEFAULT false,
  audit_head bytea NOT NULL,
  -- The step that is admitted and not yet settled, if any: its type, command and worker.
  open_step jsonb,
  admitted_at timestamptz,
  -- Workers whose steps were settled for them, and which might still act late.
  suspect_workers integer[] NOT NULL DEFAULT '{}'
) WITH (fillfactor = 70);
CREATE UNIQUE INDEX one_lease_a_phone ON sessions (device_id) WHERE end_reason IS NULL;
CREATE INDEX ON sessions (expires_at) WHERE end_reason IS NULL;
CREATE INDEX ON sessions (root_id) WHERE end_reason IS NULL;
CREATE INDEX ON sessions (number) WHERE end_reason IS NOT NULL AND NOT workflow_told;
CREATE INDEX ON sessions (end_reason, number);
CREATE INDEX ON sessions (token_id, number);
CREATE INDEX ON sessions (owner, number);
CREATE INDEX ON sessions (agent, number);
CREATE INDEX ON sessions (device_id, number);

-- The latest look of each session, encrypted.
CREATE TABLE looks (
  session_id uuid PRIMARY KEY,
  refs bytea NOT NULL,
  screen bytea NOT NULL,
  purge_at timestamptz NOT NULL
) WITH (fillfactor = 50);
ALTER TABLE looks ALTER refs SET STORAGE EXTERNAL, ALTER screen SET STORAGE EXTERNAL;
CREATE INDEX ON looks (purge_at);

-- One row a call: its queue slot, its idempotency key, and its plan and outcomes, encrypted.
CREATE TABLE commands (
  id uuid PRIMARY KEY,
  session_id uuid NOT NULL,
  key_scope uuid,
  idempotency_key text,
  digest bytea,
  plan bytea,
  outcomes bytea,
  admitted boolean NOT NULL DEFAULT false,
  finished boolean NOT NULL DEFAULT false,
  -- The API renews this while its caller waits. Past it, or once stopped, no further step is admitted.
  wanted_until timestamptz NOT NULL,
  stopped boolean NOT NULL DEFAULT false,
  purge_at timestamptz NOT NULL
) WITH (fillfactor = 70);
ALTER TABLE commands ALTER plan SET STORAGE EXTERNAL, ALTER outcomes SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX ON commands (key_scope, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX ON commands (session_id) WHERE NOT finished;
CREATE INDEX ON commands (purge_at);

-- Holds the session's queue until the commit, so the count is exact across API nodes.
CREATE FUNCTION lock_and_count_queue(session uuid) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(7004, hashtext(session::text));
  RETURN (
    SELECT count(*) FROM commands WHERE session_id = session AND NOT finished AND wanted_until > clock_timestamp()
  );
END $$;

-- Takes the locks of an admission, and says whether anything has happened since the lease was read that could change the
-- decision made on it. Returns the budget left if not. Null decides nothing: the step then goes the long way.
CREATE FUNCTION lock_and_confirm_lease(session uuid, command uuid, path uuid[], cost bigint, principals_seen bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(7001, 0), pg_advisory_xact_lock(7003, hashtext(path[1]::text));
  RETURN (
    SELECT (
      SELECT min(budget_remaining) FROM balances WHERE token_id = ANY (path)
      HAVING min(budget_remaining) > cost AND coalesce(min(uses_remaining) > 1, true)
    )
    FROM commands
    WHERE id = command AND NOT finished AND NOT stopped AND wanted_until > clock_timestamp()
      AND (SELECT end_reason IS NULL AND expires_at > clock_timestamp() FROM sessions WHERE id = session)
      AND (SELECT principals_version FROM fabric) = principals_seen
      -- The worker gives up on a statement after four seconds, and this one would still commit.
      AND clock_timestamp() < statement_timestamp() + interval '3 seconds'
    FOR UPDATE
  );
END $$;

-- Seq 0 records the lease. A step that runs has two rows: one before the device is touched, and one that settles it.
CREATE TABLE audit (
  session_id uuid NOT NULL,
  seq integer NOT NULL,
  settles boolean NOT NULL,
  type text NOT NULL,
  target text,
  cost integer NOT NULL,
  outcome text NOT NULL,
  detail text,
  request_id text,
  at timestamptz(3) NOT NULL,
  mac bytea NOT NULL,
  PRIMARY KEY (session_id, seq, settles)
);

CREATE TABLE authority (
  id bigint PRIMARY KEY,
  at timestamptz(3) NOT NULL,
  actor text NOT NULL,
  action text NOT NULL,
  target text,
  owner text,
  detail json NOT NULL,
  mac bytea NOT NULL
);
CREATE INDEX ON authority (owner, id);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION '% is append-only', TG_TABLE_NAME USING ERRCODE = 'insufficient_privilege';
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON authority EXECUTE FUNCTION refuse_change();

CREATE TABLE events (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  session_id uuid NOT NULL,
  type text NOT NULL,
  owner text NOT NULL,
  webhook_due boolean NOT NULL,
  UNIQUE (session_id, type)
);
CREATE INDEX ON events (owner, id);
CREATE INDEX ON events (id) WHERE webhook_due;

-- Runs at commit, under one lock, so ids are handed out in commit order and a reader that resumes misses none.
CREATE FUNCTION emit_event() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  hooked boolean := EXISTS (SELECT FROM principals WHERE id = NEW.owner AND webhook_url IS NOT NULL);
BEGIN
  PERFORM pg_advisory_xact_lock(7005, 0);
  INSERT INTO events (session_id, type, owner, webhook_due) VALUES (NEW.id, TG_ARGV[0], NEW.owner, hooked);
  PERFORM pg_notify('event', NEW.owner);
  IF hooked OR NEW.end_reason IS NOT NULL THEN
    PERFORM pg_notify('chores', '');
  END IF;
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER started AFTER INSERT ON sessions INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION emit_event('PhoneSessionStarted');
CREATE CONSTRAINT TRIGGER ended AFTER UPDATE OF end_reason ON sessions INITIALLY DEFERRED
  FOR EACH ROW WHEN (OLD.end_reason IS NULL AND NEW.end_reason IS NOT NULL)
  EXECUTE FUNCTION emit_event('PhoneSessionEnded');

CREATE TABLE uploads (
  id uuid PRIMARY KEY,
  owner text NOT NULL,
  -- The root token that it came under, or null if the owner sent it.
  root_id uuid,
  -- Null until every chunk is stored.
  package text,
  size_bytes bigint NOT NULL,
  purge_at timestamptz NOT NULL
);
CREATE INDEX ON uploads (owner);

CREATE TABLE upload_chunks (
  upload_id uuid NOT NULL REFERENCES uploads ON DELETE CASCADE,
  position integer NOT NULL,
  bytes bytea NOT NULL,
  PRIMARY KEY (upload_id, position)
);
ALTER TABLE upload_chunks ALTER bytes SET STORAGE EXTERNAL;
