import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import type { Queryable } from '../store/database.js';
import { requeueUndeliveredWebhooks } from '../store/outbox.js';
import { CONTROL_WORKFLOW, CONTROL_WORKFLOW_ID, SHARED_TASK_QUEUE } from '../workflows/messages.js';
import { ignoring, withDeadline } from './temporal-calls.js';

/** Starts the control workflow if it is not running. When Temporal has no trace of it, Temporal's data is new. */
export async function keepControlWorkflowRunning(db: Queryable, temporal: Client): Promise<void> {
  const describe = () => temporal.workflow.getHandle(CONTROL_WORKFLOW_ID).describe();
  const control = await withDeadline(temporal, describe).catch(ignoring(WorkflowNotFoundError));
  if (control?.status.name === 'RUNNING') return;
  if (!control) await requeueUndeliveredWebhooks(db);
  await withDeadline(temporal, () =>
    temporal.workflow.start(CONTROL_WORKFLOW, {
      workflowId: CONTROL_WORKFLOW_ID,
      workflowIdConflictPolicy: 'USE_EXISTING',
      taskQueue: SHARED_TASK_QUEUE,
      staticSummary: 'Signal `halt` to kill every session, `pause` to refuse new ones',
    }),
  );
}
