import type { Verification } from '../core/api/resources.js';
import { type AuditEntry, auditFields, type Lessee, leaseEntry } from './audit.js';
import { type AuthorityRow, authorityFields } from './authority.js';
import { type ChainName, headAfter, rowMatches } from './chain.js';
import type { Database, Transaction } from './database.js';
import type { Keyring } from './keyring.js';

const MAX_PROBLEMS = 100;
const ROWS_A_FETCH = 2000;

class Findings {
  readonly problems: string[] = [];
  rows = 0;
  sessions = 0;

  report(problem: string): void {
    if (this.problems.length < MAX_PROBLEMS) this.problems.push(problem);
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

  visit(where: string, fields: unknown[], mac: Buffer): void {
    this.findings.rows++;
    const next = headAfter(this.keyring, this.chain, mac);
    if (!next) this.findings.report(`${where}: forged, or signed with a secret that is not configured`);
    else if (!rowMatches(this.keyring, this.head, fields, mac)) {
      this.findings.report(`${where}: changed or inserted, or the one before it was removed`);
    }
    this.head = next ?? mac;
  }

  endsAt(where: string, head: Buffer | undefined): void {
    if (!head?.equals(this.head)) this.findings.report(`${where}: rows were removed from the end, or added to it`);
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
        findings.report(`session ${row.id}: its first row was removed`);
        continue;
      }
      const fields = auditFields(row.id, { ...row.entry, at: new Date(row.entry.at) });
      walk.visit(`session ${row.id}, seq 0`, fields, row.mac);
      if (JSON.stringify(fields) !== JSON.stringify(auditFields(row.id, leaseEntry(row)))) {
        findings.report(`session ${row.id}: its token, owner, agent or phone differs from its trail`);
      }
    }
  }
  walk.endsAt('the list of sessions', await storedHead(tx, 'sessions'));
}

async function verifySteps(tx: Transaction, keyring: Keyring, findings: Findings): Promise<void> {
  type Row = AuditEntry & { session_id: string; mac: Buffer; audit_head: Buffer | null };
  const sql = `
    SELECT a.*, s.audit_head FROM audit a LEFT JOIN sessions s ON s.id = a.session_id
    ORDER BY a.session_id, a.seq, a.settles`;
  let trail: { first: Row; walk: Walk } | undefined;
  const close = () => trail?.walk.endsAt(`session ${trail.first.session_id}`, trail.first.audit_head ?? undefined);
  for await (const rows of stream<Row>(tx, sql)) {
    for (const row of rows) {
      if (row.session_id !== trail?.first.session_id) {
        close();
        const isLease = row.seq === 0 && !row.settles;
        const head = isLease ? headAfter(keyring, 'steps', row.mac) : undefined;
        trail = { first: row, walk: new Walk(keyring, findings, 'steps', head) };
        if (isLease) continue;
      }
      trail.walk.visit(`session ${row.session_id}, seq ${row.seq}`, auditFields(row.session_id, row), row.mac);
    }
  }
  close();
}

async function verifyAuthority(tx: Transaction, keyring: Keyring, findings: Findings): Promise<void> {
  const walk = new Walk(keyring, findings, 'authority');
  for await (const rows of stream<AuthorityRow & { mac: Buffer }>(tx, 'SELECT * FROM authority ORDER BY id')) {
    for (const row of rows) walk.visit(`authority record ${row.id}`, authorityFields(row), row.mac);
  }
  walk.endsAt('the record of authority', await storedHead(tx, 'authority'));
}

/** Checks every chain against one snapshot, in constant memory. */
export function verifyAudit(db: Database, keyring: Keyring): Promise<Verification> {
  return db.transaction(async (tx) => {
    tx.send('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY');
    tx.send('SET LOCAL idle_in_transaction_session_timeout = 60000');
    const findings = new Findings();
    for (const verify of [verifyLeases, verifySteps, verifyAuthority]) await verify(tx, keyring, findings);
    const { sessions, rows, problems } = findings;
    return { ok: problems.length === 0, sessions, rows, problems };
  });
}
