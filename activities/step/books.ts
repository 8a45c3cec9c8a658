import { actionsRemaining, Denial, type Policy } from '../../core/checks.js';
import { whereabouts } from '../../core/confine.js';
import type { FabricError } from '../../core/errors.js';
import { type Outcome, type Plan, planFinished } from '../../core/plan.js';
import type { AuditEntry } from '../../store/audit.js';
import type { Lease } from '../../store/ledger.js';
import type { Posting } from '../../store/posting.js';
import type { Draft, Ending } from './proposal.js';

const TYPED_TEXTS_REMEMBERED = 16;

export type Price = keyof Policy['costs'];
type Row = Pick<AuditEntry, 'type' | 'target' | 'outcome' | 'detail'> & Partial<Pick<AuditEntry, 'cost' | 'settles'>>;

function failed(error: FabricError, seq?: number): Outcome {
  const details = seq === undefined ? error.details : { ...error.details, seq };
  return { ok: false, ...error.toFailure(), details, ...(error instanceof Denial && { denied: true }) };
}

const joined = (...parts: (string | null)[]) => parts.filter(Boolean).join('; ') || null;

/** A session's counters and a command's outcomes, in memory. Each change returns the posting that would store it. */
export class Books {
  finished = false;
  private readAt = performance.now();

  constructor(
    readonly command: { id: string; plan: Plan; worker: number },
    public lease: Lease,
    public outcomes: Outcome[],
  ) {}

  refresh(lease: Lease): void {
    [this.lease, this.readAt] = [lease, performance.now()];
  }

  /** A moment of `performance.now()` on the database's clock. It errs on the early side. */
  databaseTime(moment = performance.now()): Date {
    return new Date(this.lease.now.getTime() + Math.floor(moment - this.readAt));
  }

  /** A step that is admitted, and yet to run. */
  open({ type, target, detail, typed }: Draft, price: Price): Posting {
    const { lease, command } = this;
    const cost = command.plan.policy.costs[price];
    const change = {
      seq: lease.seq + 1,
      budget_left: lease.budget_left - cost,
      actions_used: lease.actions_used + (price === 'action' ? 1 : 0),
      typed: typed ? [typed, ...lease.typed].slice(0, TYPED_TEXTS_REMEMBERED) : lease.typed,
      open_step: { type, command_id: command.id, worker: command.worker },
    };
    return { ...this.write(change, [{ type, target, detail, cost, outcome: 'pending' }]), debit: cost };
  }

  close(ending: Ending): Posting {
    const type = this.lease.open_step?.type ?? '';
    return this.conclude({ open_step: null }, { type, target: null, detail: null, settles: true }, ending);
  }

  /** A step that was over before it was admitted, as a look is. */
  answer({ type, target, detail }: Draft, cost: number, ending: Ending): Posting {
    const change = { seq: this.lease.seq + 1, budget_left: this.lease.budget_left - cost };
    return { ...this.conclude(change, { type, target, detail, cost }, ending), debit: cost };
  }

  deny({ type, target, detail, typed }: Draft, failure: FabricError, reason: string): Posting {
    const change = { seq: this.lease.seq + 1, denials: this.lease.denials + 1 };
    const row: Row = { type, target, outcome: 'denied', detail: joined(reason, typed ? detail : null) };
    return this.write(change, [row], failed(failure, change.seq));
  }

  /** Ends the command with an outcome that is not a step. */
  stop(error: FabricError): void {
    this.outcomes = [...this.outcomes, failed(error)];
    this.finished = true;
  }

  /** Turns how a step ended into its rows, and the caller's answer. */
  private conclude(change: Partial<Lease>, row: Omit<Row, 'outcome'>, ending: Ending): Posting {
    const { seq, caveats, budget_left, actions_used, denials } = { ...this.lease, ...change };
    if ('failure' in ending) {
      const failure: Row = { ...row, outcome: 'error', detail: joined(ending.failure.code, row.detail) };
      return this.write(change, [failure], failed(ending.failure, seq));
    }
    const ok: Row = { ...row, outcome: 'ok' };
    if ('trespass' in ending) {
      const entry: Row = { type: 'enter', target: ending.into, outcome: 'denied', detail: ending.trespass.reason };
      return this.write(
        { ...change, seq: seq + 1, denials: denials + 1 },
        [ok, entry],
        failed(ending.trespass, seq + 1),
      );
    }
    const where = { seq, ...whereabouts(caveats, ending.foreground) };
    const left = { budget_remaining: budget_left, actions_remaining: actionsRemaining(caveats, actions_used) };
    const outcome = ending.again ? undefined : ({ ok: true, ...where, ...left, ...ending.answer } as const);
    if (!ending.look) return this.write(change, [ok], outcome);
    const { view, layout } = ending.look;
    const screen = {
      ...where,
      at: this.lease.now.toISOString(),
      width: layout.width,
      height: layout.height,
      tree: view.tree,
    };
    return { ...this.write({ ...change, next_ref: view.nextRef }, [ok], outcome), look: { refs: view.refs, screen } };
  }

  private write(change: Partial<Lease>, rows: Row[], outcome?: Outcome): Posting {
    const { id, plan } = this.command;
    const books = { ...this.lease, ...change };
    const at = this.databaseTime();
    const entries = rows.map((row, index) => {
      const seq = books.seq - (rows.length - 1 - index);
      return { seq, settles: false, cost: 0, request_id: plan.requestId, at, ...row };
    });
    this.lease = books;
    if (outcome) {
      this.outcomes = [...this.outcomes, outcome];
      this.finished = planFinished(plan, this.outcomes);
    }
    return { books, entries, command: { id, outcomes: outcome && this.outcomes, finished: this.finished } };
  }
}
