import type { Observation, StepResult } from '../../core/api/resources.js';
import { policyOf } from '../../core/checks.js';
import { FabricError, type Failure } from '../../core/errors.js';
import type { Plan, Task, TaskResult } from '../../core/plan.js';
import type { Request } from './handler.js';

/** What the handlers of steps share: turning a request into a plan, and its results into an answer. */

export const planOf = ({ requestId, settings }: Request, tasks: Task[]): Plan => ({
  requestId,
  policy: policyOf(settings),
  tasks,
});

export function idempotencyOf({ idempotencyKey: key, input }: Request, scope: string, kind: string) {
  return key === undefined ? undefined : { scope, key, request: [kind, input] };
}

export const failureOf = ({ error, message, details }: Failure): Failure => ({ error, message, details });

export function resultOf<Result extends StepResult>(outcome: TaskResult | undefined): Result {
  if (outcome?.ok) return outcome as Result;
  throw outcome ? FabricError.from(outcome) : new Error('A finished command has no outcome');
}

/** A look that was refused does not undo the action before it. */
export function lookOf(outcome: TaskResult | undefined) {
  if (!outcome) return {};
  if (!outcome.ok) return { observation_error: failureOf(outcome) };
  return { observation: outcome as Observation };
}

/** The look is the later step, so it knows best what is left and where the phone is. */
export function latest(outcomes: TaskResult[]) {
  const { package: app, screen, budget_remaining } = resultOf(outcomes.findLast((it) => it.ok));
  return { package: app, screen, budget_remaining };
}
