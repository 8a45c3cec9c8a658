import type { Database } from '../../store/database.js';
import type { Sizes } from '../sizes.js';
import { OWNER } from './fabric.js';

/** Bulk SQL that gives a database a past. Its rows have the right shape and size, but their MACs are not real. */

export const BUSY_HOLDER = 'fleet';
export const SMALL_OWNER = 'owner-7';
/** Launched by most sessions, by one in ten, and by one in a thousand. */
export const APPS = ['com.example.notes', 'com.example.messages', 'com.example.bank'] as const;

const OWNERS = 500;
const WAVES = 10;
// A root, three children, and two grandchildren of each.
const TOKENS_A_TREE = 10;
// The lease's row, and two for each step.
const STEPS_A_SESSION = 5;
const ROWS_A_SESSION = 1 + 2 * STEPS_A_SESSION;
const MAC = `sha256(gen_random_uuid()::text::bytea) || '\\x00000000'::bytea`;

/** `rows` yields the columns of new tokens. Returns their ids. */
async function insertTokens(db: Database, rows: string, values: unknown[]): Promise<string[]> {
  const added = await db.query<{ token_id: string }>(
    `WITH new AS MATERIALIZED (${rows}), added AS (
       INSERT INTO tokens (id, secret_hash, parent_id, root_id, path, holders, issuer, subject, permissions, caveats,
         budget, created_at, expires_at)
       SELECT id, sha256(gen_random_uuid()::text::bytea), above[cardinality(above)], coalesce(above[1], id), above || id,
         holders || subject, issuer, subject, permissions, caveats, 1000, created_at, expires_at
       FROM new RETURNING id, budget
     )
     INSERT INTO balances (token_id, budget_remaining) SELECT id, budget FROM added RETURNING token_id`,
    values,
  );
  return added.map((row) => row.token_id);
}

/** Spreads `count` new tokens evenly beneath these. */
export function addChildren(db: Database, parentIds: string[], count: number): Promise<string[]> {
  return insertTokens(
    db,
    `SELECT gen_random_uuid() AS id, path AS above, holders, issuer, 'helper-' || n % 2000 AS subject, permissions,
       caveats, created_at, expires_at
     FROM generate_series(1, $2) n JOIN unnest($1::uuid[]) WITH ORDINALITY parent (id, place)
       ON place = n % cardinality($1::uuid[]) + 1 JOIN tokens USING (id)`,
    [parentIds, count],
  );
}

/** Two trees in five are the large owner's, and half of those have one holder. Only the last wave has not expired. */
function addRoots(db: Database, count: number, daysAgo: number): Promise<string[]> {
  return insertTokens(
    db,
    `SELECT gen_random_uuid() AS id, '{}'::uuid[] AS above, '{}'::text[] AS holders,
       CASE WHEN n % 5 < 2 THEN $3 ELSE 'owner-' || n % ${OWNERS} END AS issuer,
       CASE WHEN n % 5 = 0 THEN $4 ELSE 'bot-' || n END AS subject, '{phone.use}'::text[] AS permissions,
       '{"phone_allowed_apps": ["com.example.notes"], "phone_ttl_seconds": 600}'::jsonb AS caveats,
       now() - make_interval(days => $2) AS created_at, now() - make_interval(days => $2 - 1) AS expires_at
     FROM generate_series(1, $1) n`,
    [count, daysAgo, OWNER, BUSY_HOLDER],
  );
}

const SESSIONS = `
  INSERT INTO sessions (id, number, token_id, root_id, owner, agent, device_id, host, epoch, state, started_at,
    expires_at, lapse_reason, end_reason, ended_at, workflow_told, end_audited, seq, actions_used, denials, audit_head)
  SELECT gen_random_uuid(), (SELECT length FROM chains WHERE name = 'sessions') + n, t.id, root_id, issuer, subject,
    'retired-' || n % 1000, 'default', n, 'clean', created_at, created_at + interval '10 minutes', 'ttl',
    CASE WHEN n % 1000 = 1 THEN 'operator' WHEN n % 50 = 2 THEN 'token_revoked' WHEN n % 10 = 3 THEN 'ttl' ELSE 'agent' END,
    created_at + interval '1 minute', true, true, ${STEPS_A_SESSION}, ${STEPS_A_SESSION - 1},
    (n % 200 = 5)::integer, ${MAC}
  FROM generate_series(1, $1) n
  JOIN (SELECT *, row_number() OVER (ORDER BY number) AS place FROM tokens) t
    ON place = 1 + (n - 1)::bigint * (SELECT count(*) FROM tokens) / $1
  ORDER BY n`;

const REST = [
  `INSERT INTO audit (session_id, seq, settles, type, target, cost, outcome, request_id, at, mac)
   SELECT id, (place + 1) / 2, place > 0 AND place % 2 = 0, 
     CASE WHEN place = 0 THEN 'lease' WHEN place <= 2 THEN 'launch' ELSE 'tap' END,
     CASE WHEN place > 2 THEN 'Increment' WHEN number % 1000 = 0 THEN '${APPS[2]}' WHEN number % 10 = 0 THEN '${APPS[1]}'
       ELSE '${APPS[0]}' END,
     place % 2, CASE place % 2 WHEN 1 THEN 'pending' ELSE 'ok' END, left(id::text, 16), started_at, audit_head
   FROM sessions, generate_series(0, ${ROWS_A_SESSION - 1}) place WHERE device_id LIKE 'retired-%' ORDER BY number, place`,
  `INSERT INTO events (session_id, type, owner, webhook_due)
   SELECT id, 'PhoneSessionEnded', owner, false FROM sessions WHERE device_id LIKE 'retired-%' ORDER BY number`,
  // None is the large owner's: finding that nothing matches takes the longest.
  `UPDATE balances SET terminal_status = CASE WHEN root.number % 2 = 0 THEN 'revoked' ELSE 'exhausted' END
   FROM tokens t JOIN tokens root ON root.id = t.root_id
   WHERE token_id = t.id AND root.number % 7 = 0 AND root.issuer <> '${OWNER}'`,
  `INSERT INTO authority (id, at, actor, action, target, owner, detail, mac)
   SELECT (SELECT length FROM chains WHERE name = 'authority') + row_number() OVER (ORDER BY number), created_at, issuer,
     'mint', id, issuer, json_build_object('subject', subject, 'caveats', caveats, 'budget', budget), ${MAC}
   FROM tokens`,
  `INSERT INTO principals (id, permissions) SELECT DISTINCT issuer, '{phone.use,authz.delegate}'::text[] FROM tokens
   ON CONFLICT DO NOTHING`,
  `UPDATE chains SET length = CASE name
     WHEN 'sessions' THEN (SELECT max(number) FROM sessions) ELSE (SELECT max(id) FROM authority) END`,
  'VACUUM ANALYZE',
  // Or else the fill's own writes would still be reaching the disk during the timing.
  'CHECKPOINT',
];

export async function fillDatabase(db: Database, { tokens, sessions }: Sizes): Promise<void> {
  const trees = tokens / WAVES / TOKENS_A_TREE;
  for (let daysAgo = WAVES - 1; daysAgo >= 0; daysAgo--) {
    const children = await addChildren(db, await addRoots(db, trees, daysAgo), trees * 3);
    await addChildren(db, children, trees * 6);
  }
  await db.query('ANALYZE tokens');
  await db.query(SESSIONS, [sessions]);
  for (const statement of REST) await db.query(statement);
}
