import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import { TEMPORAL_ACTOR } from '../activities/session.js';
import { isUuid } from '../core/fields.js';
import { END_STATUS, type EndReason, sessionIdOf, workflowIdOf } from '../core/lifecycle.js';
import {
  endLapsedSessions,
  endLostSessions,
  endSession,
  killSession,
  markTold,
  sessionsToTell,
} from '../store/endings.js';
import { dueWebhooks, markWebhooksStarted } from '../store/events.js';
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
const FULL_COMPARISON_MS = 60_000;
// Comparing reads every open workflow, so it may take no more than this share of the time.
const COMPARISON_DUTY = 0.05;
const RUNNING_SESSIONS = `WorkflowType = '${SESSION_WORKFLOW}' AND ExecutionStatus = 'Running'`;

function signalFor(reason: EndReason) {
  const status = END_STATUS[reason];
  return status === 'killed' ? killSignal : status === 'revoked' ? revokeSignal : endSignal;
}

const ignoring = (kind: new (...args: never[]) => Error) => (error: unknown) => {
  if (!(error instanceof kind)) throw error;
  return undefined;
};

/** Makes Temporal agree with PostgreSQL, whatever fault came between them. Everything here is safe to repeat. */
export class Reconciler {
  private readonly limit = pLimit(RPCS_AT_ONCE);
  private compared = { at: -Infinity, tookMs: 0 };
  private inTouchSince: number | undefined;

  constructor(
    private readonly store: Store,
    private readonly temporal: Client,
    private readonly hostLostSeconds: number,
  ) {}

  /** Signals the workflows of ended sessions, and starts due webhooks. Returns whether more is waiting. */
  async drainOutbox(): Promise<boolean> {
    const { db } = this.store;
    const [sessions, events] = [await sessionsToTell(db, OUTBOX_BATCH), await dueWebhooks(db, OUTBOX_BATCH)];
    await this.limit.map(sessions, (session) => this.tell(session));
    if (sessions.length > 0)
      await markTold(
        db,
        sessions.map((it) => it.id),
      );
    await this.limit.map(events, ({ id, session_id, type }) =>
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
    const since = this.inTouchSince ?? performance.now();
    this.inTouchSince = undefined;
    await endLapsedSessions(this.store.db);
    // After an outage every host looks lost, until it has had time to report.
    if (performance.now() - since > this.hostLostSeconds * 1000)
      await endLostSessions(this.store.db, this.hostLostSeconds);
    this.inTouchSince = since;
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

  /** Ends sessions that have no workflow, and closes workflows that have no session. */
  async compareWorkflows(): Promise<void> {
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

    const unlisted = active.filter((session) => !running.delete(session.id) && session.due);
    await this.limit.map(unlisted, async (session) => {
      // The list lags, so the workflow itself is asked.
      const workflow = await this.rpc(() => this.handle(session.id).describe()).catch(ignoring(WorkflowNotFoundError));
      if (workflow?.status.name === 'RUNNING') return;
      if (session.seq === 0) await endSession(db, session, 'start_failed');
      else await killSession(this.store, TEMPORAL_ACTOR, session);
    });
    await this.limit.map(await endedSessionsAmong(db, [...running], this.hostLostSeconds), (session) =>
      session.host_lost ? this.terminate(session.id) : this.tell(session),
    );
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

  private tell({ id, end_reason }: { id: string; end_reason: EndReason }) {
    return this.rpc(() => this.handle(id).signal(signalFor(end_reason))).catch(ignoring(WorkflowNotFoundError));
  }

  private async terminate(sessionId: string): Promise<void> {
    const reason = 'Its session has ended, and its host is gone';
    await this.rpc(() => this.handle(sessionId).terminate(reason)).catch(ignoring(WorkflowNotFoundError));
  }

  private handle(sessionId: string) {
    return this.temporal.workflow.getHandle(workflowIdOf(sessionId));
  }

  private rpc<Result>(call: () => Promise<Result>): Promise<Result> {
    return this.temporal.withDeadline(Date.now() + RPC_TIMEOUT_MS, call);
  }
}
