import { randomUUID } from 'node:crypto';
import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import { TEMPORAL_ACTOR } from '../activities/session.js';
import { isUuid } from '../core/fields.js';
import { END_STATUS, type EndReason, sessionIdOf, workflowIdOf } from '../core/lifecycle.js';
import { killSession } from '../store/brakes.js';
import { abandonedStarts, awaitedSessions } from '../store/commands.js';
import { endLapsedSessions, endLostSessions, endSession } from '../store/end-sessions.js';
import { dueWebhooks, markWebhooksStarted } from '../store/events.js';
import { markTold, sessionsToTell } from '../store/outbox.js';
import { activeSessions, countActiveSessions, endedSessionsAmong } from '../store/sessions.js';
import type { Store } from '../store/store.js';
import {
  CONTROL_WORKFLOW,
  CONTROL_WORKFLOW_ID,
  endSignal,
  killSignal,
  revokeSignal,
  SESSION_WORKFLOW,
  SHARED_TASK_QUEUE,
  WEBHOOK_WORKFLOW,
} from '../workflows/messages.js';

const RPC_TIMEOUT_MS = 5000;
const RPCS_AT_ONCE = 8;
const OUTBOX_BATCH = 200;
// A longer gap between two rounds means that this worker was paused, cut off, or not the one that reconciles.
const OUT_OF_TOUCH_MS = 5000;
// Equal counts can hide two faults that cancel out.
const FULL_COMPARISON_MS = 15_000;
// Comparing reads every open workflow, so it may take no more than this share of the time.
const COMPARISON_DUTY = 0.05;
// From this attempt of a workflow task on, Temporal refuses the workflow's Updates.
const STUCK_AT_ATTEMPT = 3;
const EXCLUDE_UPDATES = 2;
// Long enough for a thousand workflows to close by themselves after a halt.
const CLOSING_MS = 45_000;
const RUNNING_SESSIONS = `WorkflowType = '${SESSION_WORKFLOW}' AND ExecutionStatus = 'Running'`;

function signalFor(reason: EndReason) {
  const status = END_STATUS[reason];
  return status === 'killed' ? killSignal : status === 'revoked' ? revokeSignal : endSignal;
}

const ignoring = (kind: new (...args: never[]) => Error) => (error: unknown) => {
  if (!(error instanceof kind)) throw error;
  return undefined;
};

/** A few at a time. What has not begun by the first failure is dropped, so that an outage builds no backlog. */
async function eachUntilFailure<Item>(items: Item[], work: (item: Item) => Promise<unknown>): Promise<void> {
  const limit = pLimit(RPCS_AT_ONCE);
  await limit.map(items, work).finally(limit.clearQueue);
}

/** Makes Temporal agree with PostgreSQL, whatever fault came between them. Everything here is safe to repeat. */
export class Reconciler {
  private compared = { at: -Infinity, tookMs: 0 };
  /** As of the last round: the seq of each session with a call waiting, and since when each workflow has been closing. */
  private awaited = new Map<string, number>();
  private closingSince = new Map<string, number>();
  private inTouch: { since: number; until: number } | undefined;

  constructor(
    private readonly store: Store,
    private readonly temporal: Client,
    private readonly hostLostSeconds: number,
  ) {}

  /** Signals the workflows of ended sessions, and starts due webhooks. Returns whether more is waiting. */
  async drainOutbox(): Promise<boolean> {
    const { db } = this.store;
    const [sessions, events] = [await sessionsToTell(db, OUTBOX_BATCH), await dueWebhooks(db, OUTBOX_BATCH)];
    await eachUntilFailure(sessions, (session) => this.tell(session));
    if (sessions.length > 0)
      await markTold(
        db,
        sessions.map((it) => it.id),
      );
    await eachUntilFailure(events, ({ id, session_id, type }) =>
      this.rpc(() =>
        this.temporal.workflow.start(WEBHOOK_WORKFLOW, {
          workflowId: `phone-webhook-${session_id}-${type}`,
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          taskQueue: SHARED_TASK_QUEUE,
          args: [id],
        }),
      ).catch(ignoring(WorkflowExecutionAlreadyStartedError)),
    );
    if (events.length > 0)
      await markWebhooksStarted(
        db,
        events.map((it) => it.id),
      );
    return sessions.length === OUTBOX_BATCH || events.length === OUTBOX_BATCH;
  }

  /** Needs only PostgreSQL, so deadlines hold while Temporal is down. */
  async endOverdueSessions(): Promise<void> {
    const { db } = this.store;
    const last = this.inTouch;
    this.inTouch = undefined;
    await endLapsedSessions(db);
    const now = Date.now();
    const since = last && now - last.until < OUT_OF_TOUCH_MS ? last.since : now;
    // After an outage every host and caller looks lost, until it has had time to report.
    if (now - since > this.hostLostSeconds * 1000) await endLostSessions(db, this.hostLostSeconds);
    if (now > since) for (const session of await abandonedStarts(db)) await endSession(db, session, 'start_failed');
    this.inTouch = { since, until: now };
  }

  async keepControlRunning(): Promise<void> {
    await this.rpc(() =>
      this.temporal.workflow.start(CONTROL_WORKFLOW, {
        workflowId: CONTROL_WORKFLOW_ID,
        workflowIdConflictPolicy: 'USE_EXISTING',
        taskQueue: SHARED_TASK_QUEUE,
        staticSummary: 'Signal `halt` to kill every session, `pause` to refuse new ones',
      }),
    );
  }

  /** A failure of one part does not hold up the other. */
  async compareWorkflows(): Promise<void> {
    await this.matchSessionsToWorkflows().finally(() => this.resetStuckWorkflows());
  }

  /**
   * A workflow whose tasks keep failing takes no calls. That follows from a history that no longer replays, which timeouts
   * in mid-Update can leave. PostgreSQL has all that the session needs, so its run starts over, keeping only its signals.
   */
  private async resetStuckWorkflows(): Promise<void> {
    const awaited = await awaitedSessions(this.store.db);
    const stalled = awaited.filter((session) => this.awaited.get(session.id) === session.seq);
    this.awaited = new Map(awaited.map((session) => [session.id, session.seq]));
    await eachUntilFailure(stalled, async (session) => {
      const workflow = await this.describe(session.id);
      if (workflow?.status.name !== 'RUNNING' || (workflow.raw.pendingWorkflowTask?.attempt ?? 0) < STUCK_AT_ATTEMPT)
        return;
      // A reset would forget the cancellation.
      if (workflow.raw.workflowExtendedInfo?.cancelRequested) return killSession(this.store, TEMPORAL_ACTOR, session);
      const { events } = await this.rpc(() => this.handle(session.id).fetchHistory());
      return this.rpc(() =>
        this.temporal.workflowService.resetWorkflowExecution({
          namespace: this.temporal.options.namespace,
          workflowExecution: { workflowId: workflow.workflowId, runId: workflow.runId },
          workflowTaskFinishEventId: events?.find((event) => event.workflowTaskStartedEventAttributes)?.eventId,
          resetReapplyExcludeTypes: [EXCLUDE_UPDATES],
          requestId: randomUUID(),
          reason: 'Its workflow tasks keep failing',
        }),
      );
    });
  }

  /** Ends sessions that have no workflow, and closes workflows that have no session. */
  private async matchSessionsToWorkflows(): Promise<void> {
    const { db } = this.store;
    const sinceMs = performance.now() - this.compared.at;
    if (sinceMs < this.compared.tookMs / COMPARISON_DUTY) return;
    if (sinceMs < FULL_COMPARISON_MS) {
      const { count } = await this.rpc(() => this.temporal.workflow.count(RUNNING_SESSIONS));
      if (count === (await countActiveSessions(db))) return;
    }

    const began = performance.now();
    const active = await activeSessions(db);
    const running = await this.runningSessionIds();
    this.compared = {
      at: performance.now(),
      tookMs: Math.min(performance.now() - began, FULL_COMPARISON_MS * COMPARISON_DUTY),
    };

    const unlisted = active.filter((session) => !running.delete(session.id) && session.seq > 0);
    await eachUntilFailure(unlisted, async (session) => {
      // The list lags, so the workflow itself is asked.
      const workflow = await this.describe(session.id);
      if (workflow?.status.name === 'RUNNING' || workflow?.status.name === 'CONTINUED_AS_NEW') return;
      await killSession(this.store, TEMPORAL_ACTOR, session);
    });
    const ended = await endedSessionsAmong(db, [...running], this.hostLostSeconds);
    this.closingSince = new Map(ended.map(({ id }) => [id, this.closingSince.get(id) ?? began]));
    await eachUntilFailure(ended, (session) => {
      const overdue = began - (this.closingSince.get(session.id) ?? began) > CLOSING_MS;
      return session.host_lost || overdue ? this.terminate(session.id) : this.tell(session);
    });
  }

  private async runningSessionIds(): Promise<Set<string>> {
    const ids = new Set<string>();
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = {
        namespace: this.temporal.options.namespace,
        query: RUNNING_SESSIONS,
        pageSize: 1000,
        nextPageToken,
      };
      const page = await this.rpc(() => this.temporal.workflowService.listWorkflowExecutions(request));
      for (const { execution } of page.executions) ids.add(sessionIdOf(execution?.workflowId ?? ''));
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
    return new Set([...ids].filter(isUuid));
  }

  private describe(sessionId: string) {
    return this.rpc(() => this.handle(sessionId).describe()).catch(ignoring(WorkflowNotFoundError));
  }

  private tell({ id, end_reason }: { id: string; end_reason: EndReason }) {
    return this.rpc(() => this.handle(id).signal(signalFor(end_reason))).catch(ignoring(WorkflowNotFoundError));
  }

  private async terminate(sessionId: string): Promise<void> {
    const reason = 'Its session has ended, and no worker has closed it';
    await this.rpc(() => this.handle(sessionId).terminate(reason)).catch(ignoring(WorkflowNotFoundError));
  }

  private handle(sessionId: string) {
    return this.temporal.workflow.getHandle(workflowIdOf(sessionId));
  }

  private rpc<Result>(call: () => Promise<Result>): Promise<Result> {
    return this.temporal.withDeadline(Date.now() + RPC_TIMEOUT_MS, call);
  }
}
