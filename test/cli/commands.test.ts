import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { parse } from 'csv-parse/sync';
import { decodeJwt } from 'jose';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { announceDevFabric } from '../../cli/stack/discovery.js';
import { PhoneFabric } from '../../client/index.js';
import { serve } from '../client/serve.js';
import { connected } from '../mcp/support.js';
import { runCli, spawnCli } from '../support/cli.js';
import { type Fabric, startFabric } from '../support/fabric.js';

type Env = Record<string, string | undefined>;

const folder = mkdtempSync(join(tmpdir(), 'cli-'));
let fabric: Fabric;
let admin: PhoneFabric;
let asAdmin: Env;

beforeAll(async () => {
  fabric = await startFabric({ devices: 8 });
  admin = new PhoneFabric({ url: fabric.url, jwt: fabric.adminJwt });
  asAdmin = { PHONE_FABRIC_URL: fabric.url, PHONE_FABRIC_JWT: fabric.adminJwt };
});
afterAll(async () => {
  await fabric?.close();
  rmSync(folder, { recursive: true });
});

const wordsOf = (line: string) => line.split(' ').map((word) => word.replaceAll('␣', ' '));
const run = (line: string, env?: Env) => runCli(wordsOf(line), { env: { ...asAdmin, ...env } });

async function output(line: string, env?: Env) {
  const { code, stdout, stderr } = await run(line, env);
  expect(code, stderr).toBe(0);
  return stdout;
}

const answer = async (line: string, env?: Env) => JSON.parse(await output(`${line} --json`, env));
const asAgent = ({ jwt, token }: { jwt: string; token: string }) => ({
  PHONE_FABRIC_JWT: jwt,
  PHONE_FABRIC_TOKEN: token,
});

async function startedPhone(overrides?: object) {
  const grant = await fabric.grant(overrides);
  return { grant, phone: await new PhoneFabric({ url: fabric.url, ...grant }).start() };
}

test('an admin registers an owner, who mints; the agent delegates; the owner sees the tree and revokes it', async () => {
  await output('principals set alice --permissions phone.use,authz.delegate');
  const alice = { PHONE_FABRIC_JWT: await output('principals jwt alice --ttl 1h') };
  const mint = 'tokens mint --subject bot --apps com.example.notes --budget 50 --ttl 5m --expires 7d';
  const root = await answer(mint, alice);
  expect(root).toMatchObject({ issuer: 'alice', budget: 50, permissions: ['phone.use'] });
  expect(root.caveats).toEqual({ phone_allowed_apps: ['com.example.notes'], phone_ttl_seconds: 300 });
  expect(Math.round((Date.parse(root.expires_at) - Date.parse(root.created_at)) / 1000)).toBe(7 * 86_400);

  const bot = asAgent(root);
  const child = await answer('tokens attenuate --subject helper --budget 5 --no-screenshot', bot);
  expect(child.caveats).toEqual({ ...root.caveats, phone_no_screenshot: true });
  const [tree, renewed] = await Promise.all([output('tokens list', alice), output(`tokens jwt ${root.id}`, alice)]);
  expect(tree).toMatch(new RegExp(`${root.id} +bot .*\n${child.id} +└ helper +alice +active +5/5`));
  expect((await fabric.http('GET', '/me', { jwt: renewed.trim(), token: root.token })).body.token.id).toBe(root.id);
  expect(await output(`tokens revoke ${root.id}`, alice)).toBe('Revoked 2 tokens and ended 0 sessions.\n');

  const suspended = await answer('principals set alice --suspend');
  expect([suspended.suspended, suspended.permissions.sort()]).toEqual([true, ['authz.delegate', 'phone.use']]);
});

test('the MCP config that an owner prints works as it is, and lasts as long as its token', async () => {
  const mint = 'tokens mint --apps * --budget 9 --expires 30d --mcp-config --subject';
  const config = await output(`${mint} claude`, { PHONE_FABRIC_JWT: (await fabric.owner()).jwt });
  expect((await run(`${mint} ext:visitor`)).stderr).toMatch(/outside provider/);
  expect((await admin.listTokens({ subject: 'ext:visitor', status: 'active' })).tokens).toEqual([]);
  const server = JSON.parse(config).mcpServers.phone;
  const { sub, exp = 0 } = decodeJwt(server.env.PHONE_FABRIC_JWT);
  const [token] = (await admin.listTokens({ subject: 'claude' })).tokens;
  expect([sub, exp * 1000 >= Date.parse(token.expires_at)]).toEqual(['claude', true]);
  const { call } = await connected(
    new StdioClientTransport({ ...server, cwd: folder, env: { ...server.env, PATH: '' } }),
  );
  expect((await call('phone_look')).text).toMatch(/\d+ Notes/);
});

test('a person drives a session by hand while its owner follows, and its history exports', async () => {
  const grant = await fabric.grant({ caveats: { phone_allowed_apps: ['com.example.notes'] } });
  const agent = asAgent(grant);
  const screen = await output('sessions start --launch com.example.notes', agent);
  const [id, ref] = [/^id +(\S+)/.exec(screen)?.[1], /^(\d+) New note/m.exec(screen)?.[1]];
  const following = output(`sessions follow ${id} --json`, { PHONE_FABRIC_JWT: grant.owner.jwt });
  await output(`sessions act ${id} tap ${ref} --no-look`, agent);
  expect(await output(`sessions act ${id} type Two␣words --target Title`, agent)).toMatch(/"Two words"/);
  const denied = await run(`sessions act ${id} {"type":"launch","package":"com.example.bank"} --json`, agent);
  expect([denied.code, JSON.parse(denied.stderr).error]).toEqual([1, 'app_not_allowed']);
  await output(`sessions look ${id} --screenshot ${folder}/a.jpg`, agent);
  expect(readFileSync(`${folder}/a.jpg`).toString('hex', 0, 2)).toBe('ffd8');
  expect(await output(`sessions end ${id}`, agent)).toMatch(/ended \(agent\)/);

  const { actions, workflow_id } = await answer(`sessions show ${id}`);
  expect(
    (await following)
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual(actions);

  const handle = fabric.temporal.workflow.getHandle(workflow_id);
  await handle.result();
  const exported = JSON.parse(await output(`sessions history ${id}`, fabric.env));
  expect(exported).toMatchObject({ session_id: id, workflow_id, runs: { length: 1 } });
  expect(exported.runs[0].events[0]).toMatchObject({
    eventId: '1',
    eventType: 'EVENT_TYPE_WORKFLOW_EXECUTION_STARTED',
  });
  expect(historyFromJSON(exported.runs[0]).events).toHaveLength((await handle.describe()).historyLength);
});

test('an operator kills, halts and resumes, whatever token is left in the shell, and the owner hears of it', async () => {
  const { grant, phone } = await startedPhone();
  const events = spawnCli(['events', '--after', '0', '--json'], { ...asAdmin, PHONE_FABRIC_JWT: grant.owner.jwt });
  onTestFinished(() => void events.kill());
  const lines = createInterface(events.stdout)[Symbol.asyncIterator]();
  expect(await output('devices list')).toMatch(new RegExp(`${phone.session.device_id} +mock .* leased .*${phone.id}`));
  const stale = { PHONE_FABRIC_TOKEN: 'att_stale' };
  expect(await output(`sessions kill ${phone.id} --revoke --reason looping`, stale)).toBe(
    'Ended 1 session and revoked 1 token.\n',
  );
  expect(await output(`sessions show ${phone.id}`)).toMatch(/ended by +admin \(admin\)\nreason +looping/);
  await lines.next();
  expect(JSON.parse((await lines.next()).value)).toMatchObject({ session_id: phone.id, end_reason: 'operator' });

  expect((await answer('halt --no-pause')).paused).toBe(false);
  expect((await answer('halt', stale)).paused).toBe(true);
  expect((await answer('resume')).paused).toBe(false);
  expect(await answer('audit authority --limit 1')).toMatchObject({ records: [{ actor: 'admin' }], more: true });
});

test('an admin enrols and removes a phone, and sets and removes a webhook', async () => {
  // No worker serves this host, so nothing tries to reach the phone.
  const device = await answer('devices add shelf-1 --host unserved --dedicated-to carol --labels a,b --labels c');
  expect(device).toMatchObject({ dedicated_to: 'carol', wipe_between_leases: false, labels: ['a', 'b', 'c'] });
  expect(await output(`devices remove ${device.id}`)).toMatch(/not wiped/);

  const [{ id }, { url }] = await Promise.all([fabric.owner(), serve((_, response) => response.end())]);
  expect(await output(`principals webhook ${id} ${url}/hook`)).toMatch(/secret +whsec_/);
  expect((await answer(`principals webhook ${id} --remove`)).webhook_url).toBeNull();
});

test("an agent's text cannot drive a terminal or a spreadsheet, and JSON keeps it exactly", async () => {
  const { phone } = await startedPhone({ subject: '=HYPERLINK("x"),1' });
  const hostile = '\u001b[2J\u009b1m\u202e\nforged';
  await phone.act({ type: 'tap', target: `@${hostile}` }).catch(() => {});
  const { actions } = await admin.trace(phone.id);
  const printed = await Promise.all(
    [`sessions show ${phone.id}`, `audit export --session ${phone.id} --format csv`, 'audit export'].map((line) =>
      output(line),
    ),
  );
  for (const each of printed) expect(each.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  const [shown, csv, jsonLines] = printed;
  expect(shown).toMatch(/forged/);
  expect(shown).not.toMatch(/^forged/m);
  expect(parse(csv, { columns: true })).toMatchObject([{ seq: '1', agent: `'=HYPERLINK("x"),1` }, { seq: '2' }]);
  const rows = jsonLines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(rows.filter((row) => row.session_id === phone.id)).toMatchObject(actions);
  expect(rows).toHaveLength((await admin.listSessions()).sessions.reduce((sum, it) => sum + it.steps, 0));

  const cutShort = spawnCli(['audit', 'export'], asAdmin);
  cutShort.stdout.destroy();
  expect(await Promise.all([text(cutShort.stderr), once(cutShort, 'exit')])).toEqual(['', [0, null]]);
});

test("beside a running dev nothing needs setting, and its admin's JWT goes to no other address and to no agent", async () => {
  const unset = { PHONE_FABRIC_URL: undefined, PHONE_FABRIC_JWT: undefined, PHONE_FABRIC_DATA_DIR: folder };
  expect((await run('whoami', unset)).stderr).toMatch(/No fabric found/);
  vi.stubEnv('PHONE_FABRIC_DATA_DIR', folder);
  onTestFinished(announceDevFabric({ dataDir: folder, env: fabric.env }));
  vi.unstubAllEnvs();

  let requests = 0;
  const elsewhere = await serve((_, response) => response.end(String(++requests)));
  const [me, ...refused] = await Promise.all([
    answer('whoami', unset),
    run('halt', { ...unset, PHONE_FABRIC_URL: elsewhere.url }),
    run('mcp', { ...unset, PHONE_FABRIC_URL: fabric.url, PHONE_FABRIC_TOKEN: 'att_x' }),
  ]);
  expect([me.id, requests]).toEqual(['admin', 0]);
  expect(refused).toMatchObject(Array(2).fill({ code: 1, stderr: expect.stringContaining('JWT is not set') }));
});

test('no formula begins after a semicolon in CSV', async () => {
  const { grant } = await startedPhone({ subject: 'a;=1+1;"@b' });
  const exports = [`--token ${grant.tokenId}`, '--authority'].map((it) => output(`audit export --format csv ${it}`));
  for (const text of await Promise.all(exports)) {
    expect(text).toContain("a;'=1+1");
    expect(text).not.toMatch(/;"*[=@]/);
  }
});

test('extra permissions come on top of phone.use', async () => {
  const { permissions } = await answer('tokens mint --subject a --apps * --budget 5 --permissions phone.install');
  expect(permissions.sort()).toEqual(['phone.install', 'phone.use']);
});

test('mistakes are named', async () => {
  const cases: [string, RegExp][] = [
    ['tokens mint --subject a --apps * --budget 5 --ttl 300', /--ttl.*with its unit/],
    ['tokens mint --subject a --apps not-a-package --budget 5', /invalid_request: --apps: must be/],
    [`tokens mint --subject a --apps * --budget 5 --env --agent-jwt ${fabric.adminJwt}`, /JWT of a, but it is admin's/],
    ['tokens revoke att_abc', /secret. Give its id/],
    ['devices add emulator-5554', /--wipe-between-leases.*--dedicated-to/],
    ['sessions start', /PHONE_FABRIC_TOKEN is not set/],
    ['sessions show nonsense', /forbidden/],
  ];
  await Promise.all(
    cases.map(async ([line, message]) =>
      expect(await run(line), line).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) }),
    ),
  );
});

test('audit verify passes and then fails on a changed row, through the API and without it', async () => {
  const { phone } = await startedPhone();
  const { DATABASE_URL, PHONE_FABRIC_SECRET } = fabric.env;
  const direct = { DATABASE_URL, PHONE_FABRIC_SECRET, PHONE_FABRIC_JWT: 'not-needed' };
  const both = () => Promise.all([run('audit verify'), run('audit verify', direct)]);
  expect(await both()).toMatchObject(Array(2).fill({ code: 0, stdout: expect.stringContaining('intact') }));
  await fabric.db.transaction(async (tx) => {
    await tx.query('SET LOCAL session_replication_role = replica');
    await tx.query('UPDATE audit SET cost = 7 WHERE session_id = $1 AND seq = 1', [phone.id]);
  });
  expect(await both()).toMatchObject(Array(2).fill({ code: 1, stdout: expect.stringContaining(phone.id) }));
});
