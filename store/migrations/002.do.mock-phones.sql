-- The mock phones themselves, apart from what the fabric records about them. A phone with no row is factory-fresh.
CREATE TABLE mock_phones (
  device_id text PRIMARY KEY,
  -- Random, so that a worker's cached copy cannot match by chance after a restore.
  revision uuid NOT NULL,
  -- The highest fence that the phone has obeyed.
  epoch bigint NOT NULL,
  seq bigint NOT NULL,
  state text NOT NULL
) WITH (fillfactor = 50);

-- What the phones really did, when PHONE_MOCK_JOURNAL is on. Never typed text.
CREATE TABLE mock_journal (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  device_id text NOT NULL,
  epoch bigint NOT NULL,
  seq bigint NOT NULL,
  -- An input's type, or begin_lease, end_lease, wipe or take_crash.
  type text NOT NULL,
  label text,
  at timestamptz NOT NULL
);
