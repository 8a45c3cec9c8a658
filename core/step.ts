import type { StepFacts } from './caveats.js';
import type { Policy } from './checks.js';
import type { Failure, Refusal } from './errors.js';
import type { Hold } from './owner-requests.js';
import type { Foreground, Layout } from './screen/model.js';
import type { View } from './screen/view.js';

/** A step as plain data: what it would do, and how it went. */

/** What a step's audit row will say. */
export interface AuditDraft {
  type: string;
  target: string | null;
  detail: string | null;
}

export interface StepSuccess {
  foreground: Foreground;
  /** More fields for the answer. */
  answer?: object;
  look?: { view: View; layout: Layout };
  /** The task goes on with another step. */
  again?: true;
  /** Plain data for that step. */
  carried?: unknown;
}

export type StepOutcome =
  | StepSuccess
  | { failure: Failure }
  /** The action went through, and led somewhere that the lease may not be. */
  | { violation: Refusal; into: string | null };

/** A step that has read the phone and sent it nothing. It is refused, or already over, or has an effect to execute. */
export type PreparedStep = AuditDraft &
  StepFacts & { price: keyof Policy['costs'] | 'free'; hold?: Hold } & (
    | { refusal: Refusal }
    | { outcome: StepOutcome }
    | { effect: unknown }
  );
