import { median, throughputs } from '../measure.js';
import { atLeast, type Report, shown } from '../report.js';
import type { Scenario } from './scenario.js';

const BATCH_STEPS = 10;

function reportRates(report: Report, rates: Record<string, number[]>, unit: string): void {
  for (const [name, rounds] of Object.entries(rates)) {
    report.add(name, median(rounds), unit, undefined, `median of ${rounds.map(shown).join(', ')}`);
  }
}

const busySessions = (title: string, underOneRoot: boolean): Scenario => ({
  title,
  async run(lab, report, sizes) {
    const [fabric, baselines] = [await lab.fabric(), await lab.baselines()];
    const groups = {
      fabric: await fabric.openMany(sizes.busySessions, underOneRoot ? await fabric.grant() : undefined),
      floor: baselines.lanes('floor', sizes.busySessions),
      textbook: baselines.lanes('textbook', sizes.busySessions),
    };
    const rates = await throughputs(groups, sizes);
    reportRates(report, rates, 'calls/s');
    report.ratio(`${sizes.busySessions} sessions, over the floor`, rates.fabric, rates.floor, atLeast(0.65));
    report.ratio(`${sizes.busySessions} sessions, over the textbook`, rates.fabric, rates.textbook, atLeast(2));
  },
});

export const separate = busySessions('many sessions tapping, on separate tokens', false);

export const siblings = busySessions('many sessions tapping, on siblings under one root', true);

export const batch: Scenario = {
  title: `many sessions sending batches of ${BATCH_STEPS} taps`,
  async run(lab, report, sizes) {
    const [fabric, baselines] = [await lab.fabric(), await lab.baselines()];
    const counters = await fabric.openMany(sizes.busySessions);
    const groups = {
      batches: counters.map((counter) => ({ call: () => counter.batch(BATCH_STEPS) })),
      floor: baselines.lanes('floor', sizes.busySessions),
    };
    const { batches, floor } = await throughputs(groups, sizes);
    const steps = batches.map((rate) => rate * BATCH_STEPS);
    reportRates(report, { fabric: steps, floor }, 'steps/s');
    report.ratio(`${sizes.busySessions} sessions, over the floor`, steps, floor, atLeast(2.5));
  },
};
