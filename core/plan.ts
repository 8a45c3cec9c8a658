import { ACTIONS, type Action, READING, type ScreenFormat, type Traits } from './actions.js';
import type { StepResult } from './api/resources.js';
import type { Policy } from './checks.js';
import type { Failure } from './errors.js';

export interface LookTask {
  type: 'observe';
  format: ScreenFormat;
  /** The longest side of the screenshot, when one is wanted. */
  screenshotSide?: number;
  /** The refs are drawn on the screenshot. */
  marks?: boolean;
  /** The look follows an action, so it waits for the screen to settle. */
  attached?: true;
}

/** One thing that a call asks for. Most tasks take one step, and a scroll may take several. */
export type Task = Action | LookTask | { type: 'start' } | { type: 'apps' } | { type: 'handback' };
export type TaskOf<Type extends Task['type']> = Extract<Task, { type: Type }>;

const TRAITS: { [Type in Task['type']]: Traits<TaskOf<Type>> } = {
  ...ACTIONS,
  start: { needs: [], costs: 'start', changes: 'phone', readsTree: false, long: false, risk: 'safe' },
  handback: READING,
  observe: READING,
  apps: { ...READING, readsTree: false },
};

export function traitsOf(task: Task) {
  const { long, ...traits } = TRAITS[task.type] as Traits<Task>;
  return { ...traits, long: typeof long === 'function' ? long(task) : long };
}

/** One call, as the API hands it to a worker: through the database, encrypted. */
export interface Plan {
  requestId: string;
  policy: Policy;
  tasks: Task[];
  /** The owner, on a call made in a takeover. */
  actor?: string;
  waitForOwnerMs?: number;
  /** What a task that takes several steps has handed to its next one. Any worker may take that step. */
  carried?: { task: number; value: unknown };
}

export type TaskResult = StepResult | (Failure & { ok: false; denied?: true });

export function attachedLook(format: ScreenFormat | undefined): LookTask[] {
  return format ? [{ type: 'observe', format, attached: true }] : [];
}

/** The first failure stops a plan, except that a session whose first launch fails still opens. */
export function planFinished(plan: Plan, results: TaskResult[]): boolean {
  if (results.length === plan.tasks.length) return true;
  const firstLaunch = plan.tasks[0]?.type === 'start' && results.length === 2;
  return results.at(-1)?.ok === false && !firstLaunch;
}
