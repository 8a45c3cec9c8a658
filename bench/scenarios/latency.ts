import assert from 'node:assert/strict';
import { MAX_CHAIN_DEPTH } from '../../core/grants.js';
import { type Lane, latencies, percentile, sample } from '../measure.js';
import { atLeast, atMost, shown } from '../report.js';
import { Counter } from '../rig/counter.js';
import { extremeDumps } from '../rig/dumps.js';
import { GALLERY_APP } from '../rig/fabric.js';
import { retainedMb } from '../rig/usage.js';
import type { Scenario } from './scenario.js';

const TEXTBOOK_SHARE = 0.3;
const LONG_SESSION_PARTS = 5;

export const act: Scenario = {
  title: 'one tap by selector, one caller',
  async run(lab, report, sizes) {
    const [fabric, baselines] = [await lab.fabric(), await lab.baselines()];
    const lanes = {
      fabric: await fabric.open(),
      floor: baselines.lane('floor'),
      textbook: { ...baselines.lane('textbook'), share: TEXTBOOK_SHARE },
    };
    const ms = await latencies(lanes, sizes.tailRounds, sizes);
    for (const [name, samples] of Object.entries(ms)) report.latency(name, samples);
    report.ratio('median, over the floor', ms.fabric, ms.floor, atMost(1.5));
    report.add('p99, over the floor', percentile(ms.fabric, 99) / percentile(ms.floor, 99), '×', atMost(1.5));
    report.ratio('faster than the textbook', ms.textbook, ms.fabric, atLeast(2));
  },
};

export const look: Scenario = {
  title: 'a tap and a look in one call',
  async run(lab, report, sizes) {
    const counter = await (await lab.fabric()).open();
    const textbook = { ...(await lab.baselines()).lane('textbook', 2), share: TEXTBOOK_SHARE };
    const ms = await latencies({ fabric: { call: () => counter.tapAndLook() }, textbook }, sizes.medianRounds, sizes);
    report.latency('fabric', ms.fabric);
    report.latency('two textbook calls', ms.textbook);
    report.ratio('faster than two textbook calls', ms.textbook, ms.fabric, atLeast(4));
  },
};

export const start: Scenario = {
  title: 'a start that launches an app and returns its screen',
  async run(lab, report, sizes) {
    const [fabric, baselines] = [await lab.fabric(), await lab.baselines()];
    const holder = await fabric.grant();
    const starts: Lane = {
      call: () => Counter.open(fabric.http, holder),
      after: () => fabric.workflowsListed(sizes.callsATurn).then(() => fabric.clear()),
    };
    const ms = await latencies({ fabric: starts, floor: baselines.lane('floor') }, sizes.medianRounds, sizes);
    for (const [name, samples] of Object.entries(ms)) report.latency(name, samples);
    report.ratio('over the floor', ms.fabric, ms.floor, atMost(3.5));
  },
};

export const deep: Scenario = {
  title: `a tap on a token ${MAX_CHAIN_DEPTH} deep`,
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    let holder = await fabric.grant();
    for (let depth = 1; depth < MAX_CHAIN_DEPTH; depth++) holder = await fabric.grant(holder);
    const ms = await latencies(
      { root: await fabric.open(), deep: await fabric.open(holder) },
      sizes.medianRounds,
      sizes,
    );
    report.latency('a root token', ms.root);
    report.latency('the deep token', ms.deep);
    report.ratio('over a root token', ms.deep, ms.root, atMost(1.2));
  },
};

const LOOKS = {
  text: { format: 'text' },
  JSON: { format: 'json' },
  'text and a screenshot': { format: 'text', screenshot: true },
};

export const observe: Scenario = {
  title: 'a look at the smallest and the largest captured screen',
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const holder = await fabric.grant();
    const lanes: Record<string, Lane> = {};
    const screens = new Set<string>();
    for (const [page, { size, name, characters }] of extremeDumps().entries()) {
      const { id } = await fabric.http.call(holder, 'start', '', { launch: GALLERY_APP });
      if (page > 0) await fabric.http.call(holder, 'act', id, { type: 'key', key: 'page_down' });
      const { screen } = await fabric.http.call(holder, 'observe', id);
      screens.add(screen);
      assert.equal(screens.size, page + 1, 'The Gallery did not turn its page');
      report.add(`the ${size} dump`, characters, 'chars', undefined, name);
      for (const [kind, query] of Object.entries(LOOKS)) {
        const call = async () => {
          const seen = await fabric.http.call(holder, 'observe', id, query);
          assert.deepEqual([seen.screen, Boolean(seen.screenshot)], [screen, 'screenshot' in query]);
        };
        lanes[`${size}, ${kind}`] = { call, share: 0.5 };
      }
    }
    const ms = await latencies(lanes, sizes.medianRounds, sizes);
    for (const [name, samples] of Object.entries(ms)) report.latency(name, samples);
  },
};

export const long: Scenario = {
  title: 'one session, thousands of steps',
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const counter = await fabric.open();
    const steps = sizes.longSessionSteps / LONG_SESSION_PARTS;
    const parts = [];
    for (let done = 0; done < sizes.longSessionSteps; done += steps) {
      const part = { ms: await sample(steps, () => counter.call()), mb: await retainedMb(fabric.worker.pid) };
      report.latency(`steps ${shown(done + 1)} to ${shown(done + steps)}`, part.ms);
      report.add("  the worker's memory then", part.mb, 'MB');
      parts.push(part);
    }
    const [first, last] = [parts[0], parts.at(-1)];
    assert(first && last);
    report.ratio('latency, the last part over the first', last.ms, first.ms, atMost(1.2));
    report.add("the worker's memory, the last part over the first", last.mb / first.mb, '×', atMost(1.2));
  },
};
