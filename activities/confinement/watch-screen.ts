import { setTimeout as sleep } from 'node:timers/promises';
import { obstacleTo } from '../../core/admission.js';
import { permissionDenial } from '../../core/checks.js';
import { cancelled, Denial } from '../../core/errors.js';
import type { StepOutcome } from '../../core/step.js';
import { isCancelled } from '../../store/cancel-command.js';
import { DatabaseUnavailable } from '../../store/database.js';
import { readSessionState } from '../../store/session-state.js';
import type { ConfinedScreen, Fences, StepContext } from '../actions/action.js';
import { CrashInFront, reportCrash } from './crashes.js';
import { MissingTree, readScreen } from './read-screen.js';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 400;
const AUTHORITY_CHECK_MS = 400;

/** Reads the screen until `isDone` accepts it, and stops early if the lease dies. Returns undefined after the timeout. */
export async function watchScreen(
  context: StepContext,
  timeoutMs: number,
  fences: Fences,
  isDone: (screen: ConfinedScreen) => boolean,
): Promise<StepOutcome | undefined> {
  const endsAt = performance.now() + timeoutMs - waitedMs(context);
  const done = new AbortController();

  async function poll(): Promise<StepOutcome | undefined> {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
      try {
        const screen = await readScreen(context);
        if (isDone(screen)) return { foreground: screen.foreground };
      } catch (error) {
        done.signal.throwIfAborted();
        if (error instanceof CrashInFront) return reportCrash(context, error.app, fences.fresh());
        // While another app is in front, or the tree is missing, nothing appears and nothing is gone.
        const elsewhere = error instanceof Denial && error.code === 'app_not_allowed';
        if (!elsewhere && !(error instanceof MissingTree && performance.now() < endsAt)) throw error;
      }
      const remainingMs = endsAt - performance.now();
      if (remainingMs <= 0) return undefined;
      await sleep(Math.min(pauseMs, remainingMs), undefined, done);
    }
  }

  const outcome = await Promise.race([poll(), rejectWhenLeaseDies(context, done.signal)]).finally(() => done.abort());
  // The owner may have taken over since the last check, and then what the last read showed is theirs.
  await requireLease(context);
  return outcome;
}

/** Lets time pass without reading the screen, and stops early if the lease dies. */
export async function pause(context: StepContext, durationMs: number): Promise<StepOutcome> {
  const done = new AbortController();
  const timer = sleep(Math.max(0, durationMs - waitedMs(context)), undefined, done);
  await Promise.race([timer, rejectWhenLeaseDies(context, done.signal)]).finally(() => done.abort());
  const foreground = await context.phone.foreground();
  await requireLease(context);
  return { foreground };
}

/** The step may have been begun by a worker that has since stopped. */
function waitedMs({ session: { now, admitted_at, open_step } }: StepContext): number {
  return open_step && admitted_at ? now.getTime() - admitted_at.getTime() : 0;
}

async function rejectWhenLeaseDies(context: StepContext, signal: AbortSignal): Promise<never> {
  for (;;) {
    await sleep(AUTHORITY_CHECK_MS, undefined, { signal });
    // A wait changes nothing, so another worker can take it up.
    context.shutdownSignal.throwIfAborted();
    const commandId = (await requireLease(context))?.open_step?.command_id;
    // If this cannot be read, the next round asks again.
    if (commandId && (await isCancelled(context.store.db, commandId).catch(() => false))) throw cancelled();
  }
}

async function requireLease({ store, session: { id }, byOwner, mode }: StepContext) {
  const session = await readSessionState(store.db, id).catch((error) => {
    if (!(error instanceof DatabaseUnavailable)) throw error;
  });
  if (!session) return;
  // Running out of budget does not stop this step, which is paid for.
  const paidFor = session.end_reason === 'token_exhausted' && !session.interrupted;
  const obstacle = obstacleTo(
    paidFor ? { ...session, end_reason: null } : session,
    byOwner ? session.owner : undefined,
  );
  const failure = obstacle ?? (!byOwner && permissionDenial(session, mode));
  if (failure) throw failure;
  return session;
}
