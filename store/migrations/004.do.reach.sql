-- Who stopped a session, in what capacity, and the reason that they gave. All null when no caller stopped it.
ALTER TABLE sessions
  ADD ended_by text,
  ADD ended_as text CHECK (ended_as IN ('agent', 'owner', 'admin')),
  ADD end_note text;

-- Holding a token no longer gives access by name.
DROP INDEX tokens_holders_idx;

-- A revoke marks one row, and a token is dead when anything on its path is marked. This count lets the revoke say how
-- many tokens it killed without reading them. It covers the token and its descendants, and is not kept up beneath a
-- revoked token.
ALTER TABLE balances ADD unrevoked_tokens integer NOT NULL DEFAULT 1;

UPDATE balances b SET unrevoked_tokens = 1 + below.count
FROM (
  SELECT ancestor, count(*) FROM balances JOIN tokens t ON t.id = token_id, unnest(trim_array(t.path, 1)) ancestor
  WHERE terminal_status IS DISTINCT FROM 'revoked' GROUP BY ancestor
) below
WHERE b.token_id = below.ancestor;

CREATE FUNCTION count_new_tokens() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE balances b SET unrevoked_tokens = unrevoked_tokens + below.count
  FROM (
    SELECT ancestor, count(*) FROM added, unnest(trim_array((SELECT path FROM tokens WHERE id = token_id), 1)) ancestor
    GROUP BY ancestor
  ) below
  WHERE b.token_id = below.ancestor;
  RETURN NULL;
END $$;
CREATE TRIGGER count_new_tokens AFTER INSERT ON balances REFERENCING NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION count_new_tokens();

DROP INDEX balances_fate_idx;
CREATE INDEX ON balances (terminal_status, token_id) WHERE terminal_status IS NOT NULL;

ALTER TABLE fabric DROP principals_version;
