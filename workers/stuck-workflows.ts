import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { TEMPORAL_ACTOR } from '../activities/session.js';
import { killSession } from '../store/brakes.js';
import { awaitedSessions } from '../store/commands.js';
import type { Store } from '../store/store.js';
import { callWorkflow, eachUntilFailure, withDeadline } from './temporal-calls.js';

// From this attempt of a workflow task on, Temporal refuses the workflow's Updates.
const STUCK_AT_ATTEMPT = 3;
// Temporal's RESET_REAPPLY_EXCLUDE_TYPE_UPDATE.
const EXCLUDE_UPDATES = 2;

/**
 * A workflow whose tasks keep failing, as when its history no longer replays, takes no calls. PostgreSQL has all that
 * the session needs, so the workflow's run is reset to its start, keeping only its signals.
 */
export class StuckWorkflows {
  /** The seq of each session that had a call waiting in the last round. */
  private awaited = new Map<string, number>();

  constructor(
    private readonly store: Store,
    private readonly temporal: Client,
  ) {}

  async reset(): Promise<void> {
    const { temporal } = this;
    const awaited = await awaitedSessions(this.store.db);
    const stalled = awaited.filter((session) => this.awaited.get(session.id) === session.seq);
    this.awaited = new Map(awaited.map((session) => [session.id, session.seq]));
    await eachUntilFailure(stalled, async (session) => {
      const workflow = await callWorkflow(temporal, session.id, (it) => it.describe());
      if (workflow?.status.name !== 'RUNNING') return;
      if ((workflow.raw.pendingWorkflowTask?.attempt ?? 0) < STUCK_AT_ATTEMPT) return;
      // A reset would forget the cancellation.
      if (workflow.raw.workflowExtendedInfo?.cancelRequested) return killSession(this.store, TEMPORAL_ACTOR, session);
      const history = await callWorkflow(temporal, session.id, (it) => it.fetchHistory());
      const firstTask = history?.events?.find((event) => event.workflowTaskStartedEventAttributes);
      return withDeadline(temporal, () =>
        temporal.workflowService.resetWorkflowExecution({
          namespace: temporal.options.namespace,
          workflowExecution: { workflowId: workflow.workflowId, runId: workflow.runId },
          workflowTaskFinishEventId: firstTask?.eventId,
          resetReapplyExcludeTypes: [EXCLUDE_UPDATES],
          requestId: randomUUID(),
          reason: 'Its workflow tasks keep failing',
        }),
      );
    });
  }
}
