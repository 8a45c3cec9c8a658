import type { Client } from '@temporalio/client';
import type { Workflow } from '@temporalio/worker/lib/workflow/interface';
import type { WorkflowInfo } from '@temporalio/workflow';

/**
 * In three cases SDK 1.28 hands a workflow other events than a replay does, and reports nondeterminism. In two of them
 * the history that it writes no longer replays, and the session stalls until the reconciler resets it.
 */

type Activation = Parameters<Workflow['activate']>[0];
type Job = NonNullable<Activation['jobs']>[number];

/** The id that the SDK gives a query that came by itself, and not with a workflow task. */
const LEGACY_QUERY_ID = 'legacy_query';
const DESCRIBE_TIMEOUT_MS = 3000;

/** A reset delivers later signals and Updates again, mixed as they first came. A replay always puts the signals first. */
function signalsFirst(jobs: Job[]): Job[] {
  const firstUpdate = jobs.findIndex((job) => job.doUpdate);
  if (firstUpdate === -1) return jobs;
  const rest = jobs.slice(firstUpdate);
  return [
    ...jobs.slice(0, firstUpdate),
    ...rest.filter((job) => job.signalWorkflow),
    ...rest.filter((job) => !job.signalWorkflow),
  ];
}

/**
 * A task that arrives after it has timed out may be joined to a newer history, in which another worker has accepted its
 * Update. Temporal takes no answer to such a task.
 */
function repeatsAnUpdate(jobs: Job[]): boolean {
  const ids = jobs.flatMap((job) => job.doUpdate?.protocolInstanceId ?? []);
  return new Set(ids).size < ids.length;
}

/** Whether the run has closed, or has no task pending and nothing new after its first `historyLength` events. */
async function isAtRest(client: Client, { workflowId, runId }: WorkflowInfo, historyLength: number) {
  const describe = () => client.workflow.getHandle(workflowId, runId).describe();
  const run = await client.withDeadline(Date.now() + DESCRIBE_TIMEOUT_MS, describe).catch(() => undefined);
  if (run?.status.name !== 'RUNNING') return run !== undefined;
  // The SDK does not count a last event that only completes a task.
  return !run.raw.pendingWorkflowTask && run.historyLength <= historyLength + 1;
}

/**
 * To answer a query, the SDK may replay a history whose last events belong to a task that is still pending. It keeps
 * that copy of the workflow, which has then seen those events apart from the rest of their task. Failing the query is
 * the only way to make the SDK drop the copy.
 */
export function guardReplay(workflow: Workflow, info: WorkflowInfo, client: Client): Workflow {
  // Up to this event, the copy is known to have seen whole tasks only.
  let safeHistoryLength = 0;
  const fail = (message: string) => ({ runId: info.runId, failed: { failure: { message } } });
  return {
    getAndResetSinkCalls: () => workflow.getAndResetSinkCalls(),
    dispose: () => workflow.dispose(),
    async activate(activation) {
      const jobs = activation.jobs ?? [];
      const historyLength = activation.historyLength ?? 0;
      if (jobs[0]?.queryWorkflow?.queryId === LEGACY_QUERY_ID) {
        if (historyLength > safeHistoryLength && !(await isAtRest(client, info, historyLength))) {
          return fail('The workflow may have moved on while this query was waiting. Ask again.');
        }
        safeHistoryLength = historyLength;
      }
      if (repeatsAnUpdate(jobs)) return fail('This task came too late, and another worker has taken its place.');
      activation.jobs = signalsFirst(jobs);
      const completion = await workflow.activate(activation);
      // A task that only rejects an Update leaves no events, so others may take its place in the history.
      const rejects = completion.successful?.commands?.some((command) => command.updateResponse?.rejected);
      if (!activation.isReplaying && !rejects) safeHistoryLength = historyLength;
      return completion;
    },
  };
}
