import { Worker } from '@temporalio/worker';
import { pino } from 'pino';
import { messageOf } from '../../core/errors.js';
import { installRuntime, WORKFLOW_BUNDLE } from '../../workers/runtime.js';
import { harmless, type OutputOptions, print } from '../remote/output.js';
import { type HistoryEvent, readRuns } from './histories.js';
import { type Moment, timelineOf } from './timeline.js';

interface Replayed {
  file: string;
  run: number;
  timeline: Moment[];
  /** The events in which the code first did something other than what was recorded. */
  diverged?: { from_event: number; to_event: number; reason: string };
}

/** Why each history does not replay, or undefined where it does. */
async function problemsWith(histories: HistoryEvent[][]): Promise<(string | undefined)[]> {
  const inputs = histories.map((events, index) => ({ workflowId: `replay-${index}`, history: { events } }));
  const problems = [];
  installRuntime(pino({ level: 'silent' }));
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: WORKFLOW_BUNDLE }, inputs)) {
    problems.push(error && messageOf(error));
  }
  return problems;
}

/** Temporal says what differed but not where, so this finds the shortest beginning of the run that fails. */
async function locate(events: HistoryEvent[]) {
  const cuts = [
    ...events.flatMap((event, index) => (event.workflowTaskStartedEventAttributes ? [index + 1] : [])),
    events.length,
  ];
  let [passes, fails] = [-1, cuts.length - 1];
  while (fails - passes > 1) {
    const middle = Math.ceil((passes + fails) / 2);
    const [problem] = await problemsWith([events.slice(0, cuts[middle])]);
    if (problem) fails = middle;
    else passes = middle;
  }
  return { from_event: (cuts[passes] ?? 0) + 1, to_event: cuts[fails] ?? events.length };
}

function linesOf({ file, run, timeline, diverged }: Replayed): string[] {
  const reached = timeline.filter(({ event }) => event < (diverged?.from_event ?? Infinity));
  const verdict = diverged
    ? `DIVERGED in events ${diverged.from_event} to ${diverged.to_event}: ${diverged.reason}`
    : 'Replayed with no divergence.';
  const moments = reached.map(({ event, at, what }) => `${String(event).padStart(6)}  ${at}  ${what}`);
  return [`${file}, run ${run}`, ...moments, verdict, ''].map(harmless);
}

export async function replay(files: string[], options: OutputOptions): Promise<void> {
  const results: Replayed[] = [];
  for (const file of files) {
    const runs = await readRuns(file);
    const problems = await problemsWith(runs);
    for (const [index, events] of runs.entries()) {
      const reason = problems[index];
      const diverged = reason === undefined ? undefined : { ...(await locate(events)), reason };
      results.push({ file, run: index + 1, timeline: timelineOf(events), diverged });
    }
  }
  const ok = results.every((result) => !result.diverged);
  print(options, { ok, runs: results }, () => results.flatMap(linesOf).slice(0, -1));
  if (!ok) process.exitCode = 1;
}
