/** What a screen costs a model, what that leaves out, and how the time to read one grows with its size. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { parseDump } from '../core/screen/parse.js';
import { resolveTarget } from '../core/screen/targets.js';
import { renderText } from '../core/screen/text.js';
import { buildView } from '../core/screen/view.js';
import { lostActionable, lostLabels, takeCensus } from '../test/screen/census.js';
import { dumpNames, node, page, readDump, SCREENS } from '../test/screen/dumps.js';

const PEERS = {
  'mobile-mcp': 'tokens_mobile_mcp',
  'agent-device': 'tokens_agent_device',
  'agent-device, interactive only': 'tokens_agent_device_interactive',
};
const SIZES = [1000, 10_000];
const ROUNDS = 9;
const DEEP_LEVELS = 250;

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const rounded = (value: number) => Number(value.toFixed(1));
const mean = (values: number[]) => rounded(sum(values) / values.length);

/** The rows of SOURCES.tsv by file, where the folder has one. */
function readSources(): Map<string, Record<string, string>> {
  const path = join(SCREENS, 'SOURCES.tsv');
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split(/\r?\n/) : [];
  const [header = [], ...rows] = lines.map((line) => line.split('\t'));
  return new Map(
    rows.map((row) => [row[0] ?? '', Object.fromEntries(header.map((name, at) => [name, row[at] ?? '']))]),
  );
}

function measure(name: string) {
  const xml = readDump(SCREENS, name);
  const view = buildView(parseDump(xml), { firstRef: 1, format: 'text' });
  const text = renderText(view);
  const census = takeCensus(xml);
  return {
    name,
    // Chat screens can show a tokenizer's special tokens as plain text.
    tokens: countTokens(text, { disallowedSpecial: new Set() }),
    labels: census.labels.length,
    labelsKept: census.labels.length - lostLabels(census, text).length,
    actionable: census.actionable.length,
    actionableKept: census.actionable.length - lostActionable(census, view, text).length,
  };
}

function reportTokens(): void {
  const sources = readSources();
  const screens = dumpNames(SCREENS).map(measure);
  const peerTokens = (name: string, column: string) => Number(sources.get(name)?.[column]) || undefined;
  const rows = screens.map(({ name, tokens, labels, labelsKept, actionable, actionableKept }) => [
    name,
    {
      tokens,
      ...Object.fromEntries(
        Object.entries(PEERS)
          .map(([peer, column]) => [peer, peerTokens(name, column)])
          .filter(([, n]) => n),
      ),
      'labels kept': `${labelsKept}/${labels}`,
      'actionable kept': `${actionableKept}/${actionable}`,
    },
  ]);
  console.table(Object.fromEntries(rows));

  const total = (key: Exclude<keyof (typeof screens)[number], 'name'>) => sum(screens.map((screen) => screen[key]));
  console.log(`Mean tokens a screen (o200k_base) over ${screens.length}: ${mean(screens.map((it) => it.tokens))}`);
  console.log(`Labels kept: ${total('labelsKept')} of ${total('labels')}`);
  console.log(`Actionable nodes kept: ${total('actionableKept')} of ${total('actionable')}`);
  for (const [peer, column] of Object.entries(PEERS)) {
    const shared = screens.filter(({ name }) => peerTokens(name, column));
    if (shared.length === 0) continue;
    const theirs = mean(shared.map(({ name }) => peerTokens(name, column) ?? 0));
    console.log(`${peer}: ${theirs} against ${mean(shared.map((it) => it.tokens))} on the same ${shared.length}`);
  }
}

/** Four nodes. Rows overlap once there are more than the screen has room for, which is the harder case. */
function row(index: number): string {
  const top = (index * 20) % 2000;
  return node('LinearLayout', [0, top, 1000, top + 20], { clickable: true }, [
    node('TextView', [0, top, 400, top + 20], { text: `Item ${index}` }),
    node('TextView', [400, top, 800, top + 20], { text: 'Updated today' }),
    node('Switch', [900, top, 1000, top + 20], { checkable: true, clickable: true }),
  ]);
}

function tower(index: number): string {
  let xml = row(index);
  for (let level = 4; level < DEEP_LEVELS; level++) {
    xml = node('FrameLayout', [0, 0, 1000, 2000], { clickable: level % 4 === 0, 'content-desc': `Level ${level}` }, [
      xml,
    ]);
  }
  return xml;
}

const SHAPES = {
  wide: (nodes: number) => page(node('ListView', [0, 0, 1000, 2000], { scrollable: true }, repeat(nodes / 4, row))),
  deep: (nodes: number) => page(...repeat(nodes / DEEP_LEVELS, tower)),
};

function repeat(count: number, make: (index: number) => string): string[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

function medianMs(work: () => unknown): number {
  const times = Array.from({ length: ROUNDS }, () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  });
  return times.sort((a, b) => a - b)[ROUNDS >> 1] ?? 0;
}

function timeSteps(xml: string): Record<string, number> {
  const look = () => buildView(parseDump(xml), { firstRef: 1, format: 'text' });
  const layout = parseDump(xml);
  const view = look();
  const ref = Number(/^(\d+) Item 1 /m.exec(renderText(view))?.[1]);
  const options = { purpose: 'tap', refs: view.refs } as const;
  return {
    'parse and view': medianMs(() => renderText(look())),
    selector: medianMs(() => resolveTarget(layout, { text: 'Item 1' }, options)),
    ref: medianMs(() => resolveTarget(layout, ref, options)),
  };
}

function reportGrowth(): void {
  const rows: Record<string, unknown> = {};
  for (const [shape, make] of Object.entries(SHAPES)) {
    // The large size runs first, so that the small one is not timed cold.
    const [large = {}, small = {}] = SIZES.toReversed().map((nodes) => timeSteps(make(nodes)));
    for (const [step, smallMs] of Object.entries(small)) {
      const largeMs = large[step] ?? 0;
      rows[`${shape}: ${step}`] = {
        [`${SIZES[0]} nodes, ms`]: rounded(smallMs),
        [`${SIZES[1]} nodes, ms`]: rounded(largeMs),
        ratio: rounded(largeMs / smallMs),
      };
    }
  }
  console.table(rows);
}

reportTokens();
reportGrowth();
