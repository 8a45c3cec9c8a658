import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ensureAdmin } from '../../api/admin-jwt.js';
import { readSettings } from '../../core/settings.js';
import { Database } from '../../store/database.js';
import { migrate } from '../../store/migrate.js';
import { admin, COUNTER, open, phonesAreFree, refusal, tap } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { emptyDatabase, uniqueName } from '../support/servers.js';
import { PGBOUNCER, startPgBouncer } from './pgbouncer.js';

function connect(url: string): Database {
  const db = new Database(url, { connections: 1 });
  onTestFinished(() => db.close());
  return db;
}

describe.skipIf(!PGBOUNCER)('through PgBouncer', () => {
  test('in session mode, and with a private authority, the fabric migrates and works', async () => {
    const bouncer = await startPgBouncer(await emptyDatabase(), 'session', { tls: true });
    onTestFinished(bouncer.close);
    const untrusting = `${bouncer.url}?sslmode=verify-full`;
    await expect(migrate(untrusting)).rejects.toThrow(/self-signed certificate.*sslrootcert=/);
    await expect(connect(untrusting).query('SELECT')).rejects.toThrow(/self-signed certificate.*sslrootcert=/);

    const DATABASE_URL = `${untrusting}&sslrootcert=${bouncer.certificate}`;
    await migrate(DATABASE_URL);
    const fabric = await startFabric({ env: { DATABASE_URL } });
    onTestFinished(fabric.close);
    const session = await open(fabric, await fabric.grant(), { launch: COUNTER });
    await session.act(tap('Increment'));
    expect(await session.text()).toContain('Count: 1');
    expect((await admin(fabric, 'POST', '/phone/global-halt')).body.sessions_ended).toBe(1);
    expect((await admin(fabric, 'GET', '/audit/verify')).body.ok).toBe(true);
    const [setting] = await fabric.db.query('SHOW idle_in_transaction_session_timeout');
    expect(setting).toEqual({ idle_in_transaction_session_timeout: '2s' });
  });
});

describe('a running fabric', () => {
  let fabric: Fabric;
  beforeAll(async () => {
    fabric = await startFabric();
  });
  afterAll(() => fabric.close());

  test.skipIf(!PGBOUNCER)('takes no process that comes through a pooler in transaction mode', async () => {
    const bouncer = await startPgBouncer(fabric.env.DATABASE_URL, 'transaction');
    onTestFinished(bouncer.close);
    for (const start of [fabric.startApi, fabric.startWorker]) {
      await expect(start({ DATABASE_URL: bouncer.url })).rejects.toThrow(/pooler in transaction.*Use session mode/);
    }
  });

  test('is not ready while its database is read-only, and works as soon as that is over', async () => {
    const name = new URL(fabric.env.DATABASE_URL).pathname.slice(1);
    const outside = connect(await emptyDatabase());
    const halt = () => admin(fabric, 'POST', '/phone/global-halt');
    const ready = async () => (await fabric.http('GET', '/readyz')).status;
    const session = await open(fabric, await fabric.grant(), { launch: COUNTER });
    // As in a failover: the old connections break, and those made meanwhile stay read-only for good.
    await outside.query(`ALTER DATABASE ${name} SET default_transaction_read_only = on`);
    await outside.query('SELECT pg_terminate_backend(pid, 3000) FROM pg_stat_activity WHERE datname = $1', [name]);
    const reads = await Promise.all(Array.from({ length: 8 }, () => admin(fabric, 'GET', '/phone/pool')));
    expect(reads.map((answer) => answer.status)).toContain(200);
    expect(refusal(await halt())).toBe('503 unavailable');
    expect(await ready()).toBe(503);

    await outside.query(`ALTER DATABASE ${name} RESET default_transaction_read_only`);
    expect(await ready()).toBe(200);
    expect((await session.act(tap('Increment'))).status).toBe(200);
    expect((await halt()).body.sessions_ended).toBe(1);
    await phonesAreFree(fabric);
  });

  test('drops every connection when one that took writes turns read-only', async () => {
    const db = new Database(fabric.env.DATABASE_URL, { connections: 3 });
    onTestFinished(() => db.close());
    await Promise.all([1, 2, 3].map(() => db.query('SET default_transaction_read_only = on')));
    expect([await db.isReady(), await db.isReady()]).toEqual([false, true]);
  });

  test('takes no process with a wrong secret, and lets the secret be rotated', async () => {
    const [old, next] = [fabric.env.PHONE_FABRIC_SECRET, 'n'.repeat(32)];
    const quoted = { PHONE_FABRIC_SECRET: `"${old}"` };
    const refused = /PHONE_FABRIC_SECRET is not the secret.*quotes/;
    await expect(fabric.startApi(quoted)).rejects.toThrow(refused);
    await expect(fabric.startWorker(quoted)).rejects.toThrow(refused);
    await expect(ensureAdmin(readSettings({ ...fabric.env, ...quoted }))).rejects.toThrow(refused);

    await fabric.startApi({ PHONE_FABRIC_PREVIOUS_SECRETS: next });
    await fabric.startApi({ PHONE_FABRIC_SECRET: next, PHONE_FABRIC_PREVIOUS_SECRETS: old });
    await fabric.startApi({ PHONE_FABRIC_PREVIOUS_SECRETS: next });
    await fabric.startApi({ PHONE_FABRIC_SECRET: next, PHONE_FABRIC_RETIRED_SECRETS: old });
    await expect(fabric.startApi()).rejects.toThrow(refused);
    await fabric.db.query(`UPDATE fabric SET secret_ids = '{}'`);
    await fabric.startApi();
  });
});

describe('a schema that is exposed by default grants', () => {
  /** Everything in the schema that the role can use in any way, so a later migration's objects are among them. */
  const REACHABLE = `
    SELECT relname AS name FROM pg_class WHERE relnamespace = 'public'::regnamespace AND CASE
      WHEN relkind = 'S' THEN has_sequence_privilege($1, oid, 'USAGE, SELECT, UPDATE')
      WHEN relkind IN ('r', 'v', 'm', 'p')
        THEN has_table_privilege($1, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER') END
    UNION ALL
    SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND has_function_privilege($1, oid, 'EXECUTE')`;

  test("gives other roles nothing of the fabric's, and keeps what is not the fabric's", async () => {
    const [url, role] = [await emptyDatabase(), uniqueName('anon')];
    const db = connect(url);
    await db.query(`CREATE ROLE ${role}`);
    for (const kind of ['TABLES', 'SEQUENCES', 'FUNCTIONS']) {
      await db.query(`ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON ${kind} TO ${role}`);
    }
    await db.query('CREATE TABLE recipes (name text)');
    await migrate(url);
    expect(await db.query(REACHABLE, [role])).toEqual([{ name: 'recipes' }]);

    // A restore grants them all again, and is followed by a migration that has nothing to apply.
    await db.query(`GRANT ALL ON ALL TABLES IN SCHEMA public TO ${role}, PUBLIC`);
    await migrate(url);
    expect(await db.query(REACHABLE, [role])).toEqual([{ name: 'recipes' }]);
  });
});
