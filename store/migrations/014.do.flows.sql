-- The size of each part of a split APK, in the order in which they are stored. Null for a single APK.
ALTER TABLE uploads ADD COLUMN part_sizes integer[];

-- A crash's log, encrypted. It is kept whether or not the session is recorded, so a row may hold nothing else.
ALTER TABLE step_screens ADD COLUMN crash_log bytea, ALTER content DROP NOT NULL;
