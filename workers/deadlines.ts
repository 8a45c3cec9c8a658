import { abandonedStarts } from '../store/commands.js';
import type { Database } from '../store/database.js';
import { endLapsedSessions, endLostSessions, endSession } from '../store/end-sessions.js';
import { expireRequests } from '../store/owner-requests.js';

// A longer gap between two rounds means that this worker was paused, was cut off, or was not the leader.
const OUT_OF_TOUCH_MS = 5000;

/** Ends overdue sessions. It needs only PostgreSQL, so deadlines hold while Temporal is down. */
export class Deadlines {
  /** The unbroken stretch of rounds in which this worker has reached PostgreSQL. */
  private inTouch: { since: number; until: number } | undefined;

  constructor(
    private readonly db: Database,
    private readonly hostLostSeconds: number,
  ) {}

  async endOverdueSessions(): Promise<void> {
    const { db } = this;
    const last = this.inTouch;
    this.inTouch = undefined;
    await endLapsedSessions(db);
    await expireRequests(db);
    const now = Date.now();
    const since = last && now - last.until < OUT_OF_TOUCH_MS ? last.since : now;
    // After an outage every host and caller looks lost, until it has had time to report.
    if (now - since > this.hostLostSeconds * 1000) await endLostSessions(db, this.hostLostSeconds);
    if (now > since) for (const session of await abandonedStarts(db)) await endSession(db, session, 'start_failed');
    this.inTouch = { since, until: now };
  }
}
