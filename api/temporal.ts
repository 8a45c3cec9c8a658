import { Client, Connection, WithStartWorkflowOperation } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { Logger } from 'pino';
import { messageOf } from '../core/errors.js';
import { workflowIdOf } from '../core/lifecycle.js';
import { type Settings, temporalConfigSource } from '../core/settings.js';
import {
  actUpdate,
  type CommandRef,
  observeUpdate,
  SEARCH_ATTRIBUTES,
  SESSION_WORKFLOW,
  wakeSignal,
} from '../workflows/messages.js';
import { type NewSession, sessionWorkflowOptions } from '../workflows/start-options.js';

const ADMIN_RPC_TIMEOUT_MS = 2000;
const KEYWORD_TYPE = 2;

/** The API's client for session workflows. It connects lazily, so the brakes work while Temporal is down. */
export class SessionWorkflows {
  private readonly connection: Connection;
  private readonly client: Client;
  private searchable = true;

  constructor(
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {
    const { connectionOptions, namespace } = loadClientConnectConfig(temporalConfigSource(settings));
    const channelArgs = { 'grpc.initial_reconnect_backoff_ms': 200, 'grpc.max_reconnect_backoff_ms': 1000 };
    // The SDK's own retries are off. A pending command retries, because it knows when its caller has stopped waiting.
    this.connection = Connection.lazy({ ...connectionOptions, channelArgs, interceptors: [] });
    this.client = new Client({ connection: this.connection, namespace });
  }

  /** The two Updates do the same. Their names show in Temporal's UI which calls could change the phone. */
  send(
    sessionId: string,
    { readOnly, ...command }: CommandRef & { readOnly: boolean },
    updateId: string,
    signal: AbortSignal,
  ): Promise<unknown> {
    const update = readOnly ? observeUpdate : actUpdate;
    const workflow = this.client.workflow.getHandle(workflowIdOf(sessionId));
    return this.client.withAbortSignal(signal, () => workflow.executeUpdate(update, { args: [command], updateId }));
  }

  /** Starts the workflow and its first call in one round trip. */
  async start(session: NewSession, command: CommandRef, updateId: string, signal: AbortSignal): Promise<unknown> {
    const startWorkflowOperation = new WithStartWorkflowOperation(
      SESSION_WORKFLOW,
      sessionWorkflowOptions(session, {
        taskTimeoutSeconds: this.settings.PHONE_WORKFLOW_TASK_TIMEOUT_SECONDS,
        searchable: this.searchable,
      }),
    );
    try {
      return await this.client.withAbortSignal(signal, () =>
        this.client.workflow.executeUpdateWithStart(actUpdate, { args: [command], updateId, startWorkflowOperation }),
      );
    } catch (error) {
      const unregistered = /search attribute/i.test(messageOf((error as Error).cause ?? error));
      if (unregistered && this.searchable) await this.registerSearchAttributes();
      throw error;
    }
  }

  /** Tells the workflow to look at PostgreSQL again. If the signal is lost, the timer of the call's wait does the same. */
  wake(sessionId: string): void {
    this.briefly(() => this.client.workflow.getHandle(workflowIdOf(sessionId)).signal(wakeSignal)).catch((error) =>
      this.log.warn({ sessionId, problem: messageOf(error) }, 'the workflow could not be woken'),
    );
  }

  async reachable(): Promise<boolean> {
    const { namespace } = this.client.options;
    return this.briefly(() => this.connection.workflowService.describeNamespace({ namespace })).then(
      Boolean,
      () => false,
    );
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  /** Temporal Cloud does not allow this. There, sessions run unsearchable until an operator adds the attributes. */
  private async registerSearchAttributes(): Promise<void> {
    const names = Object.values(SEARCH_ATTRIBUTES).map((key) => key.name);
    const searchAttributes = Object.fromEntries(names.map((name) => [name, KEYWORD_TYPE]));
    const request = { namespace: this.client.options.namespace, searchAttributes };
    // A new attribute takes a while to reach every node of the server, and starts should not wait for that.
    this.searchable = false;
    const retryMs = await this.briefly(() => this.connection.operatorService.addSearchAttributes(request)).then(
      () => 1000,
      (error) => {
        this.log.warn(
          { problem: messageOf(error) },
          `Add the Keyword search attributes ${names.join(', ')} to the namespace`,
        );
        return 60_000;
      },
    );
    setTimeout(() => (this.searchable = true), retryMs).unref();
  }

  private briefly<Result>(call: () => Promise<Result>): Promise<Result> {
    return this.connection.withDeadline(Date.now() + ADMIN_RPC_TIMEOUT_MS, call);
  }
}
