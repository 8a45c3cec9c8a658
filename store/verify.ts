import type { Finding, Verification } from '../core/api/resources.js';
import { type AuditEntry, auditFields, type Lessee, leaseEntry } from './audit.js';
import { endEntry, type SessionEnding } from './audit-ends.js';
import { type AuthorityRow, authorityFields } from './authority.js';
import { type ChainName, headAfter, rowMatches } from './chain.js';
import type { Database, Transaction } from './database.js';
import type { Keyring } from './keyring.js';

const MAX_PROBLEMS = 100;
const ROWS_A_FETCH = 2000;

/** Where a fault is: in words, and by the ids that lead to it. */
interface Place extends Omit<Finding, 'problem' | 'at'> {
  name: string;
  at?: Date;
}

const inSession = (session_id: string, part?: string, row?: { seq: number; at: Date }): Place => ({
  name: `session ${session_id}${part ? `, ${part}` : ''}`,
  session_id,
  seq: row?.seq,
  at: row?.at,
});

class Findings {
  readonly first: Finding[] = [];
  count = 0;
  rows = 0;
  sessions = 0;

  report({ name, at, ...ids }: Place, fault: string): void {
    // A forged row may claim a time that is no date.
    const time = at instanceof Date ? (at.toJSON() ?? undefined) : undefined;
    if (++this.count <= MAX_PROBLEMS) this.first.push({ problem: `${name}: ${fault}`, ...ids, at: time });
  }
}

/** Follows one chain. After a bad row it carries on from that row, so that each fault is named once. */
class Walk {
  constructor(
    private readonly keyring: Keyring,
    private readonly findings: Findings,
    private readonly chain: ChainName,
    private head: Buffer = Buffer.alloc(0),
  ) {}

  visit(where: Place, fields: unknown[], mac: Buffer): void {
    this.findings.rows++;
    const next = headAfter(this.keyring, this.chain, mac);
    if (!next) this.findings.report(where, 'forged, or signed with a secret that is not configured');
    else if (!rowMatches(this.keyring, this.head, fields, mac)) {
      this.findings.report(where, 'changed or inserted, or the one before it was removed');
    }
    this.head = next ?? mac;
  }

  endsAt(where: Place, head: Buffer | undefined): void {
    if (!head?.equals(this.head)) this.findings.report(where, 'rows were removed from the end, or added to it');
  }
}

async function* stream<Row>(tx: Transaction, sql: string): AsyncGenerator<Row[]> {
  await tx.query(`DECLARE rows NO SCROLL CURSOR FOR ${sql}`);
  for (;;) {
    const rows = await tx.query<Row>(`FETCH ${ROWS_A_FETCH} FROM rows`);
    if (rows.length === 0) break;
    yield rows;
  }
  await tx.query('CLOSE rows');
}

async function storedHead(tx: Transaction, chain: ChainName) {
  return (await tx.query<{ head: Buffer }>('SELECT head FROM chains WHERE name = $1', [chain]))[0]?.head;
}

/** The chain of leases shows a whole session removed, or put under another name. */
async function verifyLeases(tx: Transaction, keyring: Keyring, findings: Findings): Promise<void> {
  const walk = new Walk(keyring, findings, 'sessions');
  const sql = `
    SELECT s.id, s.number, s.token_id, s.owner, s.agent, s.device_id, s.started_at, to_jsonb(a) - 'mac' AS entry, a.mac
    FROM sessions s LEFT JOIN audit a ON (a.session_id, a.seq, a.settles) = (s.id, 0, false) ORDER BY s.number`;
  type Row = Lessee & { id: string; entry: AuditEntry; mac: Buffer | null };
  for await (const rows of stream<Row>(tx, sql)) {
    for (const row of rows) {
      findings.sessions++;
      if (!row.mac) {
        findings.report(inSession(row.id), 'its first row was removed');
        continue;
      }
      const fields = auditFields(row.id, { ...row.entry, at: new Date(row.entry.at) });
      walk.visit(inSession(row.id, 'seq 0', { seq: 0, at: row.started_at }), fields, row.mac);
      if (JSON.stringify(fields) !== JSON.stringify(auditFields(row.id, leaseEntry(row)))) {
        findings.report(inSession(row.id), 'its token, owner, agent or phone differs from its trail');
      }
    }
  }
  walk.endsAt({ name: 'the list of sessions' }, await storedHead(tx, 'sessions'));
}

type StepRow = AuditEntry & { session_id: string; mac: Buffer };

/** What a session's own row says, which must agree with its trail. Every field is null if that row was removed. */
interface Summary extends SessionEnding {
  audit_head: Buffer | null;
  last_seq: number | null;
  denials: number | null;
  end_audited: boolean | null;
}

const isLease = (row: StepRow) => row.seq === 0 && !row.settles;
const isEnd = (row: StepRow) => row.seq === 0 && row.settles;

/** Follows one session's rows, which arrive in the order of their key. */
class Trail {
  private readonly walk: Walk;
  private readonly place: Place;
  private lastSeq = 0;
  private denials = 0;
  /** It sorts second, but was written last. */
  private end: StepRow | undefined;

  constructor(
    keyring: Keyring,
    private readonly findings: Findings,
    readonly first: StepRow & Summary,
  ) {
    this.place = inSession(first.session_id);
    this.walk = new Walk(
      keyring,
      findings,
      'steps',
      isLease(first) ? headAfter(keyring, 'steps', first.mac) : undefined,
    );
  }

  visit(row: StepRow): void {
    if (isEnd(row)) this.end = row;
    if (isEnd(row) || isLease(row)) return;
    this.walk.visit(inSession(row.session_id, `seq ${row.seq}`, row), auditFields(row.session_id, row), row.mac);
    this.lastSeq = row.seq;
    if (row.outcome === 'denied') this.denials++;
  }

  close(): void {
    const { first: session, end, place } = this;
    if (end)
      this.walk.visit(
        inSession(end.session_id, 'the record of its end', end),
        auditFields(end.session_id, end),
        end.mac,
      );
    // Only seq 0 comes with the summary. A trail without that row has been reported already.
    if (session.seq > 0) return;
    this.walk.endsAt(place, session.audit_head ?? undefined);
    if (!session.audit_head) return;
    this.compare('seq', session.last_seq, this.lastSeq);
    this.compare('denials', session.denials, this.denials);
    if (end) {
      const claimed = endEntry(session);
      this.compare('end_reason', session.end_reason, end.target);
      this.compare('ended_at', session.ended_at?.toISOString(), end.at.toISOString());
      this.compare('ended_by, ended_as or end_note', claimed.detail, end.detail);
    } else if (session.end_audited) {
      this.findings.report(place, 'the record of its end is missing');
    }
  }

  private compare(column: string, claimed: unknown, recorded: unknown): void {
    if (claimed !== recorded)
      this.findings.report(this.place, `${column} is ${claimed}, but its trail says ${recorded}`);
  }
}

async function verifySteps(tx: Transaction, keyring: Keyring, findings: Findings): Promise<void> {
  const sql = `
    SELECT a.*, s.audit_head, s.seq AS last_seq, s.denials, s.end_audited, s.end_reason, s.ended_at, s.ended_by,
      s.ended_as, s.end_note
    FROM audit a LEFT JOIN sessions s ON s.id = a.session_id AND a.seq = 0
    ORDER BY a.session_id, a.seq, a.settles`;
  let trail: Trail | undefined;
  for await (const rows of stream<StepRow & Summary>(tx, sql)) {
    for (const row of rows) {
      if (row.session_id !== trail?.first.session_id) {
        trail?.close();
        trail = new Trail(keyring, findings, row);
      }
      trail.visit(row);
    }
  }
  trail?.close();
}

async function verifyAuthority(tx: Transaction, keyring: Keyring, findings: Findings): Promise<void> {
  const walk = new Walk(keyring, findings, 'authority');
  for await (const rows of stream<AuthorityRow & { mac: Buffer }>(tx, 'SELECT * FROM authority ORDER BY id')) {
    for (const row of rows)
      walk.visit({ name: `authority record ${row.id}`, record_id: row.id, at: row.at }, authorityFields(row), row.mac);
  }
  walk.endsAt({ name: 'the record of authority' }, await storedHead(tx, 'authority'));
}

/** Checks every chain against one snapshot, in constant memory. */
export function verifyAudit(db: Database, keyring: Keyring): Promise<Verification> {
  return db.transaction(async (tx) => {
    tx.send('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY');
    tx.send('SET LOCAL idle_in_transaction_session_timeout = 60000');
    const checked_at = new Date().toISOString();
    const findings = new Findings();
    for (const verify of [verifyLeases, verifySteps, verifyAuthority]) await verify(tx, keyring, findings);
    const { sessions, rows, first, count } = findings;
    const problems = first.map(({ problem }) => problem);
    return { ok: count === 0, sessions, rows, problems, findings: first, problem_count: count, checked_at };
  });
}
