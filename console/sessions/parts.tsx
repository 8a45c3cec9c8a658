import type { Session } from '../../core/api/resources.js';
import { formatDuration } from '../../core/duration.js';
import type { EndReason } from '../../core/lifecycle.js';
import { useConsole } from '../lib/context.js';
import { number, plural, secondsBetween, shortId } from '../lib/format.js';
import { REASON } from '../ui/confirm.js';
import { Countdown, Gauge } from '../ui/figures.js';

export const WHY_ENDED: Record<EndReason, string> = {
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
  'Budget left': (session: Session) => number(session.budget_remaining),
  Steps: ({ steps, denials }: Session) => (
    <>
      {number(steps)} {denials > 0 && <span class="status bad">{number(denials)} denied</span>}
    </>
  ),
};

/** An admin kills a session; an owner ends it. */
export function StopButton({ session: { id, agent, device_id, status } }: { session: Session }) {
  const { api, isAdmin, confirm } = useConsole();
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
        const ended = sessions_ended > 0 ? `Killed ${plural(sessions_ended, 'session')}.` : 'It had already ended.';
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
        await api.end(id, { reason });
        return 'Ended the session.';
      },
    });

  const verb = isAdmin ? 'Kill' : 'End';
  return (
    <button type="button" class="danger" aria-label={`${verb} the session of ${agent}`} onClick={isAdmin ? kill : end}>
      {verb}
    </button>
  );
}
