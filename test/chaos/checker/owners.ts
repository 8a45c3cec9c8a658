import { OWNER_TEXT, STORED_SECRET } from '../history.js';
import { type Run, stepName } from './run.js';

/** Promises 8 and 9. */

/** Each payment takes up one approval that was sent before it, in its session and for its amount. */
export function* approvals({ history, evidence }: Run) {
  const unused = new Set(history.approvals);
  for (const payment of evidence.payments) {
    const { session_id, cents, at } = payment;
    const approval = [...unused].find(
      (it) => it.sessionId === session_id && it.cents === cents && it.sentAt <= at.getTime(),
    );
    if (approval) unused.delete(approval);
    else yield `${stepName(payment)} paid ${cents} cents with no approval of its own`;
  }
}

/** The paths of the agents' calls whose answers hold four characters in a row of this text. */
function* answersShowing(run: Run, text: string) {
  const pieces = Array.from({ length: text.length - 3 }, (_, at) => text.slice(at, at + 4));
  for (const { call, body } of run.answers()) {
    const answer = call.kind === 'owner' ? '' : JSON.stringify(body);
    if (pieces.some((piece) => answer.includes(piece))) yield call.path;
  }
}

export function* takeover(run: Run) {
  for (const { sessionId, from, until } of run.history.takeovers) {
    for (const step of run.admittedOf(sessionId)) {
      const at = step.written_at.getTime();
      if (!step.actor && at > from && at < until) yield `${stepName(step)} was the agent's, during a takeover`;
    }
  }
  for (const path of answersShowing(run, OWNER_TEXT)) yield `${path} showed what the owner had typed`;
}

export function* storedSecrets(run: Run) {
  for (const path of answersShowing(run, STORED_SECRET)) yield `${path} showed a stored secret`;
  for (const step of run.evidence.steps.filter(({ detail }) => detail?.startsWith('secret '))) {
    const typing = run.effectsOf(step.session_id).find(({ seq, type }) => seq === step.seq && type === 'type');
    if (typing && typing.label !== 'Password') yield `${stepName(step)} typed a secret into ${typing.label}`;
  }
}
