import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { msToTs } from '@temporalio/common/time';
import { SESSION_WORKFLOW } from '../../workflows/messages.js';

/** Ways to disturb and inspect workflows that the SDK has no method for. */

const EXCLUDE_SIGNALS = 1;
const START_TIMER = 3;
const POLL_TIMEOUT_MS = 60_000;

/** Rewinds a workflow to the end of the workflow task that `choose` picks. */
export async function resetWorkflow(
  temporal: Client,
  workflowId: string,
  { choose = <Task>(tasks: Task[]) => tasks[0], resendSignals = true } = {},
): Promise<void> {
  const workflow = temporal.workflow.getHandle(workflowId);
  const { runId } = await workflow.describe();
  const { events } = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
  await temporal.workflowService.resetWorkflowExecution({
    namespace: temporal.options.namespace,
    workflowExecution: { workflowId, runId },
    workflowTaskFinishEventId: choose((events ?? []).filter((it) => it.workflowTaskCompletedEventAttributes))?.eventId,
    resetReapplyExcludeTypes: resendSignals ? [] : [EXCLUDE_SIGNALS],
    requestId: randomUUID(),
    reason: 'A fault, on purpose',
  });
}

export async function openSessionWorkflows(temporal: Client): Promise<string[]> {
  const ids: string[] = [];
  const query = `WorkflowType = '${SESSION_WORKFLOW}' AND ExecutionStatus = 'Running'`;
  for await (const { workflowId } of temporal.workflow.list({ query })) ids.push(workflowId);
  return ids;
}

export const statusOf = async (temporal: Client, workflowId: string) =>
  (await temporal.workflow.getHandle(workflowId).describe()).status.name;

/** Answers one of a workflow's tasks with a timer that its code never set, so that its history no longer replays. */
export async function corruptHistory(temporal: Client, workflowId: string): Promise<void> {
  const { workflowService, options } = temporal;
  const workflow = temporal.workflow.getHandle(workflowId);
  const taskQueue = { name: (await workflow.describe()).taskQueue };
  await workflow.signal('nothing');
  const { taskToken } = await temporal.withDeadline(Date.now() + POLL_TIMEOUT_MS, () =>
    workflowService.pollWorkflowTaskQueue({ namespace: options.namespace, taskQueue }),
  );
  const startTimerCommandAttributes = { timerId: '999', startToFireTimeout: msToTs('1 hour') };
  const commands = [{ commandType: START_TIMER, startTimerCommandAttributes }];
  await workflowService.respondWorkflowTaskCompleted({ namespace: options.namespace, taskToken, commands });
}
