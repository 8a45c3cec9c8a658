import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Queryable } from '../store/database.js';
import { dueWebhooks } from '../store/events.js';
import { markTold, markWebhooksStarted, sessionsToTell } from '../store/outbox.js';
import { SHARED_TASK_QUEUE, WEBHOOK_WORKFLOW } from '../workflows/messages.js';
import { eachUntilFailure, ignoring, signalEnd, withDeadline } from './temporal-calls.js';

const BATCH_ROWS = 200;

async function signalEndedSessions(db: Queryable, temporal: Client): Promise<number> {
  const ids = await sessionsToTell(db, BATCH_ROWS);
  await eachUntilFailure(ids, (id) => signalEnd(temporal, id));
  if (ids.length > 0) await markTold(db, ids);
  return ids.length;
}

async function startDueWebhooks(db: Queryable, temporal: Client): Promise<number> {
  const events = await dueWebhooks(db, BATCH_ROWS);
  await eachUntilFailure(events, ({ id, session_id, request_id, type }) =>
    withDeadline(temporal, () =>
      temporal.workflow.start(WEBHOOK_WORKFLOW, {
        workflowId: `phone-webhook-${request_id ?? session_id}-${type}`,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        taskQueue: SHARED_TASK_QUEUE,
        args: [id],
      }),
    ).catch(ignoring(WorkflowExecutionAlreadyStartedError)),
  );
  const ids = events.map((event) => event.id);
  if (ids.length > 0) await markWebhooksStarted(db, ids);
  return ids.length;
}

/** Passes on to Temporal what PostgreSQL has committed: ended sessions and due webhooks. Returns whether more is waiting. */
export async function drainOutbox(db: Queryable, temporal: Client): Promise<boolean> {
  const counts = [await signalEndedSessions(db, temporal), await startDueWebhooks(db, temporal)];
  return counts.includes(BATCH_ROWS);
}
