-- A page is cut by bytes. These let the database do that without reading the large values of the rows that it leaves out.
ALTER TABLE tokens ADD caveat_bytes integer GENERATED ALWAYS AS (octet_length(caveats::text)) STORED;
ALTER TABLE authority ADD detail_bytes integer GENERATED ALWAYS AS (octet_length(detail::text)) STORED;

-- What an owner's new tokens have taken to store on one day. Its own mints and its agents' children are counted apart.
CREATE TABLE token_storage (
  owner text NOT NULL,
  by_agents boolean NOT NULL,
  day date NOT NULL,
  bytes bigint NOT NULL,
  PRIMARY KEY (owner, by_agents)
);

-- Owners whose latest start found no phone, and what it asked for. A row counts for seconds, so a crash may lose it.
CREATE UNLOGGED TABLE waiting_owners (
  owner text PRIMARY KEY,
  device_name text,
  token_path uuid[],
  persistent boolean NOT NULL,
  waiting_since timestamptz NOT NULL,
  waiting_until timestamptz NOT NULL
);
CREATE INDEX ON sessions (owner, ended_at);

-- The workers whose phones a start may be given.
CREATE VIEW serving_workers AS SELECT id, host FROM responsive_workers;

-- The phones that a start names and its token allows. `token_path` is null when the token allows any phone.
CREATE FUNCTION named_devices(device_name text, token_path uuid[]) RETURNS SETOF devices LANGUAGE sql STABLE AS $$
  SELECT * FROM devices d
  WHERE NOT d.leaving AND (device_name IS NULL OR device_name = ANY (d.labels || ARRAY[d.id, d.kind]))
    AND (token_path IS NULL OR NOT EXISTS (
      SELECT FROM tokens
      WHERE id = ANY (token_path) AND NOT caveats->'phone_devices' ?| (d.labels || ARRAY[d.id, d.kind])))
$$;

-- Of those, the ones that the start may be given. An owner with a kept phone waits for it, because a blank phone in its
-- place would look like lost data.
CREATE FUNCTION suitable_devices(device_name text, token_path uuid[], lessee text, persistent boolean)
RETURNS TABLE (id text, number bigint, state text, online boolean, host_up boolean) LANGUAGE sql STABLE AS $$
  SELECT d.id, d.number, d.state, d.offline_reason IS NULL, d.host IN (SELECT host FROM serving_workers)
  FROM named_devices(device_name, token_path) d
  WHERE CASE WHEN persistent AND EXISTS (SELECT FROM named_devices(device_name, token_path) WHERE kept_for = lessee)
    THEN d.kept_for = lessee ELSE d.kept_for IS NULL END
$$;

-- An owner's share of the pool: its live sessions, and the pool's phones that are kept for it between sessions.
CREATE FUNCTION phones_held(lessee text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT (SELECT count(*) FROM sessions WHERE owner = lessee AND ended_at IS NULL)
    + (SELECT count(*) FROM devices WHERE kept_for = lessee AND wipe AND state <> 'leased')
$$;
