import type { Effect, Evidence, StepRow } from '../evidence.js';
import type { Attempt, Call, History } from '../history.js';

export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

export const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

/** The results of the steps that an answer reports as done, in the call's order. */
export function resultsOf({ kind }: Call, { answer }: Attempt): { seq: number }[] {
  if (kind === 'batch') return answer?.body.results ?? answer?.body.details?.results ?? [];
  return kind === 'act' && answer?.status === 200 ? [answer.body] : [];
}

export const isIncrement = (effect: Effect) => effect.type === 'tap' && effect.label === 'Increment';
export const stepName = (step: { session_id: string | null; seq: number }) => `step ${step.seq} of ${step.session_id}`;

/** Everything that the checks read: what the clients were told, and what really happened. */
export class Run {
  private readonly steps: Map<string, StepRow[]>;
  private readonly effects: Map<string | null, Effect[]>;

  constructor(
    readonly history: History,
    readonly evidence: Evidence,
    readonly maxSessions: number,
  ) {
    this.steps = groupBy(evidence.steps, (step) => step.session_id);
    this.effects = groupBy(evidence.effects, (effect) => effect.session_id);
  }

  stepsOf(sessionId: string): StepRow[] {
    return this.steps.get(sessionId) ?? [];
  }

  admittedOf(sessionId: string): StepRow[] {
    return this.stepsOf(sessionId).filter((step) => step.admission !== 'denied');
  }

  effectsOf(sessionId: string): Effect[] {
    return this.effects.get(sessionId) ?? [];
  }

  *answers() {
    for (const call of this.history.calls) {
      for (const attempt of call.attempts) if (attempt.answer) yield { call, attempt, ...attempt.answer };
    }
  }
}

/** Yields a line for each violation. */
export type Check = (run: Run) => Iterable<string>;
