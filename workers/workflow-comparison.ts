import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import { TEMPORAL_ACTOR } from '../activities/session.js';
import { isUuid } from '../core/fields.js';
import { sessionIdOf } from '../core/lifecycle.js';
import type { Settings } from '../core/settings.js';
import { killSession } from '../store/brakes.js';
import { readWorkflowSubject } from '../store/outbox.js';
import { activeSessions, countActiveSessions, endedSessionsAmong } from '../store/sessions.js';
import type { Store } from '../store/store.js';
import { SESSION_WORKFLOW } from '../workflows/messages.js';
import { sessionWorkflowOptions } from '../workflows/start-options.js';
import { callWorkflow, eachUntilFailure, signalEnd, withDeadline } from './temporal-calls.js';

// Counting is cheap, but equal counts can hide two faults that cancel out. So the lists are compared this often anyway.
const FULL_COMPARISON_MS = 15_000;
// Comparing reads every open workflow, so it may take no more than this share of the time.
const MAX_SHARE_OF_TIME = 0.05;
// Long enough for a thousand workflows to close by themselves after a halt.
const CLOSING_MS = 45_000;
const RUNNING_SESSIONS = `WorkflowType = '${SESSION_WORKFLOW}' AND ExecutionStatus = 'Running'`;

type ActiveSession = Awaited<ReturnType<typeof activeSessions>>[number];

/** Makes sure that each live session has a running workflow, and that no ended session has one. */
export class WorkflowComparison {
  private lastComparison = { at: -Infinity, tookMs: 0 };
  /** When each workflow that should have closed was first seen still running. */
  private closingSince = new Map<string, number>();

  constructor(
    private readonly store: Store,
    private readonly temporal: Client,
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {}

  async run(): Promise<void> {
    if (!(await this.isDue())) return;
    const began = performance.now();
    const active = await activeSessions(this.store.db);
    const running = await this.runningSessionIds();
    const at = performance.now();
    this.lastComparison = { at, tookMs: Math.min(at - began, FULL_COMPARISON_MS * MAX_SHARE_OF_TIME) };

    // A session with no step yet is still being started by the API.
    const unlisted = active.filter((session) => !running.has(session.id) && session.seq > 0);
    await eachUntilFailure(unlisted, (session) => this.checkUnlisted(session));
    for (const session of active) running.delete(session.id);
    await this.closeWorkflows([...running], began);
  }

  private async isDue(): Promise<boolean> {
    const sinceMs = performance.now() - this.lastComparison.at;
    if (sinceMs < this.lastComparison.tookMs / MAX_SHARE_OF_TIME) return false;
    if (sinceMs >= FULL_COMPARISON_MS) return true;
    const { count } = await withDeadline(this.temporal, () => this.temporal.workflow.count(RUNNING_SESSIONS));
    return count !== (await countActiveSessions(this.store.db));
  }

  private async runningSessionIds(): Promise<Set<string>> {
    const { workflowService, options } = this.temporal;
    const ids = new Set<string>();
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace: options.namespace, query: RUNNING_SESSIONS, pageSize: 1000, nextPageToken };
      const page = await withDeadline(this.temporal, () => workflowService.listWorkflowExecutions(request));
      for (const { execution } of page.executions) ids.add(sessionIdOf(execution?.workflowId ?? ''));
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
    return new Set([...ids].filter(isUuid));
  }

  /** Temporal's list lags, so the workflow itself is asked. If it has closed, an operator terminated it. */
  private async checkUnlisted(session: ActiveSession): Promise<unknown> {
    const status = (await callWorkflow(this.temporal, session.id, (it) => it.describe()))?.status.name;
    if (status === undefined) return this.replaceLostWorkflow(session.id);
    if (status !== 'RUNNING' && status !== 'CONTINUED_AS_NEW') return killSession(this.store, TEMPORAL_ACTOR, session);
  }

  /** Temporal has lost its data. The session's own state is all in PostgreSQL, so a new workflow can carry it on. */
  private async replaceLostWorkflow(sessionId: string): Promise<void> {
    const session = await readWorkflowSubject(this.store.db, sessionId);
    const taskTimeoutSeconds = this.settings.PHONE_WORKFLOW_TASK_TIMEOUT_SECONDS;
    const start = (searchable: boolean) =>
      withDeadline(this.temporal, () =>
        this.temporal.workflow.start(
          SESSION_WORKFLOW,
          sessionWorkflowOptions(session, { taskTimeoutSeconds, searchable }),
        ),
      );
    // The namespace's search attributes may have been lost too.
    await start(true).catch(() => start(false));
    this.log.warn({ sessionId }, 'Temporal had lost the workflow of a live session; started a new one');
  }

  private async closeWorkflows(sessionIds: string[], now: number): Promise<void> {
    const ended = await endedSessionsAmong(this.store.db, sessionIds, this.settings.PHONE_HOST_LOST_SECONDS);
    this.closingSince = new Map(ended.map(({ id }) => [id, this.closingSince.get(id) ?? now]));
    await eachUntilFailure(ended, ({ id, host_lost }) => {
      const overdue = now - (this.closingSince.get(id) ?? now) > CLOSING_MS;
      if (!host_lost && !overdue) return signalEnd(this.temporal, id);
      return callWorkflow(this.temporal, id, (it) =>
        it.terminate('Its session has ended, and no worker has closed it'),
      );
    });
  }
}
