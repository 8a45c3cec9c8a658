-- Fails the statement that calls it, and so its transaction. A step's record can then be sent together with its COMMIT.
CREATE FUNCTION raise_version_conflict() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION 'The session has been written to since it was read' USING ERRCODE = 'PF001';
END $$;
