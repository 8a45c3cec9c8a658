ALTER TABLE sessions
  -- The request that the agent has yet to use or move on from, and how many the session has opened.
  ADD COLUMN request_id uuid,
  ADD COLUMN requests_opened integer NOT NULL DEFAULT 0,
  ADD COLUMN taken_over_at timestamptz,
  -- The times for which the TTL has stood still. core/deadline.ts works out expires_at from them.
  ADD COLUMN paused_ms bigint NOT NULL DEFAULT 0,
  ADD COLUMN waited_ms bigint NOT NULL DEFAULT 0,
  ADD COLUMN paused_at timestamptz,
  ADD COLUMN pause_limit_ms bigint;

-- Set once a call has begun to wait for the owner.
ALTER TABLE commands ADD COLUMN waits_until timestamptz;

-- The owner, on a step taken in a takeover.
ALTER TABLE audit ADD COLUMN actor text;
CREATE INDEX ON audit (session_id) WHERE type IN ('install', 'uninstall');

-- The fields that hold a secret, or what the owner typed, encrypted. Wiping the phone clears them.
ALTER TABLE devices ADD COLUMN hidden bytea;

CREATE TABLE owner_requests (
  id uuid PRIMARY KEY,
  number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
  session_id uuid NOT NULL REFERENCES sessions,
  owner text NOT NULL,
  kind text NOT NULL,
  status text NOT NULL DEFAULT 'pending',
  -- An encrypted hash of the step and its screen.
  fingerprint bytea NOT NULL,
  -- The step that was held, and the step that used the approval.
  seq integer NOT NULL,
  used_seq integer,
  created_at timestamptz NOT NULL,
  expires_at timestamptz NOT NULL,
  decided_at timestamptz,
  decided_by text,
  -- These are encrypted, and are erased at purge_at.
  summary bytea,
  screen bytea,
  picture bytea,
  reply bytea,
  purge_at timestamptz
);
CREATE UNIQUE INDEX one_open_request_a_session ON owner_requests (session_id) WHERE status IN ('pending', 'approved');
CREATE INDEX ON owner_requests (expires_at) WHERE status IN ('pending', 'approved');
CREATE INDEX ON owner_requests (session_id, number);
CREATE INDEX ON owner_requests (owner, number);
CREATE INDEX ON owner_requests (status, number);
CREATE INDEX ON owner_requests (purge_at) WHERE purge_at IS NOT NULL;

-- However a session ends, its open request ends in the same commit.
CREATE FUNCTION expire_open_request() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE owner_requests SET status = 'expired', decided_at = coalesce(decided_at, clock_timestamp()),
    screen = CASE WHEN status = 'approved' THEN screen END, picture = CASE WHEN status = 'approved' THEN picture END
  WHERE session_id = NEW.id AND status IN ('pending', 'approved');
  RETURN NULL;
END $$;
CREATE TRIGGER ended_with_request AFTER UPDATE OF end_reason ON sessions
  FOR EACH ROW WHEN (OLD.end_reason IS NULL AND NEW.end_reason IS NOT NULL AND NEW.requests_opened > 0)
  EXECUTE FUNCTION expire_open_request();

-- A session that ends in a takeover has no handback, which would drop the refs of the last screen that its owner saw.
CREATE FUNCTION drop_owner_refs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE looks SET refs = NULL WHERE session_id = NEW.id;
  RETURN NULL;
END $$;
CREATE TRIGGER ended_in_takeover AFTER UPDATE OF end_reason ON sessions
  FOR EACH ROW WHEN (OLD.end_reason IS NULL AND NEW.end_reason IS NOT NULL AND NEW.taken_over_at IS NOT NULL)
  EXECUTE FUNCTION drop_owner_refs();

ALTER TABLE events ADD COLUMN request_id uuid, DROP CONSTRAINT events_session_id_type_key;
CREATE UNIQUE INDEX ON events (session_id, type, request_id) NULLS NOT DISTINCT;

-- Like emit_event, this runs at commit under one lock, so that event ids are in commit order.
CREATE FUNCTION emit_request_event() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  hooked boolean := EXISTS (SELECT FROM principals WHERE id = NEW.owner AND webhook_url IS NOT NULL);
BEGIN
  PERFORM pg_advisory_xact_lock(7005, 0);
  INSERT INTO events (session_id, type, owner, webhook_due, request_id)
  VALUES (NEW.session_id, TG_ARGV[0], NEW.owner, hooked, NEW.id);
  PERFORM pg_notify('event', NEW.owner);
  IF hooked THEN
    PERFORM pg_notify('chores', '');
  END IF;
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER opened AFTER INSERT ON owner_requests INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION emit_request_event('PhoneRequestOpened');
CREATE CONSTRAINT TRIGGER closed AFTER UPDATE OF status ON owner_requests INITIALLY DEFERRED
  FOR EACH ROW WHEN (OLD.status = 'pending' AND NEW.status <> 'pending')
  EXECUTE FUNCTION emit_request_event('PhoneRequestClosed');

CREATE TABLE secrets (
  owner text NOT NULL,
  name text NOT NULL,
  kind text NOT NULL CHECK (kind IN ('value', 'totp')),
  apps text[] NOT NULL,
  field text NOT NULL CHECK (field IN ('password', 'any')),
  sealed bytea NOT NULL,
  updated_at timestamptz NOT NULL,
  PRIMARY KEY (owner, name)
);

-- The screen of each step of a recorded session, encrypted.
CREATE TABLE step_screens (
  session_id uuid NOT NULL,
  seq integer NOT NULL,
  owner text NOT NULL,
  content bytea NOT NULL,
  picture bytea,
  purge_at timestamptz NOT NULL,
  PRIMARY KEY (session_id, seq)
);
ALTER TABLE step_screens ALTER content SET STORAGE EXTERNAL, ALTER picture SET STORAGE EXTERNAL;
CREATE INDEX ON step_screens (purge_at);
