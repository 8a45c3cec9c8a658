import { availableParallelism, cpus, loadavg, release, totalmem, type } from 'node:os';
import { median, percentile } from './measure.js';

const NAME_COLUMNS = 62;
const VALUE_COLUMNS = 14;
const TARGET_COLUMNS = 20;

const COMPARISONS = {
  'at most': (value: number, limit: number) => value <= limit,
  'at least': (value: number, limit: number) => value >= limit,
  under: (value: number, limit: number) => value < limit,
};

export interface Target {
  comparison: keyof typeof COMPARISONS;
  limit: number;
}

export const atMost = (limit: number): Target => ({ comparison: 'at most', limit });
export const atLeast = (limit: number): Target => ({ comparison: 'at least', limit });
export const under = (limit: number): Target => ({ comparison: 'under', limit });

interface Figure {
  scenario: string;
  group?: string;
  name: string;
  value: number;
  unit: string;
  target?: Target;
  /** Absent without a target, and in a smoke run. */
  met?: boolean;
  detail?: string;
}

const digits = new Intl.NumberFormat('en-US', {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: 'morePrecision',
});

export const shown = (value: number) => digits.format(value);

const withUnit = (value: number, unit: string) => `${shown(value)}${/^[×%]|^$/.test(unit) ? '' : ' '}${unit}`;

export function describeMachine() {
  return {
    cpu: cpus()[0]?.model ?? 'unknown',
    cores: availableParallelism(),
    memory_gib: Math.round(totalmem() / 2 ** 30),
    system: `${type()} ${release()}`,
    node: process.version,
    load_at_start: loadavg()[0],
  };
}

/** Prints each figure as it is measured, and keeps it for `--json`. */
export class Report {
  readonly figures: Figure[] = [];
  readonly errors: { scenario: string; message: string }[] = [];
  private scenario = '';
  private heading?: string;

  constructor(
    readonly print: (line: string) => void,
    private readonly judging: boolean,
  ) {}

  begin(scenario: string, title: string): void {
    this.scenario = scenario;
    this.heading = undefined;
    this.print(`\n${scenario}: ${title}`);
  }

  /** A heading for the scenario's next figures. */
  group(heading: string): void {
    this.heading = heading;
    this.print(` ${heading}:`);
  }

  add(name: string, value: number, unit: string, target?: Target, detail?: string): void {
    const met = target && this.judging ? COMPARISONS[target.comparison](value, target.limit) : undefined;
    this.figures.push({ scenario: this.scenario, group: this.heading, name, value, unit, target, met, detail });
    const columns = [name.padEnd(NAME_COLUMNS), withUnit(value, unit).padStart(VALUE_COLUMNS)];
    if (target) columns.push(`${target.comparison} ${withUnit(target.limit, unit)}`.padEnd(TARGET_COLUMNS));
    if (met !== undefined) columns.push(met ? 'met   ' : 'MISSED');
    this.print(`  ${[...columns, detail ?? ''].join('  ')}`.trimEnd());
  }

  /** The median, with the tail that this many samples can speak for. */
  latency(name: string, samplesMs: number[], target?: Target): void {
    const count = samplesMs.length;
    const percent = count >= 1000 ? 99 : count >= 100 ? 90 : 100;
    const tail = `${percent === 100 ? 'slowest' : `p${percent}`} ${shown(percentile(samplesMs, percent))} ms`;
    this.add(name, median(samplesMs), 'ms', target, count > 1 ? `median of ${shown(count)}; ${tail}` : 'once');
  }

  /** One median over another. */
  ratio(name: string, above: number[], below: number[], target?: Target): void {
    this.add(name, median(above) / median(below), '×', target);
  }

  fail(error: unknown): void {
    const message = error instanceof Error ? (error.stack ?? error.message) : String(error);
    this.errors.push({ scenario: this.scenario, message });
    this.print(`  FAILED: ${message}`);
  }

  summarise(seconds: number): void {
    const missed = this.figures.filter(({ met }) => met === false);
    const verdict = this.judging
      ? `Targets met: ${this.figures.filter(({ met }) => met).length}. Missed: ${missed.length}.`
      : 'A smoke run: the sizes are tiny, and the figures mean nothing.';
    this.print(`\n${verdict} Scenarios failed: ${this.errors.length}. It took ${shown(seconds)} s.`);
    for (const { scenario, name } of missed) this.print(`  missed  ${scenario}: ${name}`);
    for (const { scenario } of this.errors) this.print(`  failed  ${scenario}`);
  }
}
