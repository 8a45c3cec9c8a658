-- Admission is now decided in one place, outside the database.
DROP FUNCTION lock_and_confirm_lease;

ALTER TABLE sessions DROP COLUMN typed, ADD COLUMN free_errors integer NOT NULL DEFAULT 0;

-- What the session has typed, encrypted, so that it can be masked in audit rows. It may come before the first look.
ALTER TABLE looks ADD COLUMN typed bytea, ALTER refs DROP NOT NULL, ALTER screen DROP NOT NULL;
ALTER TABLE looks ALTER typed SET STORAGE EXTERNAL;
