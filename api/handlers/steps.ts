import type { AppList, Observation } from '../../core/api/resources.js';
import { batchError, FabricError, forbidden } from '../../core/errors.js';
import { isUuid } from '../../core/fields.js';
import { sessionEnded } from '../../core/lifecycle.js';
import { DEFAULT_WAIT_FOR_OWNER_MS, notInTakeover, ownerInControl } from '../../core/owner-requests.js';
import { attachedLook, type Task, type TaskResult, traitsOf } from '../../core/plan.js';
import { enqueue, eraseResults, findByKey } from '../../store/commands.js';
import { findSession } from '../../store/sessions.js';
import { presentedToken } from '../callers.js';
import { idempotencyOf, latest, lookOf, planOf, resultOf } from './calls.js';
import type { Handlers, Request } from './handler.js';

const DEFAULT_SCREENSHOT_SIDE = 1024;

/** An agent calls with the session's token. With none, only the session's owner gets further. */
async function partyOf(request: Request): Promise<{ owner: string; tokenId: string; actor?: string }> {
  const { store, caller, id } = request;
  const session = !caller.token && isUuid(id) ? await findSession(store.db, caller, id) : undefined;
  if (session && session.owner === caller.owner)
    return { owner: session.owner, tokenId: session.token_id, actor: caller.id };
  const token = presentedToken(caller);
  return { owner: token.issuer, tokenId: token.id };
}

export async function runPlan(
  request: Request,
  kind: string,
  tasks: Task[],
  waitForOwnerMs = DEFAULT_WAIT_FOR_OWNER_MS,
): Promise<TaskResult[]> {
  const { store, commands, workflows, id: sessionId, requestId, signal } = request;
  const { owner, tokenId, actor } = await partyOf(request);
  commands.refuseIfSaturated(owner);
  const plan = { ...planOf(request, tasks), actor, waitForOwnerMs };
  // Not even a hash is kept of what an owner sends, and an agent cannot use its owner's keys.
  const idempotency = actor
    ? idempotencyOf({ ...request, input: { actor } }, sessionId, kind)
    : idempotencyOf(request, sessionId, kind);
  const call = { sessionId, tokenId, plan, idempotency, asyncCommit: true };
  const slot = isUuid(sessionId) && (await enqueue(store.db, store.keyring, call));
  if (!slot) throw forbidden('session');
  const command = slot.added
    ? { id: slot.id, finished: false }
    : idempotency && (await findByKey(store.db, store.keyring, idempotency));
  if (!command) {
    if (slot.end_reason) throw sessionEnded(slot.end_reason);
    if (slot.taken_over !== (actor !== undefined)) throw actor ? notInTakeover() : ownerInControl();
    throw new FabricError('device_busy', 'The phone has one call running and 8 waiting. Wait for their answers.');
  }
  const long = request.caller.token?.has_rules || tasks.some((task) => traitsOf(task).long || task.type === 'ask');
  const ref = { id: command.id, kind, readOnly: tasks.every((task) => traitsOf(task).changes === 'nothing') };
  const send = (updateId: string, signal: AbortSignal) => workflows.send(sessionId, ref, updateId, signal);
  const results = await commands.deliver({
    commandId: command.id,
    owner,
    requestId,
    long,
    finished: command.finished,
    send,
    inTurn: request.inTurn,
    signal,
  });
  // The step has run, so a failure here must not tell the owner to send it again. The row is purged in any case.
  if (actor) await eraseResults(store.db, command.id).catch(() => {});
  return results;
}

export const stepHandlers: Handlers<'act' | 'batch' | 'observe' | 'apps'> = {
  async act(request) {
    const { observe, wait_for_owner, ...action } = request.input;
    const outcomes = await runPlan(request, action.type, [action, ...attachedLook(observe)], wait_for_owner);
    return { ...resultOf(outcomes[0]), ...latest(outcomes), ...lookOf(outcomes[1]) };
  },

  async batch(request) {
    const { steps, observe, wait_for_owner } = request.input;
    const outcomes = await runPlan(request, 'batch', [...steps, ...attachedLook(observe)], wait_for_owner).catch(
      (error): TaskResult[] => {
        if (error instanceof FabricError && error.code === 'session_ended')
          return [{ ok: false, ...error.toFailure() }];
        throw error;
      },
    );
    const results = outcomes.slice(0, steps.length).filter((outcome) => outcome.ok);
    const stopper = results.length < steps.length ? outcomes[results.length] : undefined;
    if (stopper?.ok === false) throw batchError(stopper, results);
    return { ok: true, results, ...lookOf(outcomes[steps.length]) };
  },

  async observe(request) {
    const { format = 'json', screenshot, marks, max_side = DEFAULT_SCREENSHOT_SIDE } = request.input;
    const look: Task = { type: 'observe', format, marks, screenshotSide: screenshot || marks ? max_side : undefined };
    return resultOf<Observation>((await runPlan(request, 'observe', [look]))[0]);
  },

  apps: async (request) => resultOf<AppList>((await runPlan(request, 'apps', [{ type: 'apps' }]))[0]),
};
