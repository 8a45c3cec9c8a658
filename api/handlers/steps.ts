import { setTimeout as sleep } from 'node:timers/promises';
import type { AppList, Observation, StartedSession, StepResult } from '../../core/api/resources.js';
import { policyOf } from '../../core/checks.js';
import { FabricError, type Failure, forbidden, outcomeUnknown } from '../../core/errors.js';
import { isUuid } from '../../core/fields.js';
import { sessionEnded, tokenDead } from '../../core/lifecycle.js';
import { attachedLook, type Outcome, type Plan, planIsLong, type Task } from '../../core/plan.js';
import { enqueue, findByKey } from '../../store/commands.js';
import { DatabaseUnavailable } from '../../store/database.js';
import { endSession, type SessionKey } from '../../store/end-sessions.js';
import { type Leased, type LeaseRequest, leasePhone } from '../../store/leasing.js';
import type { Store } from '../../store/store.js';
import { presentedToken } from '../callers.js';
import type { Handlers, Request } from './handler.js';
import { sessionView } from './sessions.js';

const DEFAULT_SCREENSHOT_SIDE = 1024;
// A phone that is being cleaned, or a worker that is starting, is worth a short wait.
const LEASE_PATIENCE_MS = 3000;
const ABANDON_PATIENCE_MS = 500;

const planOf = ({ requestId, settings, relay }: Request, tasks: Task[]): Plan => ({
  requestId,
  replyTo: relay.replyTo,
  policy: policyOf(settings),
  tasks,
});

function idempotencyOf({ idempotencyKey: key, input }: Request, scope: string, kind: string) {
  return key === undefined ? undefined : { scope, key, request: [kind, input] };
}

async function runPlan(request: Request, kind: string, tasks: Task[]): Promise<Outcome[]> {
  const { store, relay, workflows, id: sessionId, requestId } = request;
  const token = presentedToken(request.caller);
  relay.refuseIfSaturated();
  const plan = planOf(request, tasks);
  const idempotency = idempotencyOf(request, sessionId, kind);
  const slot =
    isUuid(sessionId) && (await enqueue(store.db, store.keyring, { sessionId, tokenId: token.id, plan, idempotency }));
  if (!slot) throw forbidden('session');
  const command = slot.added
    ? { id: slot.id, finished: false }
    : idempotency && (await findByKey(store.db, store.keyring, idempotency));
  if (!command) {
    if (slot.end_reason) throw sessionEnded(slot.end_reason);
    throw new FabricError('device_busy', 'The phone has one call running and 8 waiting. Wait for their answers.');
  }
  const long = planIsLong(plan);
  const ref = { id: command.id, kind, ...(long && { long }) };
  const send = (updateId: string, signal: AbortSignal) => workflows.send(sessionId, ref, updateId, signal);
  return relay.deliver({ commandId: command.id, requestId, long, finished: command.finished, send });
}

const failureOf = ({ error, message, details }: Failure): Failure => ({ error, message, details });

function resultOf<Result extends StepResult>(outcome: Outcome | undefined): Result {
  if (outcome?.ok) return outcome as Result;
  throw outcome ? FabricError.from(outcome) : new Error('A finished command has no outcome');
}

/** A look that was refused does not undo the action before it. */
function lookOf(outcome: Outcome | undefined) {
  if (!outcome) return {};
  if (!outcome.ok) return { observation_error: failureOf(outcome) };
  return { observation: outcome as Observation };
}

/** The look is the later step, so it knows best what is left and where the phone is. */
function latest(outcomes: Outcome[]) {
  const { package: app, screen, budget_remaining } = resultOf(outcomes.findLast((it) => it.ok));
  return { package: app, screen, budget_remaining };
}

async function lease(store: Store, request: LeaseRequest): Promise<Leased> {
  const giveUpAt = performance.now() + LEASE_PATIENCE_MS;
  for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 2, 200)) {
    const result = await leasePhone(store, request);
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

function launchOf(outcome: Outcome | undefined): Pick<StartedSession, 'launch'> {
  if (!outcome) return {};
  return {
    launch: outcome.ok ? { outcome: 'ok' } : { outcome: outcome.denied ? 'denied' : 'error', ...failureOf(outcome) },
  };
}

export const stepHandlers: Handlers<'start' | 'act' | 'batch' | 'observe' | 'apps'> = {
  async start(request) {
    const { store, settings, relay, workflows, input, requestId } = request;
    const token = presentedToken(request.caller);
    relay.refuseIfSaturated();
    const launch: Task[] = input.launch ? [{ type: 'launch', package: input.launch }] : [];
    const plan = planOf(request, [{ type: 'start' }, ...launch, ...attachedLook(input.observe)]);
    const idempotency = idempotencyOf(request, token.id, 'start');
    const leased = await lease(store, {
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
      const outcomes = await relay.deliver({ commandId: leased.id, requestId, long: false, finished, send });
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

  async act(request) {
    const { observe, ...action } = request.input;
    const outcomes = await runPlan(request, action.type, [action, ...attachedLook(observe)]);
    return { ...resultOf(outcomes[0]), ...latest(outcomes), ...lookOf(outcomes[1]) };
  },

  async batch(request) {
    const { steps, observe } = request.input;
    const outcomes = await runPlan(request, 'batch', [...steps, ...attachedLook(observe)]).catch((error): Outcome[] => {
      if (error instanceof FabricError && error.code === 'session_ended') return [{ ok: false, ...error.toFailure() }];
      throw error;
    });
    const results = outcomes.slice(0, steps.length).filter((outcome) => outcome.ok);
    const stopper = results.length < steps.length ? outcomes[results.length] : undefined;
    if (stopper?.ok === false) throw new FabricError(stopper.error, stopper.message, { ...stopper.details, results });
    return { ok: true, results, ...lookOf(outcomes[steps.length]) };
  },

  async observe(request) {
    const { format = 'json', screenshot, max_side = DEFAULT_SCREENSHOT_SIDE } = request.input;
    const look: Task = { type: 'observe', format, screenshotSide: screenshot ? max_side : undefined };
    return resultOf<Observation>((await runPlan(request, 'observe', [look]))[0]);
  },

  apps: async (request) => resultOf<AppList>((await runPlan(request, 'apps', [{ type: 'apps' }]))[0]),
};
