import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CONTROL_WORKFLOW_ID } from '../../workflows/messages.js';
import type { Cluster } from './cluster.js';
import { until } from './until.js';
import { openSessionWorkflows, statusOf } from './workflows.js';

/** What really happened, read from the servers once the faults are over. */

// Longer than the reconciler gives a workflow to close by itself.
const SETTLING_MS = 60_000;

// The fabric's own timestamps are not taken on trust. These triggers note when each audit row was written,
// whether a step's row had been committed at the moment that the phone obeyed it, and each fall in the Bank's balance.
const WITNESSES = `
  CREATE TABLE audit_witness (session_id uuid, seq integer, settles boolean, begun_at timestamptz, written_at timestamptz);
  CREATE FUNCTION witness_audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit_witness VALUES (NEW.session_id, NEW.seq, NEW.settles, now(), clock_timestamp());
    RETURN NULL;
  END $$;
  CREATE TRIGGER witness AFTER INSERT ON audit FOR EACH ROW EXECUTE FUNCTION witness_audit();

  ALTER TABLE mock_journal ADD audited boolean;
  CREATE FUNCTION witness_effect() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.audited := EXISTS (
      SELECT FROM sessions s JOIN audit a ON (a.session_id, a.seq, a.outcome) = (s.id, NEW.seq, 'pending')
      WHERE s.device_id = NEW.device_id AND s.epoch = NEW.epoch);
    RETURN NEW;
  END $$;
  CREATE TRIGGER witness BEFORE INSERT ON mock_journal FOR EACH ROW EXECUTE FUNCTION witness_effect();

  CREATE TABLE payment_witness (device_id text, epoch integer, seq integer, cents integer, at timestamptz);
  CREATE FUNCTION witness_payment() RETURNS trigger LANGUAGE plpgsql AS $$ DECLARE
    balance text := '"balanceCents":([0-9]+)';
    cents integer := substring(OLD.state FROM balance)::integer - substring(NEW.state FROM balance)::integer;
  BEGIN
    IF cents > 0 THEN
      INSERT INTO payment_witness VALUES (NEW.device_id, NEW.epoch, NEW.seq, cents, clock_timestamp());
    END IF;
    RETURN NULL;
  END $$;
  CREATE TRIGGER witness AFTER UPDATE ON mock_phones FOR EACH ROW EXECUTE FUNCTION witness_payment()`;

export async function installWitnesses({ db }: Cluster): Promise<void> {
  await db.query(`DO $install$ BEGIN ${WITNESSES}; END $install$`);
}

export interface SessionRow {
  id: string;
  token_id: string;
  /** Its token's ancestors, and the token. */
  path: string[];
  owner: string;
  device_id: string;
  state: 'clean' | 'persistent';
  max_actions: number | null;
  started_at: Date;
  expires_at: Date;
  ended_at: Date | null;
  end_reason: string | null;
  events: string[];
}

export interface StepRow {
  session_id: string;
  seq: number;
  type: string;
  detail: string | null;
  /** The owner, on a step taken in a takeover. */
  actor: string | null;
  cost: number;
  /** As first written, and as settled. */
  admission: string;
  outcome: string;
  request_id: string;
  begun_at: Date;
  written_at: Date;
}

export interface Effect {
  device_id: string;
  /** Null for cleaning. */
  session_id: string | null;
  seq: number;
  type: string;
  label: string | null;
  audited: boolean;
}

export interface TokenRow {
  id: string;
  budget: number;
  budget_remaining: number;
  max_uses: number | null;
  uses_remaining: number | null;
}

/** Whatever should have been tidied away, once no agent is at work. */
export async function leftovers({ db, temporal }: Cluster): Promise<string[]> {
  const rows = await db.query<{ what: string }>(`
    SELECT 'phone ' || id || ' is ' || state AS what FROM devices WHERE state <> 'free' UNION ALL
    SELECT 'session ' || id || ' is active' FROM sessions WHERE end_reason IS NULL UNION ALL
    SELECT 'session ' || id || ' has an open step' FROM sessions WHERE open_step IS NOT NULL`);
  const control = await statusOf(temporal, CONTROL_WORKFLOW_ID);
  return [
    ...rows.map((row) => row.what),
    ...(await openSessionWorkflows(temporal)).map((id) => `workflow ${id} is open`),
    ...(control === 'RUNNING' ? [] : [`the control workflow is ${control}`]),
  ];
}

export async function gatherEvidence(cluster: Cluster) {
  const { db, temporal, apis, roles, adminJwt: jwt, temporalFolder } = cluster;
  const tidy = async () => (await leftovers(cluster)).length === 0;
  // What is still there after this is for the checker to report.
  await until('all is tidy', tidy, { timeoutMs: SETTLING_MS, pollMs: 250 }).catch(() => {});
  const read = async (api: (typeof apis)[number], path: string) => {
    const ask = () => api.http('GET', path, { jwt }).then((answer) => answer.status === 200 && answer.body);
    return until(`${api.name} answers ${path}`, ask, { pollMs: 250 });
  };
  const trail = await db.query<{ line: string }>(`SELECT concat_ws(' ', target, detail) AS line FROM audit`);
  return {
    leftovers: await leftovers(cluster),
    /** Not checked: they are saved to show why a workflow did not close. */
    openWorkflows: await Promise.all(
      (await openSessionWorkflows(temporal)).map(async (id) => {
        const workflow = temporal.workflow.getHandle(id);
        return { description: (await workflow.describe()).raw, history: await workflow.fetchHistory() };
      }),
    ),
    crashes: roles.flatMap((role) => role.crashes),
    verification: (await read(apis[0], '/admin/audit/verify')) as { problems: string[] },
    sessions: await db.query<SessionRow>(`
      SELECT s.id, token_id, path, owner, device_id, state, (caveats->>'phone_max_actions')::integer AS max_actions,
        started_at, s.expires_at, ended_at, end_reason,
        ARRAY(SELECT type FROM events WHERE session_id = s.id ORDER BY id) AS events
      FROM sessions s JOIN tokens t ON t.id = token_id ORDER BY s.number`),
    steps: await db.query<StepRow>(`
      SELECT session_id, seq, a.type, a.detail, a.actor, a.cost, a.outcome AS admission, coalesce(settled.outcome, a.outcome) AS outcome,
        a.request_id, begun_at, written_at
      FROM audit a JOIN audit_witness USING (session_id, seq, settles)
        LEFT JOIN (SELECT session_id, seq, outcome FROM audit WHERE settles) settled USING (session_id, seq)
      WHERE NOT settles AND seq > 0 ORDER BY session_id, seq`),
    effects: await db.query<Effect>(`
      SELECT device_id, s.id AS session_id, j.seq, type, label, audited
      FROM mock_journal j LEFT JOIN sessions s USING (device_id, epoch) ORDER BY j.id`),
    payments: await db.query<{ session_id: string; seq: number; cents: number; at: Date }>(`
      SELECT s.id AS session_id, p.seq, cents, at FROM payment_witness p JOIN sessions s USING (device_id, epoch) ORDER BY at`),
    tokens: await db.query<TokenRow>(`
      SELECT id, budget, budget_remaining, max_uses, uses_remaining FROM tokens JOIN balances ON token_id = id`),
    uploads: await db.query<{ owner: string; bytes: number }>(`
      SELECT owner, sum(octet_length(bytes)) AS bytes FROM uploads JOIN upload_chunks ON upload_id = id GROUP BY owner`),
    /** Where no secret may be. Temporal's files hold every history, those of abandoned runs included. */
    texts: Object.fromEntries<Buffer>([
      ...roles.map((role) => [`the log of ${role.name}`, Buffer.from(role.log.join('\n'))] as const),
      ...readdirSync(temporalFolder)
        .filter((file) => file.startsWith('temporal.db'))
        .map((file) => [file, readFileSync(join(temporalFolder, file))] as const),
      ['the audit trail', Buffer.from(trail.map((row) => row.line).join('\n'))],
      ['the metrics', Buffer.from((await Promise.all(apis.map((api) => read(api, '/metrics')))).join('\n'))],
    ]),
  };
}

export type Evidence = Awaited<ReturnType<typeof gatherEvidence>>;
