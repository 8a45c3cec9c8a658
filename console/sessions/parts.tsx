import type { Session } from '../../core/api/resources.js';
import { formatDuration } from '../../core/duration.js';
import type { EndReason } from '../../core/lifecycle.js';
import { useConsole } from '../lib/context.js';
import { number, plural, secondsBetween, shortId } from '../lib/format.js';
import { REASON } from '../ui/confirm.js';
import { Countdown, Gauge } from '../ui/figures.js';

const WHY_ENDED: Record<EndReason, string> = {
  agent: 'By its agent or owner',
  too_many_denials: 'Too many denials',
  device_lost: 'Phone lost',
  start_failed: 'Could not start',
  ttl: 'Time ran out',
  token_revoked: 'Token revoked',
  token_exhausted: 'Token spent',
  token_expired: 'Token expired',
  operator: 'By an operator',
  global_halt: 'By a halt',
};

const CAPACITIES = { agent: 'the agent', owner: 'its owner', admin: 'the admin' };
const END_VERBS: Partial<Record<EndReason, string>> = {
  agent: 'Ended',
  operator: 'Killed',
  global_halt: 'Halted',
  token_revoked: 'Token revoked',
};

/** Who ended a session, or else what did. An agent can go by any name, so the capacity comes first. */
export function howEnded({ end_reason, ended_by, ended_as }: Session): string {
  if (!end_reason) return '';
  const verb = END_VERBS[end_reason];
  if (!verb || !ended_as) return WHY_ENDED[end_reason];
  return `${verb} by ${CAPACITIES[ended_as]}${ended_by === ended_as ? '' : ` ${ended_by}`}`;
}

/** What a session has left, and what it has done, as the list and the session's page both show it. */
export const ALLOWANCES = {
  'Time left': ({ started_at, expires_at, ended_at }: Session) =>
    ended_at ? (
      <span class="muted">Ran {formatDuration(secondsBetween(started_at, ended_at))}</span>
    ) : (
      <Countdown from={started_at} to={expires_at} />
    ),
  'Actions left': ({ actions_remaining: left, actions_used: used, ended_at }: Session) => {
    if (left === null) return <span class="muted">No limit</span>;
    return ended_at ? number(left) : <Gauge left={left} of={left + used} />;
  },
  'Budget left': ({ ended_at, budget_remaining, final_budget }: Session) => {
    const left = ended_at ? final_budget : budget_remaining;
    return left === null ? <span class="muted">Not recorded</span> : number(left);
  },
  Steps: ({ steps, denials }: Session) => (
    <>
      {number(steps)} {denials > 0 && <span class="status bad">{number(denials)} denied</span>}
    </>
  ),
};

/** An admin kills a session; an owner ends it. */
export function StopButton({ session: { id, agent, device_id, status } }: { session: Session }) {
  const { api, me, isAdmin, confirm } = useConsole();
  if (status !== 'active') return null;

  const body = (
    <>
      <bdi class="name">{agent}</bdi> loses {device_id} at once. It can start again unless its token is revoked.
    </>
  );
  const kill = () =>
    confirm({
      title: `Kill session ${shortId(id)}?`,
      body,
      option: { label: 'Also revoke its token, and those derived from it', checked: false },
      asks: REASON,
      verb: 'Kill',
      async action(revoke, reason) {
        const { sessions_ended, tokens_revoked } = await api.kill(id, { revoke, reason });
        const ended = sessions_ended > 0 ? `Killed ${plural(sessions_ended, 'session')}.` : 'It was over already.';
        return revoke ? `${ended} Revoked ${plural(tokens_revoked, 'token')}.` : ended;
      },
    });
  const end = () =>
    confirm({
      title: `End session ${shortId(id)}?`,
      body,
      asks: REASON,
      verb: 'End',
      async action(_, reason) {
        const session = await api.end(id, { reason });
        const byMe = session.end_reason === 'agent' && session.ended_as !== 'agent' && session.ended_by === me.id;
        return byMe ? 'Ended the session.' : `It was over already: ${howEnded(session)}.`;
      },
    });

  const verb = isAdmin ? 'Kill' : 'End';
  return (
    <button type="button" class="danger" aria-label={`${verb} the session of ${agent}`} onClick={isAdmin ? kill : end}>
      {verb}
    </button>
  );
}
