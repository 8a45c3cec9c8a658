import { setTimeout as sleep } from 'node:timers/promises';
import type { Action, ActResult, ErrorCode, Phone, RequestOf } from '../../client/index.js';
import { MAX_WAIT_MS } from '../../core/actions.js';
import { FabricError } from '../../core/errors.js';
import { type Element, selectorIn } from '../../core/flows/commands.js';

/** Maestro's waits, on a leased phone. Each is tried at once first, so a command that is on time costs one read. */

export const LOOKUP_MS = 17_000;
const OPTIONAL_LOOKUP_MS = 7000;
const PAUSE_MS = 250;
// Maestro looks for this long before it takes an element to be absent, so that one which an input brings up is seen.
const TIME_TO_APPEAR_MS = 500;

/** The element may still be on its way, or another app may be about to leave the front. */
const NOT_YET: ErrorCode[] = ['SelectorNotFound', 'AssertionFailed', 'element_covered', 'not_editable'];

const isAnotherAppInFront = (error: FabricError) => error.code === 'app_not_allowed';
export const isNotYet = (error: unknown) => error instanceof FabricError && NOT_YET.includes(error.code);
export const targetOf = (element: Element) => ({ match: selectorIn(element) });

export class FlowPhone {
  private lastInputAtMs = performance.now();

  constructor(
    readonly phone: Phone,
    private readonly lookupMs: number,
    readonly signal: AbortSignal,
  ) {}

  async act(action: RequestOf<'act'>): Promise<ActResult> {
    const result = await this.phone.act(action, { signal: this.signal });
    if (action.type !== 'assert') this.lastInputAtMs = performance.now();
    return result;
  }

  pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.signal });
  }

  /** As in Maestro, the time counts from the last input, so that several conditions in a row share one wait. */
  patienceMs(optional = false): number {
    const allowedMs = optional ? Math.min(OPTIONAL_LOOKUP_MS, this.lookupMs) : this.lookupMs;
    return Math.max(0, allowedMs - (performance.now() - this.lastInputAtMs));
  }

  /** Throws AssertionFailed unless the element comes, or goes, in time. */
  async expect(element: Element, visible: boolean, timeoutMs: number): Promise<ActResult> {
    const endsAtMs = performance.now() + timeoutMs;
    if (!visible) await this.pause(Math.max(0, this.lastInputAtMs + TIME_TO_APPEAR_MS - performance.now()));
    for (let timeout = 0; ; ) {
      try {
        return await this.act({ type: 'assert', target: targetOf(element), visible, timeout });
      } catch (error) {
        timeout = Math.min(MAX_WAIT_MS, Math.ceil(endsAtMs - performance.now()));
        const mayPass = error instanceof FabricError && (isNotYet(error) || isAnotherAppInFront(error));
        if (!mayPass || timeout <= 0) throw error;
      }
    }
  }

  /** Sends an action again while its element is not there. An action that failed in that way sent the phone nothing. */
  async actWhenReady(action: Action, element: Element | undefined, timeoutMs: number): Promise<ActResult> {
    const endsAtMs = performance.now() + timeoutMs;
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.act(action);
      } catch (error) {
        const remainingMs = endsAtMs - performance.now();
        if (!isNotYet(error) || remainingMs <= 0) throw error;
        if (!element || attempt > 0) await this.pause(Math.min(PAUSE_MS, remainingMs));
        // After a timeout, the last attempt says what is wrong by then.
        if (element)
          await this.expect(element, true, remainingMs).catch((late) => isNotYet(late) || Promise.reject(late));
      }
    }
  }
}
