import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { notes } from '../../activities/devices/mock/apps/notes.js';
import { connected, overHttp } from '../mcp/support.js';
import { BANK, COUNTER, NOTES, open, phonesAreFree, refusal, SETTINGS, tap } from '../support/agent.js';
import { buildApk, buildZip } from '../support/apk.js';
import { runCli } from '../support/cli.js';
import type { Fabric } from '../support/fabric.js';

export const SAMPLE = 'org.sample.shop';
export const TESTER = ['phone.use', 'phone.install', 'phone.grant', 'phone.device', 'phone.intent'];
const RUNS = Number(process.env.PHONE_TEST_FLOW_RUNS ?? 1);

/** A folder for a test file's flows and reports. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'flows-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const path = (name: string) => join(folder, name);
  const write = (name: string, content: string | Buffer) => {
    writeFileSync(path(name), content);
    return path(name);
  };
  return { path, write, read: (name: string) => readFileSync(path(name), 'utf8') };
}

export const envOf = (fabric: Fabric, { jwt, token }: { jwt: string; token?: string }) => ({
  env: { PHONE_FABRIC_URL: fabric.url, PHONE_FABRIC_JWT: jwt, PHONE_FABRIC_TOKEN: token },
});

export const bundleOf = (parts: Record<string, Buffer>) =>
  buildZip(Object.entries(parts).map(([name, data]) => ({ name, data, deflate: true })));

export async function lease(fabric: Fabric, launch?: string, grant: object = {}) {
  await phonesAreFree(fabric);
  const caveats = { phone_allowed_apps: [COUNTER, NOTES, SAMPLE] };
  const holder = await fabric.grant({ permissions: TESTER, caveats, ...grant });
  const session = await open(fabric, holder, { launch });
  onTestFinished(async () => void (await session.end()));
  return { ...session, holder };
}

/** What a tester does, which must go the same on a mock phone and on an Android one. */
export function testerCases(fabricOf: () => Fabric) {
  const files = scratchFolder();

  it(
    'turns an MCP session in three apps into a flow that passes, until an app changes',
    async () => {
      const fabric = fabricOf();
      await phonesAreFree(fabric);
      const caveats = { phone_allowed_apps: [SAMPLE, NOTES, SETTINGS], phone_record: 'text' };
      const holder = await fabric.grant({ permissions: TESTER, caveats });
      const apk = buildApk(SAMPLE);
      const upload = (await fabric.http('POST', '/phone/uploads', { ...holder, body: apk })).body.id;
      const { call, act } = await connected(overHttp(fabric.url, holder));
      let screen = '';
      const must = async (action: object) => {
        const answer = await act(action);
        expect(answer.error).toBeUndefined();
        screen = answer.text;
      };
      const ref = (label: string) => Number(screen.match(new RegExp(`^ *(\\d+) \\(?${label}\\b`, 'm'))?.[1]);

      await must({ type: 'install', upload });
      await must({ type: 'launch', package: SAMPLE });
      await must({ type: 'tap', target: ref('Allow') });
      await must({ type: 'type', target: ref('Username'), text: 'ada' });
      await must({ type: 'type', target: ref('Password'), text: 'hunter2', submit: true });
      await must({ type: 'assert', target: 'welcome', equals: 'Welcome' });
      expect((await act({ type: 'launch', package: BANK })).error.error).toBe('app_not_allowed');
      await must({ type: 'launch', package: NOTES });
      expect((await act(tap('No such button'))).error.error).toBe('SelectorNotFound');
      await must(tap('New note'));
      await must({ type: 'type', target: ref('Title'), text: `Tea (2) \${COST}` });
      await must({ type: 'hide_keyboard' });
      await must({ type: 'tap', target: ref('Save') });
      await must({ type: 'wait', text: 'Tea (2)' });
      await must({ type: 'launch', package: SETTINGS });
      await must({ type: 'set', target: 'Dark theme', value: true });
      await must({ type: 'assert', target: 'Dark theme', checked: true });
      await must({ type: 'scroll', direction: 'down', until: { text: 'About phone' } });
      await must({ type: 'tap', target: ref('About phone') });
      await must({ type: 'wait', text: 'Nothing to change here' });
      await call('phone_end');

      const owner = envOf(fabric, holder.owner);
      const [{ id }] = (await fabric.http('GET', '/phone/sessions', holder.owner)).body.sessions;
      const exported = await runCli(['sessions', 'export', id, '--flow', files.path('shop.yaml')], owner);
      expect(exported.stdout, exported.stderr).toContain('-e PASSWORD=');
      const yaml = files.read('shop.yaml');
      if (RUNS > 1) console.log(yaml);
      expect(yaml).toContain('- tapOn:\n    id: save\n');
      expect(yaml).toContain('- tapOn: About phone\n');
      expect(yaml).not.toMatch(/hunter2|No such button|bank/);

      const run = (times: number, ...more: string[]) => {
        const inputs = ['--apk', files.write('shop.apk', apk), '-e', 'PASSWORD=hunter2'];
        const outputs = ['--artifacts', files.path('out'), '--junit', files.path('junit.xml')];
        return runCli(['test', ...Array(times).fill(files.path('shop.yaml')), ...inputs, ...outputs, ...more], owner);
      };
      const passing = await run(RUNS);
      if (RUNS > 1) console.log(passing.stdout);
      expect(passing.stdout, passing.stderr).toMatch(new RegExp(`^${RUNS} of ${RUNS} flows? passed`, 'm'));
      expect(passing.code).toBe(0);

      const { page } = notes;
      const changed = vi.spyOn(notes, 'page').mockImplementation((name, context) => {
        const { widgets, ...rest } = page(name, context);
        return { ...rest, widgets: widgets.map((it) => (it.id === 'save' ? { ...it, id: 'done', text: 'Done' } : it)) };
      });
      onTestFinished(() => changed.mockRestore());
      const failing = await run(1, '--timeout', '1s');
      if (RUNS > 1) console.log(failing.stdout);
      const line = yaml.split('\n').indexOf('    id: save');
      expect(failing.code).toBe(1);
      expect(failing.stdout).toContain(`shop.yaml:${line}: tapOn: {"id":"save"}`);
      expect(files.read('out/shop/screen.txt')).toMatch(/\d Done/);
      expect(files.read('out/shop/log.txt')).toContain('onResume');
      expect(files.read('junit.xml')).toMatch(/failures="1".*<failure message="SelectorNotFound/s);
      expect(failing.stdout + files.read('junit.xml')).not.toContain('hunter2');
    },
    60_000 * RUNS,
  );

  it('rotates, grants, clears and reads logs, and the next lease sees none of it', async () => {
    const session = await lease(fabricOf(), NOTES);
    const logs = async ({ act }: typeof session) => (await act({ type: 'logs', package: COUNTER })).body.log;
    const bounds = async ({ observe }: typeof session) => (await observe()).body.tree.bounds;
    const launch = { type: 'launch', package: COUNTER };
    const says = (target: string, equals: string) => ({ type: 'assert', target, equals });
    const done = await session.batch([
      { type: 'permissions', package: COUNTER, permissions: { all: true } },
      launch,
      says('permission', 'Camera: allowed'),
      { type: 'rotate', orientation: 'landscape' },
      tap('Increment'),
      says('count', 'Count: 1'),
      { type: 'clear_data', package: COUNTER },
      launch,
      says('count', 'Count: 0'),
    ]);
    expect(done.body, done.body.message).toMatchObject({ ok: true });
    expect(await bounds(session)).toEqual([0, 0, 2400, 1080]);
    expect(refusal(await session.act(tap('Crash')))).toBe('422 app_crashed');
    const log = await logs(session);
    expect(log).toContain('E AndroidRuntime: java.lang.ArithmeticException');
    expect(log.match(/onResume/g)).toHaveLength(2);
    for (const type of ['logs', 'clear_data']) {
      expect(refusal(await session.act({ type, package: BANK }))).toBe('403 app_not_allowed');
    }
    await session.end();

    const next = await lease(fabricOf());
    expect([await logs(next), await bounds(next)]).toEqual(['', [0, 0, 1080, 2400]]);
  });

  it('installs the parts of a split APK together', async () => {
    const session = await lease(fabricOf());
    const body = bundleOf({
      'toc.pb': Buffer.from('contents'),
      'splits/base-master_2.apk': buildApk(SAMPLE),
      'splits/base-master.apk': buildApk(SAMPLE, { paddingBytes: 1_200_000 }),
      'splits/base-x86_64.apk': buildApk(SAMPLE, { split: 'config.x86_64' }),
      'standalones/standalone-x86.apk': buildApk(SAMPLE),
    });
    const { id } = (await fabricOf().http('POST', '/phone/uploads', { ...session.holder, body })).body;
    const done = await session.batch([
      { type: 'install', upload: id },
      { type: 'launch', package: SAMPLE },
    ]);
    expect(done.body, done.body.message).toMatchObject({ ok: true });
    const [{ part_sizes }] = await fabricOf().db.query<any>('SELECT part_sizes FROM uploads WHERE id = $1', [id]);
    expect(part_sizes.map((size: number) => size > 1_000_000)).toEqual([true, false]);
  });
}
