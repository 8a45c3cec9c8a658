import type { Action, ScreenFormat } from './actions.js';
import type { StepResult } from './api/resources.js';
import type { Policy } from './checks.js';
import type { Failure } from './errors.js';

export interface LookTask {
  type: 'observe';
  format: ScreenFormat;
  /** The longest side of the screenshot, when one is wanted. */
  screenshotSide?: number;
  /** Follows an action, so it waits for the screen to settle. */
  attached?: true;
}

export type Task = Action | LookTask | { type: 'start' } | { type: 'apps' };

/** One call, as the API hands it to a worker: through the database, encrypted. */
export interface Plan {
  requestId: string;
  policy: Policy;
  tasks: Task[];
}

/** How one task went. A look's result carries its tree. */
export type Outcome = StepResult | (Failure & { ok: false; denied?: true });

export function attachedLook(format: ScreenFormat | undefined): LookTask[] {
  return format ? [{ type: 'observe', format, attached: true }] : [];
}

/** The first failure stops a plan, except that a session whose first launch fails still opens. */
export function planFinished(plan: Plan, outcomes: Outcome[]): boolean {
  if (outcomes.length === plan.tasks.length) return true;
  const firstLaunch = plan.tasks[0]?.type === 'start' && outcomes.length === 2;
  return outcomes.at(-1)?.ok === false && !firstLaunch;
}

/** Long plans run as heartbeating activities, so that they hold up no signal or timer. */
export function planIsLong(plan: Plan): boolean {
  return plan.tasks.some((it) => it.type === 'wait' || it.type === 'install' || (it.type === 'scroll' && it.until));
}
