import type { Session } from '../core/api/resources.js';
import type { PhoneFabric } from './fabric.js';

/** An owner using their phone with no agent, for example to sign in. It is a takeover of a session that nobody drives. */

const SUBJECT = 'owner-in-person';
const LONGEST_VISIT_SECONDS = 3600;
// Only the start is charged, and an operator sets its price.
const BUDGET = 1_000_000;

/** Whether `openOwnPhone` started this session, so that no agent is waiting to get the phone back. */
export const isOwnSession = ({ agent, caveats }: Session) => agent === SUBJECT && caveats.phone_max_actions === 0;

/**
 * Opens the owner's kept phone, or a first one, in a takeover of at most an hour. `owner.act` and `owner.observe` then
 * work on the session. The token that this mints can take no action, and its secret never leaves this function.
 */
export async function openOwnPhone(owner: PhoneFabric, { device }: { device?: string } = {}): Promise<Session> {
  const minted = await owner.mint({
    subject: SUBJECT,
    permissions: ['phone.use', 'phone.persist'],
    // A real phone suspends the apps that a lease does not list, and the owner may want any of them.
    caveats: { phone_allowed_apps: ['*'], phone_max_actions: 0, phone_max_sessions: 1, phone_ttl_seconds: 60 },
    budget: BUDGET,
    expires_in_seconds: LONGEST_VISIT_SECONDS,
  });
  try {
    const { id } = await owner.as(minted).start({ state: 'persistent', device });
    return await owner.takeover(id);
  } catch (error) {
    // The first error is the one to report. If this fails too, nobody holds the token and it soon expires.
    await owner.revoke(minted.id).catch(() => {});
    throw error;
  }
}

/** Ends any takeover. An agent gets its phone back; a session from `openOwnPhone` ends, and its token is revoked. */
export async function finishTakeover(owner: PhoneFabric, id: string, message?: string): Promise<Session> {
  const session = await owner.getSession(id);
  if (!isOwnSession(session)) return owner.handback(id, { message });
  if (session.ended_at === null) {
    // The handback hides what the owner typed from the next session. If it fails, the owner keeps the phone.
    await owner.handback(id);
    await owner.end(id);
  }
  await owner.revoke(session.token_id);
  return owner.getSession(id);
}
