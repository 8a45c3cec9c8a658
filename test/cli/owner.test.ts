import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { confirmRule } from '../../cli/commands/confirm-rule.js';
import { ownerCaveats } from '../../cli/remote/owner-caveats.js';
import { excerpt, quoted } from '../../cli/remote/quoting.js';
import { lineOf } from '../../cli/remote/terminal.js';
import { announceDevFabric } from '../../cli/stack/discovery.js';
import { PhoneFabric } from '../../client/index.js';
import { BANK, NOTES, open, tap } from '../support/agent.js';
import { CLI_PATH, cliEnv, runCli, spawnCli } from '../support/cli.js';
import { type Fabric, startFabric } from '../support/fabric.js';

const PASSWORD = 'Kq7!vzR2#x';
const FORGERY = `Hello\u001b[2J\r\nstatus  approved${' '.repeat(70)}status  approved\u202e`;

test('a value reads the same however its file was saved, and is refused when that is unclear', () => {
  const saved = [' pä ss ', ' pä ss \n', ' pä ss \r\n', '\uFEFF pä ss \r\n \r\n'].map((text) => Buffer.from(text));
  for (const bytes of [...saved, Buffer.from('\uFEFF pä ss \r\n', 'utf16le')]) expect(lineOf(bytes)).toBe(' pä ss ');
  expect(() => lineOf(Buffer.from('password\nusername\n'))).toThrow('more than one line');
  expect(() => lineOf(Buffer.from('pä', 'latin1'))).toThrow('not UTF-8');
});

test("an agent's words stay behind their margin, at any width", () => {
  for (const line of quoted(FORGERY, 40)) expect(line).toMatch(/^ {2}│ [ -~]{0,36}$/);
  expect(quoted('語'.repeat(5), 10)).toEqual(['  │ 語語語', '  │ 語語']);
  expect(excerpt(`a"\n${FORGERY}`, 12)).toBe('"a\\" Hello\\\\u00…"');
});

test('rules are read as people type them, and a child adds its own to those of its parent', () => {
  const [labels, except] = [confirmRule('labels'), confirmRule('except')];
  expect(labels(`${BANK}: Send, "Pay: now",`, labels('*'))).toEqual([
    { app: '*' },
    { app: BANK, labels: ['Send', 'Pay: now'] },
  ]);
  for (const text of [`${BANK}:`, `${BANK},${NOTES}`, '']) expect(() => labels(text)).toThrow();
  expect(() => except(BANK)).toThrow('after a colon');
  expect(() => ownerCaveats({ apps: [BANK], confirm: labels('com.example.bnak') })).toThrow('spelling');

  const parent = { phone_allowed_apps: [BANK], phone_ttl_seconds: 60, phone_confirm: labels(`${BANK}:Send`) };
  expect(ownerCaveats({ confirmExcept: except(`${BANK}:Back`) }, parent)).toEqual({
    phone_confirm: [...parent.phone_confirm, { app: BANK, except: ['Back'] }],
  });
  expect(ownerCaveats({ apps: ['*'], confirm: labels(BANK), wait: 0 }).phone_wait_seconds).toBe(0);
});

describe('against a fabric', () => {
  let fabric: Fabric;
  beforeAll(async () => {
    fabric = await startFabric();
  });
  afterAll(() => fabric.close());

  const as = ({ jwt, token }: { jwt: string; token?: string }) => ({
    PHONE_FABRIC_URL: fabric.url,
    PHONE_FABRIC_JWT: jwt,
    PHONE_FABRIC_TOKEN: token,
  });
  async function output(env: object, line: string, input?: string) {
    const { code, stdout, stderr } = await runCli(line.split(' '), { env: { ...env }, input });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const typeIn = (field: string, text: string) => ({ type: 'type', target: { text: field }, text });

  test('an owner stores a password, lends it, hears of the held step, reads it and approves it', async () => {
    const owner = as(await fabric.owner());
    await output(owner, `secrets set pw --apps ${BANK}`, `${PASSWORD}\r\n`);
    const mint = `tokens mint --subject bot --apps ${BANK} --budget 50 --confirm ${BANK}:Sign --secrets pw --json`;
    const token = JSON.parse(await output(owner, mint));
    expect(token.caveats).toMatchObject({ phone_wait_seconds: 3600, phone_secrets: ['pw'] });
    const phone = await open(fabric, token, { launch: BANK });
    await phone.batch([typeIn('Username', 'two-factor')]);
    await output(as(token), `sessions act ${phone.id} type --secret pw --target Password`);
    const question = (await phone.act({ type: 'ask', message: FORGERY, wait_for_owner: 0 })).body.details.request_id;

    const watcher = spawnCli(['requests', 'watch'], owner);
    onTestFinished(() => void watcher.kill());
    const lines = createInterface(watcher.stdout)[Symbol.asyncIterator]();
    expect((await lines.next()).value).toMatch(new RegExp(`^${question} +question +pending +"bot" +"Hello[ -~…]*"$`));
    const call = phone.act({ ...tap('Sign in'), observe: 'text' });
    const told = [(await lines.next()).value, (await lines.next()).value];
    const id = told.find((line) => /approval +pending +"bot" +tap "Sign in"/.test(line)).slice(0, 36);

    expect(await output(owner, `requests show ${id}`)).toMatch(
      /│ "Password": the secret pw\n.*app calls:\n {2}│ Sign in/s,
    );
    await output(owner, `requests approve ${id}`);
    expect((await call).body.observation.tree).toContain('One-time code');
  });

  test.runIf(process.platform === 'linux')(
    "dev's JWT speaks for the owner only after a yes on a terminal",
    async () => {
      const folder = mkdtempSync(join(tmpdir(), 'owner-'));
      vi.stubEnv('PHONE_FABRIC_DATA_DIR', folder);
      onTestFinished(() => {
        vi.unstubAllEnvs();
        rmSync(folder, { recursive: true });
      });
      const { jwt } = await fabric.owner();
      await announceDevFabric({ dataDir: folder, env: { PHONE_FABRIC_URL: fabric.url, PHONE_FABRIC_JWT: jwt } });
      const owner = new PhoneFabric({ url: fabric.url, jwt });

      /** Runs the command on a pseudo-terminal, and gives each answer once its prompt has shown. */
      async function onTerminal(line: string, answers: string[], prefix = '') {
        const command = `${prefix} '${process.execPath}' '${CLI_PATH}' ${line}`;
        const child = spawn('script', ['-qec', command, '/dev/null'], { env: cliEnv() });
        let shown = '';
        child.stdout.on('data', (chunk) => {
          shown += chunk;
          if (/\[y\/N\] |\(not shown\): /.test(String(chunk)) && answers.length > 0)
            child.stdin.write(`${answers.shift()}\r`);
        });
        return { code: (await once(child, 'close'))[0], shown };
      }

      const set = `secrets set pw --apps ${BANK}`;
      expect(await runCli(set.split(' '), { input: 'y\n' })).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('on a terminal'),
      });
      expect((await onTerminal(set, ['n'], 'echo y |')).code).toBe(1);
      expect((await owner.listSecrets()).secrets).toEqual([]);
      const stored = await onTerminal(set, ['y', PASSWORD]);
      expect([stored.code, stored.shown.includes('vzR2')]).toEqual([0, false]);
      expect((await owner.listSecrets()).secrets).toHaveLength(1);

      const { id } = JSON.parse(await output(as({ jwt, token: 'att_left_over' }), 'sessions open --json'));
      const again = await runCli(['sessions', 'open'], { env: as({ jwt }) });
      expect(again.stderr).toContain(`sessions takeover ${id}`);
      const refused = await Promise.all(
        [
          ['look', id],
          ['handback', id],
        ].map((it) => runCli(['sessions', ...it])),
      );
      expect(refused.map(({ stderr }) => /on a terminal/.test(stderr))).toEqual([true, true]);
      expect((await onTerminal(`sessions act ${id} launch ${NOTES}`, ['yes'])).shown).toContain('New note');
      expect(await output(as({ jwt }), `sessions handback ${id}`)).toContain('kept for you');
      expect(await output({}, `sessions trace ${id}`)).toMatch(/ACTOR.*launch +ok +0 +owner/s);
    },
  );
});
