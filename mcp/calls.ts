import type { RequestId } from '@modelcontextprotocol/sdk/types.js';
import pLimit from 'p-limit';
import { FabricError, unavailable } from '../core/errors.js';

const MAX_CALLS_WAITING = 8;
/** The official clients give up on a call after 60 s. */
export const CALL_TIME_MS = 50_000;

/** One call to a tool. */
export interface ToolCall {
  /** The client's id for it, which a cancellation names. */
  id: RequestId;
  /** The id of the HTTP request that carried it. Over stdio there is none. */
  requestId?: string;
  /** When it must stop waiting and answer, as `Date.now()` counts it. */
  deadline: number;
}

/** Runs one client's calls one at a time, in the order that they came. */
export class CallQueue {
  private readonly limit = pLimit(1);
  /** The running call and those waiting, oldest first. A call that is no longer here has been dropped. */
  private wanted: ToolCall[] = [];

  /** `work` may call `checkWanted` before each thing that a dropped call should not begin. */
  async run<Result>(call: ToolCall, work: (checkWanted: () => void) => Promise<Result>): Promise<Result> {
    if (this.limit.pendingCount >= MAX_CALLS_WAITING)
      throw new FabricError('device_busy', 'Too many calls are waiting. Send one at a time, or use phone_batch.');
    this.wanted.push(call);
    const checkWanted = () => {
      if (!this.wanted.includes(call))
        throw unavailable('While this call waited, it or an earlier one was cancelled, or the phone was given back.');
    };
    return this.afterOthers(() =>
      work(checkWanted).finally(() => {
        this.wanted = this.wanted.filter((other) => other !== call);
      }),
    );
  }

  /** Takes a turn that is never refused or dropped. */
  afterOthers<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.limit(work);
  }

  /** The calls behind a cancelled one counted on it, so they go too. */
  cancel(id: unknown): void {
    const place = this.wanted.findIndex((call) => call.id === id);
    if (place >= 0) this.wanted.splice(place);
  }

  dropAll(): void {
    this.wanted = [];
  }
}
