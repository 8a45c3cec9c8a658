import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { startDevFabric } from '../../cli/stack/dev-fabric.js';
import { freePort } from '../../cli/stack/ports.js';
import { postgresUrl, startPostgres } from '../../cli/stack/postgres.js';
import { Teardown } from '../../core/teardown.js';
import { keyed, NOTES, open, refusal, sessionOf, start, tap } from '../support/agent.js';
import { eventually } from '../support/eventually.js';
import { httpAt } from '../support/fabric.js';

/** Each folder beside this file is a release's data folder, from record.ts. Never edit one, or record it again. */
const RELEASES = readdirSync(import.meta.dirname).filter((name) => /^\d+\.\d+\.\d+$/.test(name));

/** These columns move forward by the recording's age, so that nothing has lapsed however old it is. */
const DEADLINES = [
  'sessions.expires_at',
  'tokens.expires_at',
  'commands.purge_at',
  'looks.purge_at',
  'workers.seen_at',
];

/** A cluster is large and tied to one version of PostgreSQL, so it is made anew and loaded from the dump. */
async function restoreDataFolder(fixture: string, dataDir: string, recordedAt: string): Promise<void> {
  const unpack = (name: string) => gunzipSync(readFileSync(join(fixture, `${name}.gz`)));
  mkdirSync(join(dataDir, 'temporal'), { recursive: true });
  writeFileSync(join(dataDir, 'temporal/temporal.db'), unpack('temporal.db'));
  for (const name of ['fabric-credentials.json', 'fabric-servers.json'])
    cpSync(join(fixture, name), join(dataDir, name));

  const { password } = JSON.parse(readFileSync(join(dataDir, 'fabric-servers.json'), 'utf8'));
  const port = await freePort();
  const server = await startPostgres({ dataDir, port, password }, {});
  const client = new pg.Client(postgresUrl(port, password));
  try {
    await client.connect();
    await client.query(unpack('database.sql').toString());
    for (const [table, column] of DEADLINES.map((it) => it.split('.'))) {
      await client.query(`UPDATE public.${table} SET ${column} = ${column} + (now() - $1::timestamptz)`, [recordedAt]);
    }
  } finally {
    await client.end();
    await server.stop();
  }
}

describe.each(RELEASES)('a data folder of %s', (release) => {
  const fixture = join(import.meta.dirname, release);
  const { recordedAt, credentials, kept, killed, live } = JSON.parse(readFileSync(join(fixture, 'facts.json'), 'utf8'));
  const { admin, owner, keeper, revoked, agent } = credentials;
  const teardown = new Teardown();
  let http: ReturnType<typeof httpAt>;
  let temporal: Client;

  beforeAll(async () => {
    const scratch = mkdtempSync(join(tmpdir(), 'phone-fabric-upgrade-'));
    teardown.add(() => rmSync(scratch, { recursive: true }));
    // No other test's commands may find this fabric.
    vi.stubEnv('PHONE_FABRIC_DATA_DIR', scratch);
    await restoreDataFolder(fixture, scratch, recordedAt);
    const fabric = await startDevFabric({ port: 0 });
    teardown.add(fabric.close);
    http = httpAt(fabric.url);
    const connection = await Connection.connect({ address: fabric.temporalAddress });
    teardown.add(() => connection.close());
    temporal = new Client({ connection });
  });
  afterAll(() => teardown.run());

  const verify = async () => (await http('GET', '/admin/audit/verify', admin)).body;

  test('keeps its sessions and their trails, which verify', async () => {
    for (const { session, trace } of [kept, killed, live]) {
      const { expires_at, workflow_url, ...unchanged } = session;
      expect((await http('GET', `/phone/sessions/${session.id}`, owner)).body).toMatchObject(unchanged);
      expect((await http('GET', `/phone/sessions/${session.id}/actions`, owner)).body.actions).toMatchObject(trace);
    }
    expect(await verify()).toMatchObject({ ok: true, sessions: 3 });
  });

  test('keeps a revoked token revoked', async () => {
    expect(refusal(await start({ http }, revoked))).toMatch(/token_revoked/);
  });

  test('goes on with the live session: its workflow, refs, keys, budget and allowlist', async () => {
    const session = sessionOf({ http }, agent, live.session);
    const { steps, budget_remaining, workflow_id } = live.session;
    const ref = Number(/^(\d+) Increment/m.exec(live.tree)?.[1]);

    // The release's refs do not say what text stood around them, so they are refused and nothing is tapped.
    expect(refusal(await session.act({ type: 'tap', target: ref }))).toBe('404 ElementNotFound');
    const tapped = await session.act(tap('Increment'));
    expect(tapped.body).toMatchObject({ ok: true, seq: steps + 2, budget_remaining: budget_remaining - 2 });
    expect((await session.act(tap('Increment'), keyed('before-the-upgrade'))).body).toMatchObject(live.keyedAnswer);
    expect((await session.act({ type: 'wait', text: 'Count: 2', timeout: 30_000 })).body).toMatchObject({ ok: true });
    expect(await session.text()).toContain('Count: 2');
    expect(refusal(await session.act({ type: 'launch', package: NOTES }))).toBe('403 app_not_allowed');

    await session.end();
    const workflow = temporal.workflow.getHandle(workflow_id);
    expect(await workflow.result()).toMatchObject({ status: 'ended', endReason: 'agent' });
    // The run that the release began did all this. One that no longer replayed would have been reset or replaced.
    const { events } = await workflow.fetchHistory();
    expect(events?.filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
    expect((await workflow.describe()).startTime.getTime()).toBeLessThan(Date.parse(recordedAt));
  });

  test('gives the kept phone back to its owner as it was', async () => {
    const session = await open({ http }, keeper, { launch: NOTES, state: 'persistent' });
    expect((await session.read()).device_id).toBe(kept.session.device_id);
    expect(await session.text()).toContain('Water the ferns');
  });

  test('still obeys its control workflow, and verifies with the new rows', async () => {
    const { id } = await open({ http }, agent);
    await temporal.workflow.getHandle('phone-fabric-control').signal('halt');
    await eventually(async () => {
      expect((await http('GET', `/phone/sessions/${id}`, owner)).body.end_reason).toBe('global_halt');
    });
    expect(await verify()).toMatchObject({ ok: true, problems: [] });
  });
});
