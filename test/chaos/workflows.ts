import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { SESSION_WORKFLOW } from '../../workflows/messages.js';

/** What an operator can do in Temporal's UI and the SDK has no method for. */

const EXCLUDE_SIGNALS = 1;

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
