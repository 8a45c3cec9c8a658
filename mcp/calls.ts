import type { RequestId } from '@modelcontextprotocol/server';

/** One call to a tool. */
export interface ToolCall {
  /** The client's id for it, which a cancellation names. */
  id: RequestId;
  /** The id of the HTTP request that carried it. Over stdio there is none. */
  requestId?: string;
  /** Its name in the queue, and the idempotency key of its steps. */
  key: string;
  /** Aborted when the client cancels it. */
  cancelled: AbortSignal;
  /** Aborted when nothing more of it should begin: it was cancelled or dropped, or its time is up. */
  stop: AbortController;
}

/** The official clients give up on a call after 60 s, so by this time a call is stopped and says how far it got. */
export const CALL_TIME_MS = 50_000;
