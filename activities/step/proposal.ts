import type { Permission } from '../../core/caveats.js';
import type { Denial, Policy } from '../../core/checks.js';
import type { FabricError } from '../../core/errors.js';
import type { Foreground, Layout } from '../../core/screen/model.js';
import type { RefTable, View } from '../../core/screen/view.js';
import type { Lease } from '../../store/ledger.js';
import type { Store } from '../../store/store.js';
import type { Fence, Phone } from '../devices/phone.js';

/** A step is first proposed, by reading the phone. Only admission lets it run. */

export interface StepContext {
  store: Store;
  phone: Phone;
  lease: Lease;
  mode: Policy['mode'];
  refs(): RefTable | null;
  /** How many steps this task has taken already. */
  repeats: number;
  /** Aborted when the worker is shutting down. */
  leaving: AbortSignal;
  /** Filled in as the step is worked out, so that a refusal is audited with as much as was known. */
  draft: Draft;
}

export interface Draft {
  type: string;
  target: string | null;
  detail: string | null;
  /** Checked at admission, against the authority of that moment. */
  needs: Permission[];
  /** The hash of the text that the step types. */
  typed?: string;
}

export type Ending =
  | {
      foreground: Foreground;
      /** More fields for the answer. */
      answer?: object;
      look?: { view: View; layout: Layout };
      /** The task goes on with another step. */
      again?: true;
    }
  | { failure: FabricError }
  /** The action went through, and led somewhere that the lease may not be. */
  | { trespass: Denial; into: string | null };

export type Run = (fence: Fences) => Promise<Ending>;

/** `admitted` guards the step's own input. `fresh` is for tidying up after it, which may come later than its deadline. */
export interface Fences {
  admitted: Fence;
  fresh(): Fence;
}

export type Proposal =
  { denial: Denial } | { price: 'look' | 'free'; ending: Ending } | { price: 'start' | 'action' | 'look'; run: Run };
