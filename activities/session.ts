import { Context } from '@temporalio/activity';
import { END_STATUS, type EndReason } from '../core/lifecycle.js';
import { killSession } from '../store/brakes.js';
import { endSession } from '../store/end-sessions.js';
import { revokeToken } from '../store/end-tokens.js';
import { readSessionState } from '../store/session-state.js';
import { type AdvanceOptions, advance, type Report } from './advance.js';
import type { Host } from './host.js';

const HEARTBEAT_MS = 500;
/** Who the record of authority names for a stop that came through Temporal. */
export const TEMPORAL_ACTOR = 'temporal:operator';

const endOf = (endReason: EndReason) => ({ status: END_STATUS[endReason], endReason });

/** The activities of a session's workflow. `runningCommands` holds this process's latest run for each session. */
export function sessionActivities(host: Host, runningCommands: Map<string, Promise<unknown>>) {
  const { store } = host;

  // Temporal may hand a command to this process again while it is still running it, and that run must finish first.
  function advanceInTurn(sessionId: string, commandId: string, options: AdvanceOptions) {
    const start = () => advance(host, sessionId, commandId, options);
    const run = runningCommands.get(sessionId)?.then(start, start) ?? start();
    const forget = () => runningCommands.get(sessionId) === run && runningCommands.delete(sessionId);
    runningCommands.set(sessionId, run);
    run.then(forget, forget);
    return run;
  }

  function advanceLong(sessionId: string, commandId: string, mayWait: boolean) {
    const activity = Context.current();
    const heartbeat = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    return advanceInTurn(sessionId, commandId, { mayRunLong: true, mayWait }).finally(() => clearInterval(heartbeat));
  }

  async function endReasonOf(sessionId: string) {
    return endOf((await readSessionState(store.db, sessionId))?.end_reason ?? 'start_failed');
  }

  return {
    advance: (sessionId: string, commandId: string, mayWait: boolean) =>
      advanceInTurn(sessionId, commandId, { mayRunLong: false, mayWait }),
    advanceLong,

    // A run that release 0.1.0 began calls these two, and expects each to finish its command.
    runCommand: (sessionId: string, commandId: string) =>
      advanceInTurn(sessionId, commandId, { mayRunLong: true, mayWait: false }) as Promise<Report>,
    runLongCommand: (sessionId: string, commandId: string) =>
      advanceLong(sessionId, commandId, false) as Promise<Report>,

    /** Usually the session has ended already, and this only reads why. If not, an operator sent the signal. */
    async stopSession(sessionId: string, { revoke = false } = {}) {
      const session = await readSessionState(store.db, sessionId);
      if (session && revoke && !session.end_reason?.startsWith('token_')) {
        await revokeToken(store, TEMPORAL_ACTOR, {
          id: session.token_id,
          root_id: session.root_id,
          issuer: session.owner,
        });
      } else if (session?.end_reason) return endOf(session.end_reason);
      else if (session) await killSession(store, TEMPORAL_ACTOR, session);
      return endReasonOf(sessionId);
    },

    async expireSession(sessionId: string) {
      const session = await readSessionState(store.db, sessionId);
      if (session && !session.end_reason) {
        const remainingMs = session.expires_at.getTime() - session.now.getTime();
        if (remainingMs > 0) return { remainingMs };
        await endSession(store.db, session, session.lapse_reason);
      }
      return endReasonOf(sessionId);
    },
  };
}

export type SessionActivities = ReturnType<typeof sessionActivities>;
