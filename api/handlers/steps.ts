import type { AppList, Observation } from '../../core/api/resources.js';
import { batchError, FabricError, forbidden } from '../../core/errors.js';
import { isUuid } from '../../core/fields.js';
import { sessionEnded } from '../../core/lifecycle.js';
import { attachedLook, type Task, type TaskResult, traitsOf } from '../../core/plan.js';
import { enqueue, findByKey } from '../../store/commands.js';
import { presentedToken } from '../callers.js';
import { idempotencyOf, latest, lookOf, planOf, resultOf } from './calls.js';
import type { Handlers, Request } from './handler.js';

const DEFAULT_SCREENSHOT_SIDE = 1024;
async function runPlan(request: Request, kind: string, tasks: Task[]): Promise<TaskResult[]> {
  const { store, commands, workflows, id: sessionId, requestId } = request;
  const token = presentedToken(request.caller);
  commands.refuseIfSaturated(token.issuer);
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
  const long = tasks.some((task) => traitsOf(task).long);
  const ref = { id: command.id, kind };
  const send = (updateId: string, signal: AbortSignal) => workflows.send(sessionId, ref, updateId, signal);
  return commands.deliver({
    commandId: command.id,
    owner: token.issuer,
    requestId,
    long,
    finished: command.finished,
    send,
  });
}

export const stepHandlers: Handlers<'act' | 'batch' | 'observe' | 'apps'> = {
  async act(request) {
    const { observe, ...action } = request.input;
    const outcomes = await runPlan(request, action.type, [action, ...attachedLook(observe)]);
    return { ...resultOf(outcomes[0]), ...latest(outcomes), ...lookOf(outcomes[1]) };
  },

  async batch(request) {
    const { steps, observe } = request.input;
    const outcomes = await runPlan(request, 'batch', [...steps, ...attachedLook(observe)]).catch(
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
    const { format = 'json', screenshot, max_side = DEFAULT_SCREENSHOT_SIDE } = request.input;
    const look: Task = { type: 'observe', format, screenshotSide: screenshot ? max_side : undefined };
    return resultOf<Observation>((await runPlan(request, 'observe', [look]))[0]);
  },

  apps: async (request) => resultOf<AppList>((await runPlan(request, 'apps', [{ type: 'apps' }]))[0]),
};
