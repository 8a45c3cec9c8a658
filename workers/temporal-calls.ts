import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import { workflowIdOf } from '../core/lifecycle.js';
import { endSignal } from '../workflows/messages.js';

/** How a worker's periodic tasks call Temporal. Each call has a deadline, and is safe to repeat on the next round. */

const CALL_TIMEOUT_MS = 5000;
const CALLS_AT_ONCE = 8;

export function withDeadline<Result>(temporal: Client, call: () => Promise<Result>): Promise<Result> {
  return temporal.withDeadline(Date.now() + CALL_TIMEOUT_MS, call);
}

/** A handler for `catch` that turns one kind of error into `undefined`. */
export const ignoring = (kind: new (...args: never[]) => Error) => (error: unknown) => {
  if (!(error instanceof kind)) throw error;
  return undefined;
};

/** Runs a few at a time. Those not begun by the first failure are dropped, so that an outage builds no backlog. */
export async function eachUntilFailure<Item>(items: Item[], work: (item: Item) => Promise<unknown>): Promise<void> {
  const limit = pLimit(CALLS_AT_ONCE);
  await limit.map(items, work).finally(limit.clearQueue);
}

type WorkflowHandle = ReturnType<Client['workflow']['getHandle']>;

/** Makes one call to a session's workflow. Returns undefined when Temporal has no such workflow. */
export function callWorkflow<Result>(
  temporal: Client,
  sessionId: string,
  call: (workflow: WorkflowHandle) => Promise<Result>,
): Promise<Result | undefined> {
  const workflow = temporal.workflow.getHandle(workflowIdOf(sessionId));
  return withDeadline(temporal, () => call(workflow)).catch(ignoring(WorkflowNotFoundError));
}

/** The signal is `end` whatever the reason was. The workflow reads the reason from PostgreSQL. */
export function signalEnd(temporal: Client, sessionId: string): Promise<unknown> {
  return callWorkflow(temporal, sessionId, (workflow) => workflow.signal(endSignal));
}

export function reachesTemporal(temporal: Client): Promise<boolean> {
  return withDeadline(temporal, () => temporal.workflowService.getSystemInfo({})).then(Boolean, () => false);
}
