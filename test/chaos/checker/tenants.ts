import type { SessionRow } from '../evidence.js';
import { HOSTILE_OWNER } from '../hostile/tenant.js';
import type { Run } from './run.js';

/** What the hostile tenant must not get away with. */

export const MAX_UPLOAD_MB = 2;
const OWNER_UPLOAD_BYTES = 5 * MAX_UPLOAD_MB * 1024 * 1024;
const MAX_STREAMS = 100;
// A page's caveats may take 1 MB, and its other fields come on top.
const MAX_ANSWER_BYTES = 2 * 1024 * 1024;
const WAITING_MS = 30_000;
// A session's end is committed after the time that it records. A lapse can be noticed much later than a brake.
const END_SEEN_WITHIN_MS = { lapse: 15_000, other: 3000 };
const SERVER_OUTAGE_MS = 30_000;

export function* isolation(run: Run) {
  for (const { call, status } of run.answers()) {
    if (call.kind === 'trespass' && status < 400) yield `another tenant's ${call.path} was answered ${status}`;
  }
}

export function* bounds(run: Run) {
  for (const { answers, largestAnswerBytes, streamsOpen, forbiddenUploadsAccepted } of run.history.attacks) {
    if (streamsOpen > MAX_STREAMS) yield `one owner had ${streamsOpen} event streams open on one API`;
    if (largestAnswerBytes > MAX_ANSWER_BYTES) yield `an answer had ${largestAnswerBytes} bytes`;
    if (forbiddenUploadsAccepted > 0) yield `${forbiddenUploadsAccepted} APKs outside the allowlist were accepted`;
    for (const key of Object.keys(answers)) if (key.endsWith(' 500')) yield `a flood was answered: ${key}`;
  }
  for (const { owner, bytes } of run.evidence.uploads) {
    if (bytes > OWNER_UPLOAD_BYTES) yield `${owner} has ${bytes} bytes of uploads stored`;
  }
}

/** The hostile tenant never takes the last place under the cap while a refused owner who holds fewer is waiting. */
export function* fairShare(run: Run) {
  const { sessions } = run.evidence;
  // An owner who keeps a phone may be waiting for that one alone.
  const keepers = new Set(sessions.filter(({ state }) => state === 'persistent').map(({ owner }) => owner));
  const refusals = [...run.answers()].filter(
    ({ call, body }) => call.owner && !keepers.has(call.owner) && body.error === 'pool_full',
  );
  const endSeenAt = ({ ended_at, end_reason }: SessionRow) =>
    (ended_at?.getTime() ?? Infinity) + END_SEEN_WITHIN_MS[end_reason === 'ttl' ? 'lapse' : 'other'];

  for (const taken of sessions.filter(({ owner }) => owner === HOSTILE_OWNER)) {
    const at = taken.started_at.getTime();
    const earlier = sessions.slice(0, sessions.indexOf(taken));
    const open = earlier.filter(({ ended_at }) => (ended_at?.getTime() ?? Infinity) > at);
    // PostgreSQL forgets who was waiting when it crashes.
    const crashed = run.history.faults.some(
      (fault) => /^kill.*postgres/.test(fault.name) && fault.at < at && at - fault.at < WAITING_MS + SERVER_OUTAGE_MS,
    );
    if (open.length < run.maxSessions - 1 || crashed) continue;
    const hostileHeld = open.filter(({ owner }) => owner === HOSTILE_OWNER).length;
    const passedOver = refusals.find(({ call, attempt }) => {
      if (attempt.answeredAt >= at || attempt.sentAt + WAITING_MS <= at) return false;
      const own = earlier.filter(({ owner }) => owner === call.owner);
      const served = own.some(({ started_at }) => started_at.getTime() >= attempt.sentAt);
      return !served && own.filter((session) => endSeenAt(session) > at).length < hostileHeld;
    });
    if (passedOver)
      yield `${taken.id} went to a tenant with ${hostileHeld} phones while ${passedOver.call.owner} waited`;
  }
}
