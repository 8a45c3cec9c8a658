import { defineSearchAttributeKey } from '@temporalio/common';
import { defineQuery, defineSignal, defineUpdate } from '@temporalio/workflow';
import type { EndReason, SessionStatus } from '../core/lifecycle.js';

/** Everything that crosses Temporal. It lands in history, so none of it is secret, and none of it can drive a phone. */

export const SESSION_WORKFLOW = 'phoneSession';
export const CONTROL_WORKFLOW = 'fabricControl';
export const WEBHOOK_WORKFLOW = 'webhookDelivery';
export const CONTROL_WORKFLOW_ID = 'phone-fabric-control';

/** The control workflow and webhooks run on any host; a session runs on the one that reaches its phone. */
export const SHARED_TASK_QUEUE = 'phone-fabric';
export const hostTaskQueue = (host: string) => `phone-fabric-host-${host}`;

export const SEARCH_ATTRIBUTES = {
  agent: defineSearchAttributeKey('PhoneAgent', 'KEYWORD'),
  owner: defineSearchAttributeKey('PhoneOwner', 'KEYWORD'),
  device: defineSearchAttributeKey('PhoneDevice', 'KEYWORD'),
};

export interface SessionArgs {
  sessionId: string;
  expiresAtMs: number;
  /** Carried across continue-as-new, for display only: the counters that matter are in PostgreSQL. */
  calls?: number;
}

export interface CommandRef {
  id: string;
  /** The action's type, or `start`, `observe`, `apps` or `batch`. */
  kind: string;
}

export interface CommandReport {
  /** `ok`, an error code, or `withdrawn`. */
  outcome: string;
  seq: number;
  /** With `approval_pending`. */
  requestId?: string;
}

export interface SessionEnd {
  status: SessionStatus;
  endReason: EndReason;
}

export interface WorkflowState {
  sessionId: string;
  status: SessionStatus;
  endReason: EndReason | null;
  expiresAt: string;
  calls: number;
  running: string | null;
  waiting: number;
  /** The request that the owner has yet to decide, as far as the workflow has heard. */
  openRequest?: string | null;
  last: (CommandReport & { kind: string }) | null;
}

export const actUpdate = defineUpdate<CommandReport, [CommandRef]>('act');
export const observeUpdate = defineUpdate<CommandReport, [CommandRef]>('observe');
export const stateQuery = defineQuery<WorkflowState>('state');

/** The failure type of an Update that came while the run was making way for the next. Send it again. */
export const RUN_IS_FULL = 'RunIsFull';

export const killSignal = defineSignal('kill');
export const revokeSignal = defineSignal('revoke');
export const endSignal = defineSignal('end');
/** Something has changed in PostgreSQL. The signal carries no decision, so whoever can send it can approve nothing. */
export const wakeSignal = defineSignal('wake');

export const haltSignal = defineSignal('halt');
export const pauseSignal = defineSignal('pause');
