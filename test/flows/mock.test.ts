import { existsSync, mkdirSync } from 'node:fs';
import { DomUtils, parseDocument } from 'htmlparser2';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { BANK, COUNTER, NOTES, refusal, tap } from '../support/agent.js';
import { buildApk } from '../support/apk.js';
import { runCli } from '../support/cli.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { bundleOf, envOf, lease, SAMPLE, scratchFolder, TESTER, testerCases } from './on-any-phone.js';

describe('testing an app on mock phones', () => {
  let fabric: Fabric;
  const files = scratchFolder();
  beforeAll(async () => {
    fabric = await startFabric({ devices: 2 });
  });
  afterAll(() => fabric?.close());

  testerCases(() => fabric);

  it('runs a workspace across the pool, with subflows, loops, conditions, variables and a stored secret', async () => {
    mkdirSync(files.path('suite/parts'), { recursive: true });
    const flow = (name: string, app: string, text: string, header = '') =>
      files.write(`suite/${name}.yaml`, `appId: ${app}\n${header}---\n- launchApp\n${text}`);
    files.write('suite/config.yaml', 'excludeTags: [manual]');
    files.write('suite/parts/ids.js', 'output.counter = { plus: "increment" }');
    files.write(
      'suite/parts/add.yaml',
      `appId: ${COUNTER}\n---\n- repeat:\n    times: \${N}\n    commands:\n      - tapOn: {id: "\${output.counter.plus}"}`,
    );
    flow('by-hand', COUNTER, '- travel', 'tags: [manual]\n');
    flow('crash', COUNTER, '- tapOn: {text: Crash, optional: true}', 'onFlowComplete: [launchApp]\n');
    flow(
      'count',
      COUNTER,
      `- runScript: parts/ids.js
- runFlow: {file: parts/add.yaml, env: {N: "\${TIMES}"}}
- assertTrue: \${N == undefined}
- tapOn: {text: Increment, repeat: 2, delay: 0}
- copyTextFrom: {id: count}
- assertTrue: "\${maestro.copiedText == 'Count: 5'}"
- runFlow: {when: {visible: Load, platform: Android}, commands: [tapOn: Load]}
- extendedWaitUntil: {visible: Loaded, timeout: 5000}
- runFlow: {when: {notVisible: Load}, commands: [tapOn: Crash]}
- tapOn: {text: Rate us, optional: true}
- retry: {maxRetries: 2, commands: [tapOn: Increment, assertVisible: "Count: 7"]}
- longPressOn: Hold.*
- doubleTapOn: Increment
- waitForAnimationToEnd
- assertVisible: "Count: 2"
- takeScreenshot: ../../escape`,
    );
    flow(
      'note',
      NOTES,
      '- tapOn: New note\n- tapOn: Title\n- inputRandomText\n- eraseText\n- inputText: Teas\n- eraseText: 1\n- hideKeyboard\n- tapOn: {text: Save, point: "10%,50%"}\n- swipe: {direction: UP}\n- assertVisible: Tea',
    );
    flow('sign-in', BANK, `- tapOn: Password\n- inputText: \${BANK_PIN}\n- assertNotVisible: "4821"`);
    flow('typo', NOTES, `- tapOn: New note\n- tapOn: Title\n- inputText: \${CODE}\n- assertNotVisible: \${CODE}`);
    const owner = await fabric.owner();
    await fabric.http('PUT', '/secrets/bank-pin', { ...owner, body: { value: '4821', apps: [BANK] } });
    const holder = await fabric.grant({ owner, permissions: TESTER, caveats: { phone_secrets: ['bank-pin'] } });
    const args = ['test', files.path('suite'), '--timeout', '1s', '--artifacts', files.path('out'), '--json'];

    const unset = await runCli(args, envOf(fabric, holder));
    expect([unset.code, unset.stderr]).toEqual([1, expect.stringContaining('count.yaml:5: TIMES is not set')]);
    expect((await fabric.http('GET', '/phone/sessions', owner)).body.sessions).toEqual([]);

    const { code, stdout, stderr } = await runCli(
      [...args, '-e', 'TIMES=3', '-e', 'CODE=open-sesame'],
      envOf(fabric, holder),
    );
    const { flows } = JSON.parse(stdout);
    expect(
      flows.map((it) => `${it.name} ${it.status}`),
      stderr,
    ).toEqual(['count passed', 'crash failed', 'note passed', 'sign-in passed', 'typo failed']);
    expect(flows[4].failure.screen).toContain(`\${CODE}`);
    const saved = ['screen', 'failure'].map((name) => files.read(`out/typo/${name}.txt`));
    expect([stdout, stderr, ...saved].join()).not.toContain('open-sesame');
    expect([code, new Set(flows.map((it) => it.device_id)).size]).toEqual([1, 2]);
    expect(flows[1].failure.log).toContain('divide by zero');
    expect(flows[1].steps.at(-1)).toBe('ok   launchApp');
    expect(existsSync(files.path('out/count/screenshots/_/_/escape.png'))).toBe(true);
    expect(existsSync(files.path('out/crash/screen.png'))).toBe(true);
  });

  it('says what an assertion found, waits if asked to, and keeps its values out of the trail', async () => {
    const session = await lease(fabric, COUNTER);
    const check = (target: unknown, fields: object) => session.act({ type: 'assert', target, ...fields });
    const wrong = await check('count', { equals: 'Count: 41' });
    expect([refusal(wrong), wrong.body.message]).toEqual([
      '409 AssertionFailed',
      'count says "Count: 0", not "Count: 41".',
    ]);
    expect((await check({ text: 'Count: 0' }, { matches: 'Count: \\d' })).body.found).toMatchObject({
      text: 'Count: 0',
    });
    expect(refusal(await check('count', { matches: 'Count' }))).toBe('409 AssertionFailed');
    expect(refusal(await check('Increment', { enabled: false }))).toBe('409 AssertionFailed');
    expect(refusal(await check('count', { equals: 'a', visible: true }))).toBe('400 invalid_request');
    await session.act(tap('Load'));
    expect((await check('status', { equals: 'Loaded', timeout: 5000 })).status).toBe(200);
    const rows = (await session.trace()).filter((row) => row.type === 'assert');
    expect(rows.map(({ target, cost }) => `${target} ${cost}`)).toEqual([
      'count 1',
      'count 1',
      'count 1',
      'increment 1',
      'status 1',
    ]);
    expect(JSON.stringify(rows)).not.toMatch(/Count|Loaded/);
  });

  it('lets no assertion or log give a short secret away', async () => {
    const owner = await fabric.owner();
    await fabric.http('PUT', '/secrets/pin', { ...owner, body: { value: '4821', apps: [BANK], field: 'any' } });
    const session = await lease(fabric, BANK, { owner, caveats: { phone_secrets: ['pin'] } });
    await session.act({ type: 'type', target: 'Username', secret: 'pin' });
    for (const fields of [{ equals: '4821' }, { matches: '4.*' }]) {
      expect((await session.act({ type: 'assert', target: 'Username', ...fields })).body.message).toContain(
        'hidden text',
      );
    }
    expect(refusal(await session.act({ type: 'assert', target: { match: { text: '4.*' } }, visible: true }))).toBe(
      '409 AssertionFailed',
    );
    await session.act({ type: 'type', target: 'Password', text: 'x', submit: true });
    const { log } = (await session.act({ type: 'logs', package: BANK })).body;
    expect(log).toMatch(/^(\S+ I \[withheld\]: \[withheld\]\n?){2}$/);
  });

  it("needs phone.device, and the owner's approval in an app with a rule", async () => {
    const changes = [
      { type: 'rotate', orientation: 'landscape' },
      { type: 'clear_data', package: NOTES },
      { type: 'permissions', package: NOTES, permissions: { all: true } },
    ];
    const plain = await lease(fabric, NOTES, { permissions: ['phone.use'] });
    for (const action of [...changes, { type: 'logs', package: NOTES }]) {
      expect(refusal(await plain.act(action))).toBe('403 permission_denied');
    }
    await plain.end();
    const ruled = await lease(fabric, NOTES, { caveats: { phone_confirm: [{ app: NOTES, labels: ['Delete'] }] } });
    for (const action of changes) {
      expect(refusal(await ruled.act({ ...action, wait_for_owner: 0 }))).toBe('409 approval_pending');
    }
  });

  it.each([
    [
      'a part from an app outside the allowlist',
      { 'b.apk': buildApk(BANK, { split: 'b' }) },
      /com.example.bank, which the token/,
    ],
    ['a part from another allowed app', { 'b.apk': buildApk(NOTES, { split: 'b' }) }, /belong to different apps/],
    ['two bases', { 'b.apk': buildApk(SAMPLE) }, /two builds of one part/],
    ['a part that is no APK', { 'b.apk': Buffer.alloc(99) }, /not a usable APK/],
    ['expansion files', { 'Android/obb/main.1.obb': Buffer.alloc(9) }, /OBB/],
  ])('refuses a split APK with %s', async (_, parts, message) => {
    const holder = await fabric.grant({ permissions: TESTER, caveats: { phone_allowed_apps: [SAMPLE, NOTES] } });
    const body = bundleOf({ 'a.apk': buildApk(SAMPLE), ...parts });
    expect((await fabric.http('POST', '/phone/uploads', { ...holder, body })).body.message).toMatch(message);
  });

  it("keeps a crash's log for the owner alone, with no recording", async () => {
    const session = await lease(fabric, COUNTER);
    const { seq } = (await session.act(tap('Crash'))).body.details;
    const read = (caller: object) => fabric.http('GET', `/phone/sessions/${session.id}/steps/${seq}/screen`, caller);
    expect((await read(session.holder.owner)).body).toMatchObject({
      screen: null,
      crash_log: expect.stringContaining('divide by zero'),
    });
    expect((await read(await fabric.owner())).status).toBe(403);
  });

  it('reports a session as one page, on which what the screen said stays text', async () => {
    const hostile = '</pre><script>alert(1)</script><img src=x>';
    const session = await lease(fabric, NOTES, { caveats: { phone_record: 'screenshots' } });
    const typing = { type: 'type', target: 'Title', text: hostile };
    await session.batch([tap('New note'), typing, tap('Save'), { type: 'launch', package: COUNTER }, tap('Crash')]);
    const { stderr } = await runCli(
      ['sessions', 'report', session.id, '--out', files.path('report')],
      envOf(fabric, session.holder.owner),
    );
    expect(stderr).toBe('');
    const page = parseDocument(files.read('report/index.html'));
    const all = (name: string) => DomUtils.getElementsByTagName(name, page);
    expect([all('section').length, all('script'), all('link')]).toEqual([7, [], []]);
    expect(
      DomUtils.findAll((it) => 'src' in it.attribs || !/^(data:image|#|$)/.test(it.attribs.href ?? ''), page.children),
    ).toEqual([]);
    const texts = all('pre').map((it) => DomUtils.textContent(it));
    expect([hostile, 'divide by zero'].map((text) => texts.some((it) => it.includes(text)))).toEqual([true, true]);
  });
});
