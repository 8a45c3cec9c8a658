import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { readSettings } from '../../core/settings.js';
import { auditEndedSessions } from '../../store/audit-ends.js';
import { Keyring } from '../../store/keyring.js';
import { verifyAudit } from '../../store/verify.js';
import { admin, BANK, delegate, NOTES, open, tap } from '../support/agent.js';
import { runCli } from '../support/cli.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, startFabric } from '../support/fabric.js';

let fabric: Fabric;
let agent: any;
const ids: string[] = [];

beforeAll(async () => {
  fabric = await startFabric();
  agent = await fabric.grant({ caveats: { phone_allowed_apps: [NOTES] } });
  const child = await delegate(fabric, agent, { subject: 'child' });
  for (const holder of [agent, child, agent]) {
    const phone = await open(fabric, holder, { launch: NOTES });
    await phone.act({ type: 'launch', package: BANK });
    await phone.act({ ...tap('New note'), observe: 'text' });
    ids.push(phone.id);
  }
  await admin(fabric, 'POST', `/phone/sessions/${ids[0]}/kill`);
  await fabric.http('POST', `/tokens/${child.tokenId}/revoke`, agent);
  await admin(fabric, 'PUT', `/principals/${agent.owner.id}`, { permissions: ['phone.use'] });
  await admin(fabric, 'POST', '/phone/global-halt');
  await eventually(async () => expect(await fabric.db.query('SELECT FROM sessions WHERE NOT end_audited')).toEqual([]));
  await fabric.worker?.close();
});
afterAll(() => fabric.close());

it.each(['audit', 'authority'])('the database refuses to change the table %s', async (table) => {
  for (const sql of [`UPDATE ${table} SET target = 'x'`, `DELETE FROM ${table}`, `TRUNCATE ${table}`]) {
    await expect(fabric.db.query(sql)).rejects.toThrow('append-only');
  }
});

it('records who granted and took away authority, and shows an owner only their own', async () => {
  const deeds = async (caller) =>
    (await fabric.http('GET', '/authority', caller)).body.records.map((it) => `${it.actor} ${it.action}`).reverse();
  const { owner, subject } = agent;
  const own = [
    'admin grant',
    'admin issue_jwt',
    `${owner.id} mint`,
    `${subject} attenuate`,
    'admin kill',
    `${subject} revoke`,
    'admin clamp',
    'admin halt',
  ];
  expect(await deeds(owner)).toEqual(own);
  expect(await deeds({ jwt: fabric.adminJwt })).toEqual(expect.arrayContaining([...own, 'admin halt']));
});

it('pages through a trace', async () => {
  const page = async (query: string) =>
    (await admin(fabric, 'GET', `/phone/sessions/${ids[0]}/actions?limit=3${query}`)).body;
  const first = await page('');
  const second = await page(`&cursor=${first.next_cursor}`);
  expect([first, second].map((it) => it.actions.map((row) => row.seq))).toEqual([
    [1, 2, 3],
    [4, 5],
  ]);
  expect(second.next_cursor).toBeNull();
});

describe('verification', () => {
  /** Verifies inside a transaction that has tampered as a superuser could, and is then rolled back. */
  async function problemsAfter(tampering: string): Promise<string[]> {
    const undo = new Error();
    let problems: string[] = [];
    await fabric.db
      .transaction(async (tx) => {
        await tx.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ');
        await tx.query('SET LOCAL session_replication_role = replica');
        for (const sql of tampering.split(';')) await tx.query(sql.replace(/\$(\d)/g, (_, n) => `'${ids[n]}'`));
        ({ problems } = await verifyAudit(
          { transaction: (work) => work(tx) } as any,
          new Keyring(readSettings(fabric.env)),
        ));
        throw undo;
      })
      .catch((error) => expect(error).toBe(undo));
    return problems;
  }

  it('passes an untouched trail', async () => {
    expect(await problemsAfter('SELECT')).toEqual([]);
    expect((await admin(fabric, 'GET', '/audit/verify')).body).toMatchObject({ ok: true, sessions: 3 });
  });

  const ROW = 'WHERE session_id = $1 AND seq = 3';
  it.each([
    ...[
      "type = 'home'",
      "target = 'x'",
      'cost = 1',
      "outcome = 'ok'",
      'detail = NULL',
      "at = at + '1 millisecond'",
    ].map((change) => [`UPDATE audit SET ${change} ${ROW}`, 'seq 3: changed']),
    [`UPDATE audit SET mac = '\\x00' ${ROW}`, 'seq 3: forged'],
    [`DELETE FROM audit ${ROW}`, 'seq 4: changed or inserted, or the one before it was removed'],
    [
      `INSERT INTO audit SELECT session_id, 6, settles, type, target, cost, outcome, detail, request_id, at, mac FROM audit ${ROW}`,
      'seq 6',
    ],
    ['DELETE FROM audit WHERE session_id = $1 AND seq = 5', 'the one before it was removed'],
    [
      "DELETE FROM audit WHERE session_id = $1 AND (seq > 3 OR type = 'end'); UPDATE sessions SET seq = 3, audit_head = (SELECT mac FROM audit WHERE session_id = $1 AND seq = 3) WHERE id = $1",
      'removed from the end',
    ],
    ['DELETE FROM audit WHERE session_id = $1', 'its first row was removed'],
    ['DELETE FROM audit WHERE session_id = $1; DELETE FROM sessions WHERE id = $1', 'the one before it was removed'],
    ['DELETE FROM audit WHERE session_id = $2; DELETE FROM sessions WHERE id = $2', 'the list of sessions'],
    ["UPDATE sessions SET agent = 'other' WHERE id = $1", 'differs from its trail'],
    ['UPDATE sessions SET seq = 4 WHERE id = $1', 'seq is 4, but its trail says 5'],
    ['UPDATE sessions SET denials = 0 WHERE id = $1', 'denials is 0, but its trail says 1'],
    ["UPDATE sessions SET end_reason = 'agent' WHERE id = $1", 'end_reason is agent, but its trail says token_revoked'],
    ['UPDATE sessions SET end_reason = NULL, end_audited = false WHERE id = $0', 'end_reason is null'],
    ["UPDATE sessions SET ended_by = 'other' WHERE id = $0", 'ended_by'],
    ["UPDATE sessions SET ended_at = ended_at - interval '1 second' WHERE id = $0", 'ended_at'],
    ["UPDATE audit SET target = 'agent' WHERE session_id = $1 AND type = 'end'", 'the record of its end: changed'],
    [
      "DELETE FROM audit WHERE session_id = $1 AND type = 'end'; UPDATE sessions SET end_audited = false WHERE id = $1",
      'removed from the end',
    ],
    ["UPDATE authority SET actor = 'other' WHERE action = 'kill'", 'authority record'],
    ["DELETE FROM authority WHERE action = 'halt'", 'the record of authority'],
  ])('finds %s', async (tampering, problem) => {
    expect(await problemsAfter(tampering)).toContainEqual(expect.stringContaining(problem));
  });

  it('does not sign a changed end when asked to record it again', async () => {
    await fabric.db.query(`UPDATE sessions SET end_reason = 'ttl', end_audited = false WHERE id = $1`, [ids[2]]);
    await auditEndedSessions({ db: fabric.db, keyring: new Keyring(readSettings(fabric.env)) });
    expect(await problemsAfter('SELECT')).toEqual([expect.stringContaining('end_reason is ttl')]);
    await fabric.db.query(`UPDATE sessions SET end_reason = 'global_halt' WHERE id = $1`, [ids[2]]);
  });

  it('fails the command, and needs the key', async () => {
    expect((await runCli(['audit', 'verify'], { env: fabric.env })).code).toBe(0);
    const { code, stdout } = await runCli(['audit', 'verify'], {
      env: { ...fabric.env, PHONE_FABRIC_SECRET: 'x'.repeat(32) },
    });
    expect([code, stdout]).toEqual([1, expect.stringContaining('secret that is not configured')]);
  });
});
