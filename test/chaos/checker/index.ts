import { OWNER_TEXT, PASSWORD, PRIVATE_TEXT, STORED_SECRET } from '../history.js';
import { atMostOnce } from './at-most-once.js';
import { approvals, storedSecrets, takeover } from './owners.js';
import { type Check, groupBy, isIncrement, type Run, stepName, sum } from './run.js';
import { bounds, fairShare, isolation } from './tenants.js';

/** The nine promises, and what else must hold after any faults. It shares no code with the product. */

function* authority(run: Run) {
  const { brakes } = run.history;
  for (const session of run.evidence.sessions) {
    const last = run.admittedOf(session.id).at(-1);
    if (!last) continue;
    // The deadline is read within the transaction, so one that began in time may commit just after it.
    if (last.begun_at > session.expires_at) yield `${stepName(last)} was admitted after its deadline`;
    for (const { name, tokenId, sessionId, sentAt, answeredAt } of brakes) {
      const halted = !tokenId && !sessionId && session.started_at.getTime() < sentAt;
      const covered = halted || sessionId === session.id || (tokenId && session.path.includes(tokenId));
      const lateMs = last.written_at.getTime() - answeredAt;
      if (covered && lateMs > 0) yield `${stepName(last)} was admitted ${lateMs} ms after its ${name} had answered`;
    }
  }
}

function* audit(run: Run) {
  const { effects, sessions, verification } = run.evidence;
  yield* verification.problems;
  for (const effect of effects) {
    const cleaning = effect.type === 'wipe' || effect.type === 'end_lease';
    if (!cleaning && !effect.audited) yield `${stepName(effect)} reached the phone before its audit row was committed`;
  }
  for (const { id } of sessions) {
    for (const [index, step] of run.stepsOf(id).entries()) {
      if (step.seq !== index + 1) yield `${stepName(step)} follows a gap`;
      if (step.outcome === 'pending') yield `${stepName(step)} was never settled`;
    }
  }
}

function* budgets(run: Run) {
  const { sessions, tokens } = run.evidence;
  const beneath = groupBy(
    sessions.flatMap(({ id, path }) => path.map((tokenId) => ({ id, tokenId }))),
    (it) => it.tokenId,
  );
  for (const { id, budget, budget_remaining, max_uses, uses_remaining } of tokens) {
    const charged = (beneath.get(id) ?? []).flatMap((it) => run.stepsOf(it.id)).filter((step) => step.cost > 0);
    const spent = sum(charged.map((step) => step.cost));
    if (spent > budget || budget - spent !== budget_remaining) {
      yield `token ${id} has ${budget_remaining} of ${budget} left, and its tree's trails cost ${spent}`;
    }
    if (max_uses !== null && max_uses - charged.length !== uses_remaining) {
      yield `token ${id} has ${uses_remaining} of ${max_uses} uses left, after ${charged.length}`;
    }
  }
  for (const { id, max_actions } of sessions) {
    const acted = new Set(run.effectsOf(id).flatMap((effect) => (effect.type === 'begin_lease' ? [] : effect.seq)));
    if (acted.size > (max_actions ?? Infinity)) yield `${id} took ${acted.size} actions, of ${max_actions} allowed`;
    for (const step of run.stepsOf(id)) {
      if (acted.has(step.seq) && step.cost === 0 && !step.actor)
        yield `${stepName(step)} reached the phone free of charge`;
    }
  }
}

function* leases(run: Run) {
  const { sessions, effects } = run.evidence;
  for (const session of sessions) {
    const open = sessions.filter(
      (it) => it.started_at < session.started_at && !((it.ended_at ?? Infinity) <= session.started_at),
    );
    if (open.length >= run.maxSessions) yield `${session.id} started with ${open.length} sessions open`;
    if (open.some((it) => it.device_id === session.device_id)) yield `${session.id} got a phone that was leased`;
  }
  const byId = new Map(sessions.map((session) => [session.id as string | null, session]));
  for (const [phone, journal] of groupBy(effects, (effect) => effect.device_id)) {
    const finished = new Set<unknown>();
    let [user, keptFor]: unknown[] = [];
    for (const effect of journal) {
      const session = byId.get(effect.session_id);
      if (effect.type === 'wipe' && keptFor) yield `${phone} was wiped while kept for ${keptFor}`;
      if (!session) {
        finished.add(user);
        if (effect.type === 'wipe' || keptFor) user = undefined;
        continue;
      }
      if (finished.has(session.id)) yield `${stepName(effect)} reached ${phone} after its cleaning`;
      if (user && user !== session.id) yield `${phone} passed from ${user} to ${session.id} as it was`;
      if (keptFor && keptFor !== session.owner) yield `${phone}, kept for ${keptFor}, served ${session.owner}`;
      user = session.id;
      if (session.state === 'persistent') keptFor = session.owner;
    }
  }
  // A clean phone counts from nothing, so the screen must show this lease's taps and no others.
  for (const { call, body } of run.answers()) {
    const look = body.observation ?? body;
    const shown = /Count: (\d+)/.exec(look.tree ?? '')?.[1];
    if (!shown || !call.sessionId || byId.get(call.sessionId)?.state !== 'clean') continue;
    const taps = run.effectsOf(call.sessionId).filter((effect) => isIncrement(effect) && effect.seq < look.seq).length;
    if (Number(shown) > taps) yield `${call.sessionId} saw a count of ${shown} after ${taps} taps of its own`;
  }
}

function* confinement(run: Run) {
  for (const { call, body } of run.answers()) {
    if (call.confined && JSON.stringify(body).includes(PRIVATE_TEXT)) yield `${call.path} showed another app's text`;
  }
}

function* secrets(run: Run) {
  const jwtHeader = Buffer.from('{"alg":').toString('base64url').slice(0, 9);
  const needles = {
    'typed text': PASSWORD,
    'screen text': PRIVATE_TEXT,
    'a JWT': jwtHeader,
    'a stored secret': STORED_SECRET,
    "an owner's text": OWNER_TEXT,
  };
  const tokens = new Set([...run.answers()].map(({ body }) => body.token));
  for (const [place, text] of Object.entries(run.evidence.texts)) {
    for (const [what, needle] of Object.entries(needles)) if (text.includes(needle)) yield `${place} holds ${what}`;
    for (let at = text.indexOf('att_'); at >= 0; at = text.indexOf('att_', at + 1)) {
      if (tokens.has(/^[\w-]{47}/.exec(text.toString('latin1', at, at + 47))?.[0] ?? ''))
        yield `${place} holds a token`;
    }
  }
}

function* events(run: Run) {
  for (const { id, events } of run.evidence.sessions) {
    const count = (type: string) => events.filter((it) => it === type).length;
    const ofSession = events.filter((it) => it.startsWith('PhoneSession'));
    const asExpected =
      ofSession.join() === 'PhoneSessionStarted,PhoneSessionEnded' &&
      count('PhoneRequestOpened') === count('PhoneRequestClosed');
    if (!asExpected) yield `${id} emitted [${events}]`;
  }
}

function* service(run: Run) {
  yield* run.evidence.crashes;
  for (const [place, text] of Object.entries(run.evidence.texts)) {
    if (place.startsWith('the log') && /nondetermin|TMPRL1100/i.test(text.toString()))
      yield `${place} reports nondeterminism`;
  }
  for (const { call, status, body } of run.answers()) {
    if (status === 500 || status === 400 || status === 401) yield `${call.path} was answered ${JSON.stringify(body)}`;
  }
  for (const call of run.history.calls) if (call.attempts.some((it) => it.hung)) yield `${call.path} got no answer`;
}

export const CHECKS = {
  authority,
  'at-most-once': atMostOnce,
  audit,
  budgets,
  leases,
  confinement,
  secrets,
  approvals,
  takeover,
  'stored-secrets': storedSecrets,
  events,
  isolation,
  'fair-share': fairShare,
  bounds,
  service,
  tidiness: (run) => run.evidence.leftovers,
} satisfies Record<string, Check>;

export type CheckName = keyof typeof CHECKS;

export function check(run: Run): Record<CheckName, string[]> {
  return Object.fromEntries(Object.entries(CHECKS).map(([name, violations]) => [name, [...violations(run)]])) as any;
}
