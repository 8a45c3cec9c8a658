import { Context } from '@temporalio/activity';
import { END_STATUS, type EndReason } from '../core/lifecycle.js';
import { killSession } from '../store/brakes.js';
import { endSession } from '../store/end-sessions.js';
import { readLease } from '../store/ledger.js';
import { type Host, runCommand } from './step/run-command.js';

const HEARTBEAT_MS = 500;
/** Who the record of authority names for a stop that came through Temporal. */
export const TEMPORAL_ACTOR = 'temporal:operator';

const endOf = (endReason: EndReason) => ({ status: END_STATUS[endReason], endReason });

/** The activities of a session's workflow. `runningCommands` holds the sessions that this process is running a command of. */
export function sessionActivities(host: Host, runningCommands: Map<string, Promise<unknown>>) {
  const { store } = host;

  // Temporal may hand a command to this process again while it is still running it, and that run must finish first.
  function runInTurn(sessionId: string, commandId: string, answerEarly: boolean) {
    const start = () => runCommand(host, sessionId, commandId, answerEarly);
    const run = runningCommands.get(sessionId)?.then(start, start) ?? start();
    const forget = () => runningCommands.get(sessionId) === run && runningCommands.delete(sessionId);
    runningCommands.set(sessionId, run);
    run.then(forget, forget);
    return run;
  }

  async function endReasonOf(sessionId: string) {
    return endOf((await readLease(store.db, sessionId))?.end_reason ?? 'start_failed');
  }

  return {
    runCommand: runInTurn,

    async runLongCommand(sessionId: string, commandId: string, answerEarly: boolean) {
      const activity = Context.current();
      const heartbeat = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
      try {
        return await runInTurn(sessionId, commandId, answerEarly);
      } finally {
        clearInterval(heartbeat);
      }
    },

    /** Usually the session has ended already, and this only reads why. If not, an operator sent the signal. */
    async stopSession(sessionId: string) {
      const lease = await readLease(store.db, sessionId);
      if (lease?.end_reason) return endOf(lease.end_reason);
      if (lease) await killSession(store, TEMPORAL_ACTOR, lease);
      return endReasonOf(sessionId);
    },

    async expireSession(sessionId: string) {
      const lease = await readLease(store.db, sessionId);
      if (lease && !lease.end_reason) {
        const remainingMs = lease.expires_at.getTime() - lease.now.getTime();
        if (remainingMs > 0) return { remainingMs };
        await endSession(store.db, lease, lease.lapse_reason);
      }
      return endReasonOf(sessionId);
    },
  };
}

export type SessionActivities = ReturnType<typeof sessionActivities>;
