import { posix } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { COMMANDS } from '../../core/flows/commands.js';
import { constantsIn, escapePlaceholders, interpolate, NeedsScript } from '../../core/flows/expressions.js';
import { FlowParser } from '../../core/flows/parse.js';
import { unsetVariables } from '../../core/flows/variables.js';

const HEADER = 'appId: com.example.notes\n---\n';

async function parse(main: string, others: Record<string, string> = {}) {
  const files = { 'main.yaml': main, ...others };
  const reads: string[] = [];
  const parser = new FlowParser({
    resolve: (from, path) => posix.join(posix.dirname(from), path),
    async read(file) {
      reads.push(file);
      if (files[file] === undefined) throw new Error(`${file}: There is no such file.`);
      return files[file];
    },
  });
  const flow = await parser.parse('main.yaml');
  return { flow, reads, problems: parser.problems.map(({ file, line, message }) => `${file}:${line}: ${message}`) };
}

describe('reading a flow', () => {
  it('keeps each scalar as it was written, but gives launch arguments their types', async () => {
    const commands =
      '- inputText: 007\n- tapOn: 1.10\n- tapOn: No\n- launchApp:\n    arguments: {a: 3, b: "3", c: true}';
    const { flow, problems } = await parse(HEADER + commands);
    expect(problems).toEqual([]);
    expect(flow.commands.map((it) => it.given)).toEqual([
      '007',
      '1.10',
      'No',
      { arguments: { a: 3, b: '3', c: true } },
    ]);
    expect(COMMANDS.swipe.parse({ start: '90%, 50%', end: '10%,50%' }).start).toEqual({ x: 90, y: 50, of: [100, 100] });
  });

  it('names all that is unsupported, with its file and line, in subflows too', async () => {
    const { problems } = await parse(
      `${HEADER}- launchApp\n- evalScript: \${output.a = 1}\n- runFlow: sub/b.yaml\n- tapOn: "(?!Ad).*"\n- pressKey: Lock`,
      {
        'sub/b.yaml': `${HEADER}- repeat:\n    times: 2\n    commands:\n      - travel\n      - inputText: \${Date.now()}\n- runScript: s.js\n- tapOn: {text: a, css: b}`,
        'sub/s.js': 'output.token = http.get("https://example.com").body',
      },
    );
    expect(problems).toEqual([
      'main.yaml:4: The command evalScript is not supported.',
      'sub/b.yaml:6: The command travel is not supported.',
      expect.stringMatching(/^sub\/b.yaml:7: The JavaScript in .*Date.now/),
      expect.stringMatching(/^sub\/b.yaml:8: The command runScript/),
      'sub/b.yaml:9: The field css of tapOn is not supported.',
      expect.stringMatching(/^main.yaml:6: The pattern uses lookaround/),
      'main.yaml:7: pressKey.key is not a supported key',
    ]);
  });

  it('reads a flow that was pasted from a chat, and keeps its line numbers', async () => {
    const { flow, problems } = await parse('```yaml\r\nappId:\u00a0a.b\r\nenv:\r\n\tA: x\r\n---\r\n-\u00a0back\r\n```');
    expect([problems, flow.env, flow.commands]).toMatchObject([
      [],
      { A: 'x' },
      [{ name: 'back', appId: 'a.b', line: 6 }],
    ]);
  });

  it('passes over what runs only on another platform', async () => {
    const { problems } = await parse(`${HEADER}- runFlow:\n    when: {platform: iOS}\n    commands: [travel]\n- back`);
    expect(problems).toEqual([]);
  });

  const laughs = Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`).join('\n');
  it.each([
    ['no header', '- back', /:1: A flow has an appId line/],
    ['no appId', 'name: x\n---\n- back', /:1: The flow names no appId/],
    ['bad YAML', `${HEADER}- back\n- tapOn: "Save`, /:4: This is not valid YAML/],
    ['fields that are not indented', `${HEADER}- tapOn:\n  id: save`, /:3: id is beside tapOn/],
    ['a tab whose width matters', `${HEADER}- tapOn:\n\tid: save`, /:4: This line is indented with a tab/],
    ['an empty selector', `${HEADER}- assertVisible:`, /:3: assertVisible needs text, id/],
    ['a word for a number', `${HEADER}- eraseText: many`, /:3: eraseText.charactersToErase must be a number/],
    ['too many repeats', `${HEADER}- repeat: {times: 1000000, commands: [back]}`, /times must be at most 1000/],
    ['a missing subflow', `${HEADER}- back\n- runFlow: gone.yaml`, /^main.yaml:4: gone.yaml: There is no such file/],
    ['a flow that runs itself', `${HEADER}- runFlow: ./main.yaml`, /:3: Flows run each other in a circle/],
    ['aliases that multiply', `a0: &a0 x\n${laughs}\n${HEADER}- back`, /more than 200 uses of aliases/],
    ['an alias inside its anchor', `${HEADER}- &a {tapOn: {below: *a}}`, /more than 50 levels/],
    ['deep nesting', `${HEADER}- ${'['.repeat(5000)}`, /more than 50 levels/],
    ['deep lists', HEADER + '- '.repeat(100_000), /:3: The file has more than 50 levels/],
    [
      'a condition that is only text',
      `${HEADER}- assertTrue: \${TOTAL == '$5'}`,
      /:3: This condition would always hold/,
    ],
    ['a condition on a tap', `${HEADER}- tapOn: {text: a, when: {platform: iOS}}`, /:3: The field when of tapOn/],
  ])('says what is wrong with %s', async (_, text, expected) => {
    expect((await parse(text)).problems).toEqual([expect.stringMatching(expected)]);
  });

  it('reads each file once, however often it is run', async () => {
    const level = (n: number) => [`${n}.yaml`, HEADER + (n < 15 ? `- runFlow: ${n + 1}.yaml\n`.repeat(9) : '- back')];
    const files = Object.fromEntries(Array.from({ length: 16 }, (_, n) => level(n)));
    const { flow, reads, problems } = await parse(`${HEADER}- runFlow: 0.yaml`, files);
    expect([reads.length, problems, unsetVariables(flow, [])]).toEqual([17, [], []]);
  });

  it('reads a file of constants once too', async () => {
    const { reads } = await parse(HEADER + '- runScript: a.js\n'.repeat(3), { 'a.js': 'output.a = 1' });
    expect(reads).toEqual(['main.yaml', 'a.js']);
  });

  it('finds a variable that nothing sets, unless it has a default or is only tested', async () => {
    const commands = [
      `- inputText: \${PIN}`,
      `- inputText: \${A || "a"} \${B}`,
      `- runFlow: {when: {true: "\${C}"}, commands: [inputText: "\${C}"]}`,
    ];
    const { flow } = await parse(HEADER + commands.join('\n'));
    expect(unsetVariables(flow, ['B'])).toEqual([
      { file: 'main.yaml', line: 3, message: 'PIN is not set. Give it with -e PIN=VALUE.' },
    ]);
  });
});

describe('expressions', () => {
  const variables = new Map<string, any>(Object.entries({ N: '3', output: { list: [{ name: 'Ada' }] } }));
  const worth = (source: string) => interpolate(`\${${source}}`, variables);

  it.each([
    ['N == 3', 'true'],
    ['UNSET || "guest"', 'guest'],
    ['N > 2 ? "a" + N : "b"', 'a3'],
    ['output.list[0].name', 'Ada'],
  ])('%s is %s', (source, expected) => expect(worth(source)).toBe(expected));

  it.each(['process.exit(1)', 'N = 4', 'new Date()', '`a`', '(() => 1)', '1; 2', '/a/'])(
    'does not run %s',
    (source) => {
      expect(() => worth(source)).toThrow(NeedsScript);
    },
  );

  it('fails, as JavaScript does, on a field of what is not set', () => {
    expect(() => worth('output.lost.name != "Ada"')).toThrow('name is read from a value that is not set');
  });

  it('reaches nothing that a value inherits', () => {
    expect(() => worth('N.constructor')).toThrow('N.constructor is not set');
    expect(() => worth('output.__proto__')).toThrow('is not set');
  });

  it('reads a file of constants, and no other script', () => {
    expect(constantsIn('// Page\noutput.login = { user: "u", "pins": [1, -2] };')).toEqual({
      login: { user: 'u', pins: [1, -2] },
    });
    for (const script of ['output.a = f()', 'output.a = { get b() {} }', 'var a = 1', 'a.b = 1', 'output.a = B']) {
      expect(() => constantsIn(script), script).toThrow(NeedsScript);
    }
  });

  it('gives back any text that was escaped for a flow', () => {
    const texts = fc.string({ unit: fc.constantFrom('$', '{', '}', '\\', 'N', '${'), maxLength: 12 });
    fc.assert(
      fc.property(texts, (text) => interpolate(escapePlaceholders(text), variables) === text),
      { seed: 1, numRuns: 500 },
    );
  });
});
