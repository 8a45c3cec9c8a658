import { once } from 'node:events';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Database } from '../../store/database.js';
import { Keyring } from '../../store/keyring.js';
import { migrate, requireCurrentSchema } from '../../store/migrate.js';
import { readSecret } from '../../store/secrets.js';
import { admin, BANK, COUNTER, keyed, MESSAGES, open, refusal, sessionOf, tap } from '../support/agent.js';
import { spawnCli } from '../support/cli.js';
import { eventually } from '../support/eventually.js';
import { type Fabric, httpAt, startFabric } from '../support/fabric.js';
import { emptyDatabase } from '../support/servers.js';

describe('an API and a worker in processes of their own', () => {
  const PASSWORD = 'correct-horse-battery';
  let fabric: Fabric;
  let api: { http: Fabric['http'] };
  const roles: Record<string, { child: ReturnType<typeof spawnCli>; output: string }> = {};
  const logOf = (role: string) =>
    roles[role].output
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));

  beforeAll(async () => {
    fabric = await startFabric({ worker: false });
    for (const role of ['api', 'worker']) {
      const child = spawnCli([role], { ...fabric.env, PORT: '0', PHONE_LOG_LEVEL: 'trace' });
      roles[role] = { child, output: '' };
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (roles[role].output += chunk));
    }
    await eventually(() => expect(roles.worker.output).toContain('worker ready'), 60_000);
    api = { http: httpAt(await eventually(() => logOf('api').find((line) => line.msg === 'api ready').url)) };
  });
  afterAll(async () => {
    const exits = Object.values(roles).map(({ child }) => child.kill('SIGTERM') && once(child, 'exit'));
    const codes = (await Promise.all(exits)).map((exit) => exit[0]);
    await fabric.close();
    expect(codes).toEqual([0, 0]);
  });

  it('carry the requestId from the answer into both logs and the audit row', async () => {
    const phone = await open(api, await fabric.grant());
    const requestId = (await phone.act({ type: 'home' })).headers.get('x-request-id');
    await expect
      .poll(() => logOf('api'))
      .toContainEqual(expect.objectContaining({ requestId, route: 'act', status: 200 }));
    await expect
      .poll(() => logOf('worker'))
      .toContainEqual(expect.objectContaining({ requestId, sessionId: phone.id, seq: 2 }));
    expect((await phone.trace())[1].request_id).toBe(requestId);
  });

  it('report health, readiness and, to an admin, metrics', async () => {
    expect([(await api.http('GET', '/healthz')).status, (await api.http('GET', '/readyz')).status]).toEqual([200, 200]);
    expect(refusal(await api.http('GET', '/metrics', await fabric.owner()))).toBe('403 permission_denied');
    const { body } = await api.http('GET', '/metrics', { jwt: fabric.adminJwt });
    expect(body).toMatch(/^phone_fabric_devices\{status="leased"\} 1$/m);
    expect(body).toMatch(/^phone_fabric_requests_total\{route="act",status="200",error=""\} 1$/m);
    const lost = await fabric.startApi({ TEMPORAL_NAMESPACE: 'missing' });
    expect((await lost.http('GET', '/readyz')).body).toMatchObject({
      error: 'unavailable',
      details: { database: true, temporal: false },
    });
  });

  it('keep passwords, tokens, JWTs and screens out of histories, logs, metrics and the database', async () => {
    const agent = await fabric.grant();
    const phone = await open(api, agent, { launch: MESSAGES, observe: 'text' });
    expect(phone.started.observation.tree).toContain('493817');
    const typing = { type: 'type', target: { text: 'Password' }, text: PASSWORD };
    const typed = await phone.batch([{ type: 'launch', package: BANK }, typing], { observe: 'json' }, keyed('k'));
    expect([typed.status, JSON.stringify(typed.body).includes(PASSWORD)]).toEqual([200, false]);
    await phone.act({ ...typing, target: { text: 'Username' }, observe: 'text' });
    await phone.act({ type: 'tap', target: { resourceId: 'username' } });
    await phone.act({ ...typing, target: { text: 'Nowhere' } });
    await phone.act({ ...typing, unknown: true });
    await phone.act({ type: 'open_url', url: `https://example.com/?password=${PASSWORD}` });

    const history = historyToJSON(await fabric.temporal.workflow.getHandle(phone.started.workflow_id).fetchHistory());
    const payloads = [...history.matchAll(/"data": "([^"]*)"/g)].map(([, data]) =>
      Buffer.from(data, 'base64').toString(),
    );
    const places: Record<string, string> = {
      history: history + payloads.join(),
      logs: roles.api.output + roles.worker.output,
      metrics: (await api.http('GET', '/metrics', { jwt: fabric.adminJwt })).body,
    };
    for (const { tablename } of await fabric.db.query<any>(
      `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`,
    )) {
      places[tablename] = JSON.stringify(await fabric.db.query(`SELECT t::text FROM ${tablename} t`));
    }
    const holding = (secret: string) =>
      Object.keys(places).filter((place) =>
        [secret, Buffer.from(secret).toString('hex')].some((form) => places[place].includes(form)),
      );
    expect(holding(phone.id)).toEqual(expect.arrayContaining(['history', 'logs', 'audit']));
    expect(holding(PASSWORD)).toEqual(['mock_phones']);
    expect(holding('Your code is').filter((place) => place !== 'mock_phones')).toEqual([]);
    for (const secret of [agent.token, agent.jwt, fabric.adminJwt, fabric.env.PHONE_FABRIC_SECRET])
      expect(holding(secret)).toEqual([]);
  });
});

describe('upgrades', () => {
  it('migrate once when several processes try at once, and refuse a newer database', async () => {
    const url = await emptyDatabase();
    const results = await Promise.all([1, 2, 3, 4].map(() => migrate(url)));
    expect(results.filter(({ from, to }) => from < to)).toHaveLength(1);
    const db = new Database(url);
    await requireCurrentSchema(db);
    await db.query('INSERT INTO schema_version (version) VALUES (999)');
    await expect(requireCurrentSchema(db)).rejects.toThrow('newer than this program');
    await expect(migrate(url)).rejects.toThrow('newer than this program');
    await db.close();
  });

  it('rotate the secret under a live session, and still verify the old rows', async () => {
    const fabric = await startFabric({ devices: 1 });
    try {
      const agent = await fabric.grant();
      const before = await open(fabric, agent, { launch: COUNTER, observe: 'text' });
      const increment = { type: 'tap', target: /(\d+) .*Increment/.exec(before.started.observation.tree)?.[1] };
      const answer = await before.act(increment, keyed('first'));
      await fabric.http('PUT', '/secrets/pin', { jwt: agent.owner.jwt, body: { value: '4417', apps: [COUNTER] } });
      await fabric.worker?.close();

      const [old, PHONE_FABRIC_SECRET] = [fabric.env.PHONE_FABRIC_SECRET, 'n'.repeat(40)];
      const rotated = { PHONE_FABRIC_SECRET, PHONE_FABRIC_PREVIOUS_SECRETS: old };
      await fabric.startWorker(rotated);
      const api = await fabric.startApi(rotated);
      const after = sessionOf(api, agent, before.started);
      expect((await after.act(increment, keyed('first'))).body).toEqual(answer.body);
      const again = () => after.act({ ...increment, observe: 'text' }, keyed('second'));
      await expect.poll(async () => (await again()).body.observation?.tree).toContain('Count: 2');
      const keyring = new Keyring({
        PHONE_FABRIC_SECRET,
        PHONE_FABRIC_PREVIOUS_SECRETS: [],
        PHONE_FABRIC_RETIRED_SECRETS: [],
      });
      await expect
        .poll(() => readSecret({ db: fabric.db, keyring }, agent.owner.id, 'pin'))
        .toMatchObject({ value: '4417' });

      const retired = await fabric.startApi({ PHONE_FABRIC_SECRET, PHONE_FABRIC_RETIRED_SECRETS: old });
      expect(refusal(await sessionOf(retired, agent, before.started).act(tap('Increment')))).toBe('401 unauthorized');
      const { jwt } = (await admin({ ...fabric, ...api }, 'POST', '/principals/admin/jwt')).body;
      expect((await retired.http('GET', '/admin/audit/verify', { jwt })).body).toMatchObject({ ok: true, sessions: 1 });
    } finally {
      await fabric.close();
    }
  });
});
