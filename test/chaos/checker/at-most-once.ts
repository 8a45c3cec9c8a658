import type { StepRow } from '../evidence.js';
import { type Call, isDefinite, leftInDoubt, toldNothingRan } from '../history.js';
import { type Check, groupBy, isIncrement, type Run, resultsOf, stepName, sum } from './run.js';

/** Promise 2, from the phones' side and from the clients'. */

const increments = (steps: any[]) => steps.filter((step) => step.target?.text === 'Increment').length;

/** How many taps on Increment a call may have caused, by what its client was told. */
function mayHaveTapped(call: Call): number {
  const definite = call.attempts.find(isDefinite);
  if (!definite) return call.attempts.some(leftInDoubt) ? increments(call.steps) : 0;
  // A step that failed at the phone may still have reached it.
  const failedAtPhone = definite.answer?.body.error === 'device_error' ? 1 : 0;
  return increments(call.steps.slice(0, resultsOf(call, definite).length + failedAtPhone));
}

function* onePerStep({ evidence }: Run) {
  // Agents send no keys here, so a key is the fabric backing out of a forbidden app.
  const inputs = evidence.effects.filter((effect) => effect.session_id && effect.type !== 'key');
  // Typing a secret begins with a tap of its own, so a step may send one input of each type.
  for (const [step, effects] of groupBy(inputs, (effect) => `${stepName(effect)}, a ${effect.type},`)) {
    if (effects.length > 1) yield `${step} reached the phone ${effects.length} times`;
  }
}

function* withinWhatWasAsked(run: Run) {
  const rowsOf = groupBy(run.evidence.steps, (step) => step.request_id);
  for (const [sessionId, calls] of groupBy(run.history.calls, (call) => call.sessionId)) {
    if (!sessionId) continue;
    const tapped = new Set(
      run
        .effectsOf(sessionId)
        .filter(isIncrement)
        .map((effect) => effect.seq),
    );
    const allowed = sum(calls.map(mayHaveTapped));
    if (tapped.size > allowed) yield `${sessionId} was tapped ${tapped.size} times; its clients allow for ${allowed}`;

    const claimedBy = new Map<number, Call>();
    for (const call of calls) {
      const rows = call.attempts.flatMap(({ answer }) => (answer && rowsOf.get(answer.requestId)) || []);
      const taps = rows.filter((row) => tapped.has(row.seq)).length;
      if (taps > mayHaveTapped(call))
        yield `${call.path} tapped ${taps} times; its answer allows ${mayHaveTapped(call)}`;
      for (const [index, { seq }] of call.attempts.flatMap((attempt) => [...resultsOf(call, attempt).entries()])) {
        const step = stepName({ session_id: sessionId, seq });
        if ((claimedBy.get(seq) ?? call) !== call) yield `${step} was the answer to two calls`;
        claimedBy.set(seq, call);
        if (increments([call.steps[index]]) && !tapped.has(seq))
          yield `${step} was answered as done, and never happened`;
      }
    }
  }
}

function* neverAfterARefusal(run: Run) {
  // Opening a request writes a row and runs nothing, and so does a step that fails before it reaches the phone.
  const ranNothing = ({ session_id, seq, detail, admission, outcome }: StepRow) =>
    detail?.startsWith('approval_pending') ||
    (admission === 'pending' && outcome === 'error' && !run.effectsOf(session_id).some((effect) => effect.seq === seq));
  const steps = run.evidence.steps.filter((step) => !ranNothing(step));
  const rowsOf = groupBy(steps, (step) => step.request_id);
  for (const { call, attempt, requestId, body } of run.answers()) {
    const [first] = rowsOf.get(requestId) ?? [];
    if (!first || !toldNothingRan(attempt)) continue;
    // A retry under the same key may take up the row that this request left, and with it its request id.
    const retried = call.attempts.some((it) => !toldNothingRan(it) && it.sentAt <= first.written_at.getTime());
    if (!retried) yield `request ${requestId} was told ${body.error}, and ran as ${stepName(first)}`;
  }
}

function* oneAnswerAKey({ history }: Run) {
  for (const call of history.calls) {
    const answers = call.attempts.filter(isDefinite).flatMap((attempt) => {
      const { status, body } = attempt.answer ?? {};
      // A refused start is not stored, so its key may be used again.
      if (call.kind === 'start') return status === 201 ? [body.id] : [];
      return [JSON.stringify([status, body.error, resultsOf(call, attempt).map((result) => result.seq)])];
    });
    if (new Set(answers).size > 1) yield `one key on ${call.path} was answered ${answers.join(' and ')}`;
  }
}

export const atMostOnce: Check = (run) =>
  [onePerStep, withinWhatWasAsked, neverAfterARefusal, oneAnswerAKey].flatMap((check) => [...check(run)]);
