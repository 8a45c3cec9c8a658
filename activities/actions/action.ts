import type { Target } from '../../core/actions.js';
import type { InputRisk } from '../../core/approval.js';
import type { StepFacts } from '../../core/caveats.js';
import type { Policy } from '../../core/checks.js';
import type { Confined } from '../../core/confine.js';
import type { Hidden } from '../../core/hidden-fields.js';
import type { Task } from '../../core/plan.js';
import type { Foreground, Layout, Rect } from '../../core/screen/model.js';
import type { Resolved } from '../../core/screen/targets.js';
import type { RefTable } from '../../core/screen/view.js';
import type { AuditDraft, StepOutcome, StepSuccess } from '../../core/step.js';
import type { TypedText } from '../../core/typed-text.js';
import type { SessionState } from '../../store/session-state.js';
import type { Store } from '../../store/store.js';
import type { Fence, Input, PhoneDriver } from '../devices/phone.js';

/** How one kind of step works. Either half may throw a FabricError, which becomes the step's result. */
export interface ActionModule<Task, Effect = InputEffect> {
  /** Reads the phone and sends it nothing. A step that needs no input gives its outcome here, and costs one look. */
  prepare(context: StepContext, task: Task): Promise<{ effect: Effect } | { outcome: StepSuccess }>;
  /** Runs once the step is admitted and on record. The effect is plain data. */
  execute(context: StepContext, effect: Effect, fences: Fences): Promise<StepOutcome>;
}

/** The usual effect: one input, and what was in front before it. */
export interface InputEffect {
  input: Input;
  before: Foreground;
}

/** The module of a step that is over once it has read the phone. */
export function readingModule<Task>(
  read: (context: StepContext, task: Task) => Promise<StepSuccess>,
): ActionModule<Task, never> {
  return {
    prepare: async (context, task) => ({ outcome: await read(context, task) }),
    execute: async (_, none) => none,
  };
}

export interface StepContext {
  store: Store;
  phone: PhoneDriver;
  session: SessionState;
  mode: Policy['mode'];
  refs: RefTable | null;
  /** How many steps this task has taken already. */
  repeats: number;
  /** What the task's last step handed on. */
  carried: unknown;
  /** The tasks of the call that come after this one. */
  laterTasks: Task[];
  /** The call's next task begins by reading the screen, so a driver may start on that early. */
  readFollows: boolean;
  shutdownSignal: AbortSignal;
  /** This is filled in as the step is worked out, so that a refusal is audited with as much as was known. */
  draft: AuditDraft;
  notes: StepNotes;
  /** The step is the owner's, in a takeover. */
  byOwner: boolean;
  /** Tells admission what the step reaches or needs, and throws the denial at once if the token would refuse it. */
  declare(facts: Partial<StepFacts>): void;
  /** Text from the screen or the agent must pass through one of these before it goes into the draft. */
  mask(label: string): string;
  auditedTarget(target: Target): string;
  rememberTyped(...texts: string[]): void;
}

/** `admitted` guards the step's own input. `fresh` is for tidying up after it, which may come later than its deadline. */
export interface Fences {
  admitted: Fence;
  fresh(): Fence;
}

/** What a step has learnt so far. */
export interface StepNotes {
  typed: TypedText;
  /** A further change to `typed`, which is made only if the step is admitted. */
  typedIfRun?: (typed: TypedText) => TypedText;
  hidden: Hidden;
  risk: InputRisk;
  /** The step needs approval, whether or not a rule names its app. */
  needsApproval?: boolean;
  foreground?: Foreground;
  screen?: ConfinedScreen;
  found?: Resolved;
  ask?: { kind: 'question' | 'takeover'; message: string };
}

export interface ConfinedScreen extends Confined {
  foreground: Foreground;
  /** Where a picture would show hidden text. */
  blanked: Rect[];
  /** The owner is also shown a hidden field that holds the agent's own text, so that no agent can hide what it entered. */
  forOwner(): { layout: Layout; blanked: Rect[] };
}
