import type { AuditRow, LastScreen } from './api/resources.js';
import { actionsRemaining, type Caveats } from './caveats.js';
import { whereabouts } from './confine.js';
import type { Failure, Refusal } from './errors.js';
import type { TaskResult } from './plan.js';
import type { RefTable } from './screen/view.js';
import type { AuditDraft, PreparedStep, StepOutcome } from './step.js';

/** What is written down about a step: its audit rows, the session's new counters, and the caller's result. */

export interface SessionCounters {
  seq: number;
  actions_used: number;
  denials: number;
  /** Steps that failed and cost nothing. */
  free_errors: number;
  next_ref: number;
}

type Session = SessionCounters & { caveats: Caveats; budget_left: number; now: Date };
type Row = AuditDraft & Pick<AuditRow, 'seq' | 'cost' | 'outcome'> & { settles: boolean };

export interface StepRecord {
  change: Partial<SessionCounters & { budget_left: number }>;
  rows: Row[];
  /** Absent while the step is still to run, and when its task takes another step. */
  result?: TaskResult;
  carried?: unknown;
  look?: { refs: RefTable; screen: LastScreen };
}

const joined = (...parts: (string | null)[]) => parts.filter(Boolean).join('; ') || null;

function failed(failure: Failure, seq: number, denied?: true): TaskResult {
  return { ok: false, ...failure, details: { ...failure.details, seq }, denied };
}

export function denialRecord(session: Session, { type, target, detail }: AuditDraft, refusal: Refusal): StepRecord {
  const seq = session.seq + 1;
  // A text's length and hash, and the kind of an ask, are still worth having. Other details describe what never happened.
  const why = joined(refusal.reason, type === 'type' || type === 'ask' ? detail : null);
  return {
    change: { seq, denials: session.denials + 1 },
    rows: [{ seq, type, target, detail: why, cost: 0, outcome: 'denied', settles: false }],
    result: failed(refusal.failure, seq, true),
  };
}

/** A step with an effect gets a `pending` row, and a second row when it is settled. A look is over already. */
export function admissionRecord(session: Session, step: PreparedStep, cost: number): StepRecord {
  const { type, target, detail, price } = step;
  const change = {
    seq: session.seq + 1,
    budget_left: session.budget_left - cost,
    actions_used: session.actions_used + (price === 'action' ? 1 : 0),
    free_errors: session.free_errors + (price === 'free' ? 1 : 0),
  };
  const row: Row = { seq: change.seq, type, target, detail, cost, outcome: 'pending', settles: false };
  if (!('outcome' in step)) return { change, rows: [row] };
  const record = outcomeRecord({ ...session, ...change }, row, step.outcome);
  return { ...record, change: { ...change, ...record.change } };
}

export function settlementRecord(session: Session, type: string, outcome: StepOutcome): StepRecord {
  return outcomeRecord(
    session,
    { seq: session.seq, type, target: null, detail: null, cost: 0, settles: true },
    outcome,
  );
}

function outcomeRecord(session: Session, row: Omit<Row, 'outcome'>, outcome: StepOutcome): StepRecord {
  const { seq, caveats } = session;
  if ('failure' in outcome) {
    const detail = joined(outcome.failure.error, row.detail);
    return { change: {}, rows: [{ ...row, outcome: 'error', detail }], result: failed(outcome.failure, seq) };
  }
  const rows: Row[] = [{ ...row, outcome: 'ok' }];
  if ('violation' in outcome) {
    const entry = denialRecord(session, { type: 'enter', target: outcome.into, detail: null }, outcome.violation);
    return { ...entry, rows: [...rows, ...entry.rows] };
  }
  if (outcome.again) return { change: {}, rows, carried: outcome.carried };

  const where = { seq, ...whereabouts(caveats, outcome.foreground) };
  const left = {
    budget_remaining: session.budget_left,
    actions_remaining: actionsRemaining(caveats, session.actions_used),
  };
  const result = { ok: true, ...where, ...left, ...outcome.answer } as const;
  if (!outcome.look) return { change: {}, rows, result };
  const { view, layout } = outcome.look;
  const screen = {
    ...where,
    at: session.now.toISOString(),
    width: layout.width,
    height: layout.height,
    tree: view.tree,
  };
  return { change: { next_ref: view.nextRef }, rows, result, look: { refs: view.refs, screen } };
}
