-- A cancelled call takes no further step, and its answer says how far it got.
ALTER TABLE commands ADD cancelled boolean NOT NULL DEFAULT false;

-- One row for each MCP client that uses HTTP, so that any API process can serve its next request.
CREATE TABLE mcp_connections (
  token_id uuid NOT NULL REFERENCES tokens,
  id text NOT NULL,
  owner text NOT NULL,
  -- The client's phone and its queue of calls. A write names the version that it read.
  state jsonb NOT NULL,
  version integer NOT NULL DEFAULT 0,
  session_id uuid,
  has_calls boolean NOT NULL DEFAULT false,
  seen_at timestamptz NOT NULL DEFAULT now(),
  -- The client's latest event stream, and whether the client has let it drop and sent nothing since.
  stream_id uuid,
  dropped boolean NOT NULL DEFAULT false,
  PRIMARY KEY (token_id, id)
) WITH (fillfactor = 70);
CREATE INDEX ON mcp_connections (owner);
CREATE INDEX ON mcp_connections (session_id) WHERE session_id IS NOT NULL;

-- One row for each token that an owner granted through OAuth. Generation 0 is the authorization code, and each
-- refresh token has the next. Only the current generation can be redeemed.
CREATE TABLE oauth_grants (
  token_id uuid PRIMARY KEY REFERENCES tokens,
  generation integer NOT NULL DEFAULT 0,
  redeemed_at timestamptz
);
