import { setTimeout as sleep } from 'node:timers/promises';
import type { StartedSession } from '../../core/api/resources.js';
import { FabricError, outcomeUnknown } from '../../core/errors.js';
import { tokenDead } from '../../core/lifecycle.js';
import { attachedLook, type Task, type TaskResult } from '../../core/plan.js';
import { DatabaseUnavailable } from '../../store/database.js';
import { endSession, type SessionKey } from '../../store/end-sessions.js';
import { type Leased, type LeaseRequest, leasePhone } from '../../store/leasing.js';
import type { Store } from '../../store/store.js';
import { presentedToken } from '../callers.js';
import { failureOf, idempotencyOf, latest, lookOf, planOf, resultOf } from './calls.js';
import type { Handlers, Request } from './handler.js';
import { sessionView } from './sessions.js';

// A phone that is being cleaned, or a worker that is starting, is worth a short wait.
const LEASE_PATIENCE_MS = 3000;
const ABANDON_PATIENCE_MS = 500;

/** Starts go one at a time across the fabric, so each attempt waits in its caller's own queue first. */
async function lease({ store, inTurn }: Request, wanted: LeaseRequest): Promise<Leased> {
  const giveUpAt = performance.now() + LEASE_PATIENCE_MS;
  for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 2, 200)) {
    const result = await inTurn(() => leasePhone(store, wanted));
    if (!('refusal' in result)) return result;
    if (!result.soon || performance.now() > giveUpAt) throw result.refusal;
    await sleep(pauseMs);
  }
}

/** The caller never learns this session's id, so no one would end it. Its answer does not wait on a hung database. */
async function abandon(store: Store, session: SessionKey): Promise<void> {
  await Promise.race([endSession(store.db, session, 'start_failed').catch(() => {}), sleep(ABANDON_PATIENCE_MS)]);
}

function startError(error: unknown): unknown {
  if (error instanceof DatabaseUnavailable)
    return outcomeUnknown('The link to the database broke as the session opened.');
  const reason = error instanceof FabricError && error.details?.end_reason;
  const status = (['revoked', 'exhausted', 'expired'] as const).find((it) => reason === `token_${it}`);
  return status ? tokenDead(status) : error;
}

function launchOf(outcome: TaskResult | undefined): Pick<StartedSession, 'launch'> {
  if (!outcome) return {};
  return {
    launch: outcome.ok ? { outcome: 'ok' } : { outcome: outcome.denied ? 'denied' : 'error', ...failureOf(outcome) },
  };
}

export const startHandlers: Handlers<'start'> = {
  async start(request) {
    const { store, settings, commands, workflows, input, requestId } = request;
    const token = presentedToken(request.caller);
    commands.refuseIfSaturated(token.issuer);
    const launch: Task[] = input.launch ? [{ type: 'launch', package: input.launch }] : [];
    const plan = planOf(request, [{ type: 'start' }, ...launch, ...attachedLook(input.observe)]);
    const idempotency = idempotencyOf(request, token.id, 'start');
    const leased = await lease(request, {
      token,
      start: input,
      plan,
      idempotency,
      limits: settings,
    });

    const { session_id: id, host, device_id: device, expires_at: expiresAt, finished } = leased;
    const session = { id, host, device, expiresAt, agent: token.subject, owner: token.issuer };
    const send = (updateId: string, signal: AbortSignal) =>
      workflows.start(session, { id: leased.id, kind: 'start' }, updateId, signal);
    try {
      const outcomes = await commands.deliver({
        commandId: leased.id,
        owner: token.issuer,
        requestId,
        long: false,
        finished,
        send,
        inTurn: request.inTurn,
      });
      resultOf(outcomes[0]);
      return {
        ...(await sessionView(request, id)),
        ...latest(outcomes),
        ...launchOf(input.launch ? outcomes[1] : undefined),
        ...lookOf(input.observe && outcomes[plan.tasks.length - 1]),
      };
    } catch (thrown) {
      const error = startError(thrown);
      const mayRetry = idempotency && error instanceof FabricError && error.code === 'outcome_unknown';
      if (!finished && !mayRetry) await abandon(store, { id, root_id: token.root_id });
      throw error;
    }
  },
};
