import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, it } from 'vitest';
import { findTemporal } from '../../cli/stack/find-temporal.js';
import { END_REASONS } from '../../core/lifecycle.js';
import { packagePath } from '../../store/package-path.js';
import { runCli } from '../support/cli.js';
import { startFabric } from '../support/fabric.js';
import { scenarios } from './scenarios.js';

const RECORDED = packagePath('test/histories');
const scratch = mkdtempSync(join(tmpdir(), 'replay-'));
afterAll(() => rmSync(scratch, { recursive: true }));

function saved(name: string, content: string | Buffer) {
  writeFileSync(join(scratch, name), content);
  return join(scratch, name);
}
const recorded = (name: string) => JSON.parse(readFileSync(join(RECORDED, `${name}.json`), 'utf8'));
const replay = async (...files: string[]) => {
  const { code, stdout, stderr } = await runCli(['replay', '--json', ...files]);
  return { code, stderr, runs: stdout && JSON.parse(stdout).runs };
};

/** Leaves out what names the machine that recorded it. */
const anonymous = (json: string) =>
  JSON.stringify(JSON.parse(json), (key, value) => {
    if (key === 'identity' || key === 'stackTrace') return undefined;
    return value?.kind === 'TASK_QUEUE_KIND_STICKY' ? { ...value, name: 'sticky' } : value;
  });

it('exports live sessions, and replays those and what the Temporal CLI exports', async () => {
  const fabric = await startFabric({ devices: 20 });
  try {
    const record = process.env.PHONE_RECORD_HISTORIES;
    const exports: Record<string, string> = {};
    let workflowId = '';
    for (const [name, play] of Object.entries(scenarios(fabric))) {
      if (!record && name !== 'continue_as_new' && name !== 'agent') continue;
      const id = await play();
      workflowId = `phone-session-${id}`;
      await fabric.temporal.workflow.getHandle(workflowId).result().catch(String);
      const { stdout } = await runCli(['sessions', 'history', id], { env: fabric.env });
      exports[name] = saved(`${name}.json`, stdout);
      const path = join(RECORDED, `${name}${record === '1' ? '' : `.${record}`}.json`);
      if (record && !existsSync(path)) writeFileSync(path, `${anonymous(stdout)}\n`);
    }
    const { TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE } = fabric.env;
    const show = [
      'workflow',
      'show',
      '-w',
      workflowId,
      '-o',
      'json',
      '--address',
      TEMPORAL_ADDRESS,
      '-n',
      TEMPORAL_NAMESPACE,
    ];
    const shown = await promisify(execFile)(await findTemporal({}), show);

    const { code, runs } = await replay(exports.agent, exports.continue_as_new, saved('cli.json', shown.stdout));
    expect(code).toBe(0);
    expect(runs.map(({ run }) => run)).toEqual([1, 1, 2, 1]);
    const told = runs[0].timeline.map(({ what }) => what);
    expect(told.slice(1, 3)).toEqual(['start: ok, at step 2', 'tap: ok, at step 3']);
    expect(told).toContainEqual(expect.stringMatching(/^tap: SelectorNotFound/));
    expect(told.at(-1)).toBe('ended: agent');
    expect(runs[1].timeline.at(-1).what).toBe('continued as new');
  } finally {
    await fabric.close();
  }
}, 180_000);

describe('recorded histories', () => {
  it('replay, and cover every way that a session ends', async () => {
    const files = readdirSync(RECORDED).map((name) => join(RECORDED, name));
    const { code, runs } = await replay(...files);
    expect(runs.filter((run) => run.diverged)).toEqual([]);
    expect(code).toBe(0);
    const endings = runs.map(({ timeline }) => timeline.at(-1).what.split(': ').at(-1));
    expect(new Set(endings)).toEqual(new Set([...END_REASONS, 'terminated', 'continued as new']));
    const approval = runs.find(({ file }) => file.endsWith('approval.advance.json'));
    expect(approval.timeline.slice(3, 9).map(({ what }) => what)).toEqual([
      expect.stringMatching(/^waits up to 1s for its owner, on request [\da-f-]{36}$/),
      'the call stops waiting for its owner',
      expect.stringMatching(/^tap: approval_pending/),
      expect.stringMatching(/^waits up to 4\ds for its owner/),
      expect.stringMatching(/^signal wake/),
      expect.stringMatching(/^tap: ok/),
    ]);
  });

  it("replay as a single run, as a bare list, saved on Windows, and in the UI's readable form", async () => {
    const [run] = recorded('agent').runs;
    const plain = (text: string) => Buffer.from(text, 'base64').toString();
    const readable = JSON.stringify(run, (_, value) =>
      value?.metadata?.encoding && plain(value.metadata.encoding) === 'json/plain'
        ? {
            metadata: Object.fromEntries(
              Object.entries<string>(value.metadata).map(([name, text]) => [name, plain(text)]),
            ),
            data: JSON.parse(plain(value.data)),
          }
        : value,
    );
    const windows = Buffer.from(`\uFEFF${JSON.stringify(run, null, 2).replaceAll('\n', '\r\n')}`, 'utf16le');
    const forms = [JSON.stringify(run), JSON.stringify(run.events), windows, readable];
    const { code, runs } = await replay(...forms.map((content, index) => saved(`form-${index}.json`, content)));
    expect([code, runs.length]).toEqual([0, 4]);
    for (const { timeline } of runs) expect(timeline).toEqual(runs[0].timeline);
  });

  it('fail where the recording and the code part ways', async () => {
    const [run] = recorded('agent').runs;
    const scheduled = run.events.find((event) => event.activityTaskScheduledEventAttributes);
    scheduled.activityTaskScheduledEventAttributes.activityType.name = 'somethingElse';
    const { code, runs } = await replay(saved('changed.json', JSON.stringify(run)));
    expect(code).toBe(1);
    const { from_event, to_event, reason } = runs[0].diverged;
    expect(reason).toContain('somethingElse');
    expect(Number(scheduled.eventId)).toBeGreaterThanOrEqual(from_event);
    expect(Number(scheduled.eventId)).toBeLessThanOrEqual(to_event);
    expect(to_event - from_event).toBeLessThan(15);
  });

  it.each([
    ['cut short', () => JSON.stringify(recorded('ttl')).slice(0, 500), 'not JSON, or is cut short'],
    ['with no history', () => '{"runs": []}', 'holds no workflow history'],
    [
      'with an event missing',
      () => JSON.stringify(recorded('ttl').runs[0].events.toSpliced(3, 1)),
      'Event 4 is missing',
    ],
  ])('are refused when %s', async (_, content, cause) => {
    const { code, stderr } = await replay(saved('bad.json', content()));
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  });
});
