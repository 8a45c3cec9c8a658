/** What a screen costs a model, what that leaves out, where its refs land, and how the time to read one grows with its size. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { isPlaceOnly } from '../core/screen/hints.js';
import { parseDump } from '../core/screen/parse.js';
import { resolveTarget } from '../core/screen/targets.js';
import { renderText } from '../core/screen/text.js';
import { buildView } from '../core/screen/view.js';
import { aimAtEveryRef } from '../test/screen/aim-at-refs.js';
import { lostActionable, lostLabels, takeCensus } from '../test/screen/census.js';
import { dumpNames, node, page, readDump, SCREENS } from '../test/screen/dumps.js';
import { median, sum, times } from './measure.js';

const PEERS = {
  'mobile-mcp': 'tokens_mobile_mcp',
  'agent-device': 'tokens_agent_device',
  'agent-device, interactive only': 'tokens_agent_device_interactive',
};
// The first is above the size of any real screen that we have.
const SMALL_NODES = [250, 1000];
const NODES_A_TURN = 20_000;
const ROUNDS = 15;
const DEEP_LEVELS = 250;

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

function reportRefs(): void {
  const aims = dumpNames(SCREENS).flatMap((name) =>
    aimAtEveryRef(readDump(SCREENS, name)).map((it) => ({ name, ...it })),
  );
  const missed = aims.filter(({ outcome }) => outcome !== 'lands');
  if (missed.length > 0) console.table(missed, ['name', 'ref', 'label', 'outcome']);
  const count = (outcome: string) => aims.filter((it) => it.outcome === outcome).length;
  console.log(
    `Refs: ${aims.length}. Land: ${count('lands')}. Refused, and marked covered in the text: ${count('marked')}. ` +
      `Refused otherwise: ${count('refused')}. Astray: ${count('astray')}. ` +
      `Named only by place: ${aims.filter(({ hint }) => hint && isPlaceOnly(hint)).length}.`,
  );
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
  wide: (nodes: number) => page(node('ListView', [0, 0, 1000, 2000], { scrollable: true }, times(nodes / 4, row))),
  deep: (nodes: number) => page(...times(nodes / DEEP_LEVELS, tower)),
};

/** The work to time, on a dump whose last row lies on top. */
function stepsOn(xml: string): Record<string, () => unknown> {
  const look = () => buildView(parseDump(xml), { firstRef: 1, format: 'text' });
  const layout = parseDump(xml);
  const view = look();
  const reachable = [...renderText(view).matchAll(/^(\d+) (Item \d+) (?!.*covered)/gm)];
  const [, ref, text] = reachable.at(-1) ?? [];
  const options = { purpose: 'tap', refs: view.refs } as const;
  return {
    'parse and render': () => renderText(look()),
    selector: () => resolveTarget(layout, { text }, options),
    ref: () => resolveTarget(layout, Number(ref), options),
  };
}

/** The processor time of one run, as the mean of several. Unlike the clock, it leaves out what other programs take. */
function cpuMs(work: () => unknown, runs: number): number {
  const start = process.cpuUsage();
  for (let run = 0; run < runs; run++) work();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000 / runs;
}

function reportGrowth(smallNodes: number): void {
  const rows: Record<string, unknown> = {};
  const largeRuns = Math.ceil(NODES_A_TURN / (10 * smallNodes));
  for (const [shape, make] of Object.entries(SHAPES)) {
    const [small, large] = [stepsOn(make(smallNodes)), stepsOn(make(10 * smallNodes))];
    for (const [step, onSmall] of Object.entries(small)) {
      const onLarge = large[step] ?? onSmall;
      // The two sizes take turns, and each turn handles the same number of nodes, so that noise falls on both alike.
      const turn = () => ({ smallMs: cpuMs(onSmall, 10 * largeRuns), largeMs: cpuMs(onLarge, largeRuns) });
      const turns = times(ROUNDS, turn);
      rows[`${shape}: ${step}`] = {
        [`${smallNodes} nodes, ms`]: rounded(median(turns.map(({ smallMs }) => smallMs))),
        [`${10 * smallNodes} nodes, ms`]: rounded(median(turns.map(({ largeMs }) => largeMs))),
        ratio: rounded(median(turns.map(({ smallMs, largeMs }) => largeMs / smallMs))),
      };
    }
  }
  console.table(rows);
}

reportTokens();
reportRefs();
if (!process.argv.includes('--no-growth')) SMALL_NODES.forEach(reportGrowth);
