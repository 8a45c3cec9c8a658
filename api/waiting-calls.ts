import { renewWaiting } from '../store/commands.js';
import type { Queryable } from '../store/database.js';

const RENEW_EVERY_MS = 2000;

export interface WaitingCall {
  commandId: string;
  /** Its row was renewed by a statement sent at this time. */
  onRenewed(askedAt: number): void;
  /** It may have stopped waiting, and must read its own row. */
  onChanged(): void;
}

/** Calls may wait for their owners for minutes, and in great numbers, so one statement renews them all. */
export class WaitingCalls {
  private readonly calls = new Set<WaitingCall>();
  private renewals: NodeJS.Timeout | undefined;

  constructor(private readonly db: Queryable) {}

  keepRenewed(call: WaitingCall, until: AbortSignal): void {
    if (this.calls.size === 0) this.renewals = setInterval(() => this.renewAll(), RENEW_EVERY_MS);
    this.calls.add(call);
    until.addEventListener('abort', () => {
      this.calls.delete(call);
      if (this.calls.size === 0) clearInterval(this.renewals);
    });
  }

  private async renewAll(): Promise<void> {
    const [calls, askedAt] = [[...this.calls], Date.now()];
    const ids = calls.map(({ commandId }) => commandId);
    // Without the database, each call runs out of patience by itself.
    const renewed = await renewWaiting(this.db, ids).catch(() => undefined);
    if (!renewed) return;
    for (const call of calls.filter((it) => this.calls.has(it))) {
      if (renewed.has(call.commandId)) call.onRenewed(askedAt);
      else call.onChanged();
    }
  }
}
