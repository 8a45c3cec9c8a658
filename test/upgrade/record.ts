import assert from 'node:assert/strict';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { execa } from 'execa';

/**
 * Records a data folder as a release writes it, for upgrade.test.ts. It needs `pg_dump` and `sqlite3`.
 *
 *     npx tsx test/upgrade/record.ts <a built checkout of the release>
 */

const NOTES = 'com.example.notes';
const COUNTER = 'com.example.counter';
const CENTURY_SECONDS = 100 * 365 * 86_400;

const release = resolve(process.argv[2]);
const { version } = JSON.parse(readFileSync(join(release, 'package.json'), 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'phone-fabric-record-'));
const dataDir = join(scratch, 'data');

const dev = execa('node', [join(release, 'dist/cli/main.js'), 'dev', '--json', '--port=0', `--data-dir=${dataDir}`], {
  env: { PHONE_FABRIC_DATA_DIR: join(scratch, 'default') },
  stderr: 'inherit',
});
const ready = JSON.parse((await once(createInterface(dev.stdout), 'line'))[0]);

async function call({ jwt, token }: any, method: string, path: string, body?: object, headers = {}): Promise<any> {
  const response = await fetch(`${ready.url}/api/v1${path}`, {
    method,
    headers: {
      authorization: `Bearer ${jwt}`,
      'content-type': 'application/json',
      ...(token && { 'x-capability-token': token }),
      ...headers,
    },
    body: JSON.stringify(body),
  });
  const answer: any = await response.json();
  assert.ok(response.ok || answer.error === 'app_not_allowed', `${path}: ${JSON.stringify(answer)}`);
  return answer;
}

/** The release's own signer, asked for a longer life than its API gives, so that the test never outlives a JWT. */
async function lastingJwt(subject: string): Promise<string> {
  const load = (path: string) => import(pathToFileURL(join(release, 'dist', path)).href);
  const [{ issueJwt }, { Keyring }, { readSettings }] = await Promise.all(
    ['api/identity.js', 'store/keyring.js', 'core/settings.js'].map(load),
  );
  return issueJwt(new Keyring(readSettings(ready.env)), subject, CENTURY_SECONDS);
}

const tap = (text: string) => ({ type: 'tap', target: { text } });

/** Leaves a kept phone with a note on it, a killed session, a revoked token and a live session. */
async function useTheFabric() {
  const admin = { jwt: await lastingJwt('admin') };
  const owner = { jwt: await lastingJwt('alice') };
  await call(admin, 'PUT', '/admin/principals/alice', {
    permissions: ['phone.use', 'phone.persist', 'authz.delegate'],
  });
  async function grant(subject: string, permissions: string[], app: string) {
    const request = { subject, permissions, caveats: { phone_allowed_apps: [app] }, budget: 100 };
    const { id, token } = await call(owner, 'POST', '/tokens', request);
    return { id, token, jwt: await lastingJwt(subject) };
  }
  async function open(holder: object, body: object) {
    const { id } = await call(holder, 'POST', '/phone/sessions', body);
    const path = `/phone/sessions/${id}`;
    return {
      id,
      path,
      act: (action: object, headers?: object) => call(holder, 'POST', `${path}/act`, action, headers),
    };
  }

  const keeper = await grant('keeper', ['phone.use', 'phone.persist'], NOTES);
  const kept = await open(keeper, { launch: NOTES, state: 'persistent' });
  await kept.act(tap('New note'));
  await kept.act({ type: 'type', target: { text: 'Title' }, text: 'Water the ferns' });
  await kept.act(tap('Save'));
  await call(keeper, 'POST', `${kept.path}/end`, {});

  const revoked = await grant('dropped', ['phone.use'], NOTES);
  const killed = await open(revoked, { launch: NOTES });
  await killed.act({ type: 'launch', package: COUNTER });
  await call(admin, 'POST', `/admin${killed.path}/kill`, { revoke: true });

  const agent = await grant('counter', ['phone.use'], COUNTER);
  const live = await open(agent, { launch: COUNTER });
  const keyedAnswer = await live.act(tap('Increment'), { 'idempotency-key': 'before-the-upgrade' });
  await live.act({ type: 'launch', package: NOTES });
  await live.act({ type: 'wait', text: 'Count: 1', timeout: 30_000 });
  const { tree } = await call(agent, 'GET', `${live.path}/observe?format=text`);

  const read = async ({ path }: { path: string }) => ({
    session: await call(owner, 'GET', path),
    trace: (await call(owner, 'GET', `${path}/actions`)).actions,
  });
  return {
    recordedAt: new Date(),
    credentials: { admin, owner, keeper, revoked, agent },
    kept: await read(kept),
    killed: await read(killed),
    live: { ...(await read(live)), tree, keyedAnswer },
  };
}

try {
  const facts = await useTheFabric();
  // The dump is plain statements, which the test can load without psql, on any version of PostgreSQL.
  const dump = await execa('pg_dump', ['--inserts', '--no-owner', ready.database_url]);
  const database = dump.stdout.replace(/^\\(un)?restrict .*$/gm, '');
  dev.kill('SIGTERM');
  await dev;
  const compacted = join(scratch, 'temporal.db');
  await execa('sqlite3', [join(dataDir, 'temporal/temporal.db'), `VACUUM INTO '${compacted}'`]);

  const fixture = join(import.meta.dirname, version);
  mkdirSync(fixture, { recursive: true });
  for (const [name, bytes] of Object.entries({
    'database.sql': Buffer.from(database),
    'temporal.db': readFileSync(compacted),
  })) {
    for (const path of [release, scratch, `${homedir()}/`]) assert.ok(!bytes.includes(path), `${name} holds ${path}`);
    writeFileSync(join(fixture, `${name}.gz`), gzipSync(bytes, { level: 9 }));
  }
  for (const name of ['fabric-credentials.json', 'fabric-servers.json']) {
    copyFileSync(join(dataDir, name), join(fixture, name));
  }
  writeFileSync(join(fixture, 'facts.json'), `${JSON.stringify(facts, null, 2)}\n`);
} finally {
  dev.kill('SIGTERM');
  await dev.catch(() => {});
  rmSync(scratch, { recursive: true });
}
