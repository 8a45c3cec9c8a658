import { setTimeout as sleep } from 'node:timers/promises';
import { type ActionOf, DEFAULT_WAIT_MS, type Target } from '../../core/actions.js';
import { Denial, permissionDenial } from '../../core/checks.js';
import { FabricError } from '../../core/errors.js';
import { sessionEnded } from '../../core/lifecycle.js';
import { describeTarget, isPresent } from '../../core/screen/targets.js';
import { DatabaseUnavailable } from '../../store/database.js';
import { readLease } from '../../store/ledger.js';
import type { Ending, Fences, Proposal, StepContext } from './proposal.js';
import { CrashInFront, reportCrash, see } from './sight.js';
import { auditedTarget } from './typed-text.js';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 400;
const WATCH_MS = 400;

/** Resolves when the lease has lost its authority. Running out of budget does not count: this wait is paid for. */
async function watchLease({ store, lease: { id }, mode, leaving }: StepContext, done: AbortSignal): Promise<Ending> {
  for (;;) {
    await sleep(WATCH_MS, undefined, { signal: done });
    // A wait changes nothing, so another worker can take it up.
    leaving.throwIfAborted();
    const lease = await readLease(store.db, id).catch((error) =>
      error instanceof DatabaseUnavailable ? null : Promise.reject(error),
    );
    if (!lease) continue;
    const paidFor = lease.end_reason === 'token_exhausted' && !lease.interrupted;
    if (lease.end_reason && !paidFor) return { failure: sessionEnded(lease.end_reason) };
    if (lease.expires_at <= lease.now) return { failure: sessionEnded(lease.lapse_reason) };
    const failure = permissionDenial(lease, mode);
    if (failure) return { failure };
  }
}

interface Watch {
  target: Target;
  gone: boolean;
  timeoutMs: number;
  endsAt: number;
}

async function watchScreen(context: StepContext, watch: Watch, fences: Fences, done: AbortSignal): Promise<Ending> {
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
    try {
      const { layout, foreground } = await see(context);
      if (isPresent(layout, watch.target, context.refs()) !== watch.gone) return { foreground };
    } catch (error) {
      done.throwIfAborted();
      if (error instanceof CrashInFront) return reportCrash(context, error.app, fences.fresh());
      // While another app is in front, nothing appears and nothing is gone.
      if (!(error instanceof Denial && error.code === 'app_not_allowed')) throw error;
    }
    const remainingMs = watch.endsAt - performance.now();
    if (remainingMs <= 0) {
      const what = `${describeTarget(watch.target)} ${watch.gone ? 'was still there' : 'did not appear'}`;
      return { failure: new FabricError('WaitTimeout', `${what} after ${watch.timeoutMs} ms. Look at the screen.`) };
    }
    await sleep(Math.min(pauseMs, remainingMs), undefined, { signal: done });
  }
}

/** `elapsedMs` is how long an earlier worker had waited already. */
export function proposeWait(context: StepContext, request: ActionOf<'wait'>, elapsedMs = 0) {
  const { gone = false, timeout: timeoutMs = DEFAULT_WAIT_MS } = request;
  const target = request.target ?? { text: request.text };
  context.draft.target = auditedTarget(context, target);
  if (gone) context.draft.detail = 'gone';
  return {
    price: 'look',
    async run(fences) {
      const done = new AbortController();
      const watch = { target, gone, timeoutMs, endsAt: performance.now() + timeoutMs - elapsedMs };
      try {
        return await Promise.race([watchScreen(context, watch, fences, done.signal), watchLease(context, done.signal)]);
      } finally {
        done.abort();
      }
    },
  } satisfies Proposal;
}
