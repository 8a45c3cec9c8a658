import { setTimeout as sleep } from 'node:timers/promises';
import { actionsRemaining, Denial, holds, lacking, type Policy, standingDenial } from '../../core/checks.js';
import { whereabouts } from '../../core/confine.js';
import { type FabricError, outcomeUnknown } from '../../core/errors.js';
import { MAX_DENIALS, sessionEnded } from '../../core/lifecycle.js';
import { type Outcome, type Plan, planFinished } from '../../core/plan.js';
import type { AuditEntry } from '../../store/audit.js';
import { recordDeed } from '../../store/authority.js';
import { DatabaseUnavailable, type Transaction } from '../../store/database.js';
import { endLockedSession, endSession, exhaustTokens } from '../../store/endings.js';
import { dropCommand, finishCommand, type Lease, markShadowRecorded, proveLease } from '../../store/ledger.js';
import { lockTree } from '../../store/locks.js';
import { type Posting, preparePosting } from '../../store/posting.js';
import type { Store } from '../../store/store.js';
import { STEP_DEADLINE_MS } from '../../store/workers.js';
import type { Fence } from '../devices/phone.js';
import type { Draft, Ending, Fences, Proposal } from './proposal.js';

const TYPED_TEXTS_REMEMBERED = 16;
const SETTLE_ATTEMPTS = 120;
const SETTLE_RETRY_MS = 500;

/** Another run of this command, or the API, got there first. Read the command again to see where it stands. */
export class Overtaken extends Error {}

type Price = keyof Policy['costs'];
type Row = Pick<AuditEntry, 'type' | 'target' | 'outcome' | 'detail'> & Partial<Pick<AuditEntry, 'cost' | 'settles'>>;

function failed(error: FabricError, seq?: number): Outcome {
  const details = seq === undefined ? error.details : { ...error.details, seq };
  return { ok: false, ...error.toFailure(), details, ...(error instanceof Denial && { denied: true }) };
}

const joined = (...parts: (string | null)[]) => parts.filter(Boolean).join('; ') || null;

/** Admits and settles the steps of one command. Every change to a session's books goes through here. */
export class Bookkeeper {
  finished = false;
  /** When `lease` arrived. A pause long enough to skew this also times out the transaction that read it. */
  private leaseReadAt = performance.now();
  /** Just before the open step was sent for admission. Its deadline counts from here. */
  private openedAt = this.leaseReadAt;

  constructor(
    private readonly store: Store,
    private readonly command: { id: string; plan: Plan; worker: number },
    public lease: Lease,
    public outcomes: Outcome[],
  ) {}

  /**
   * One transaction: prove the lease again, check, debit, and write the audit row.
   * Returns whether the step may now run. Otherwise it has been answered.
   */
  async admit(draft: Draft, proposal: Proposal): Promise<boolean> {
    if ('run' in proposal && (await this.admitIfUnchanged(draft, proposal.price))) return true;
    const admitted = await this.store.db.transaction(async (tx) => {
      lockTree(tx, this.lease.root_id);
      const lease = await proveLease(tx, this.lease.id, this.command.id);
      if (!lease?.audit_head.equals(this.lease.audit_head)) throw new Overtaken();
      [this.lease, this.leaseReadAt] = [lease, performance.now()];

      if (lease.end_reason) return this.stop(tx, sessionEnded(lease.end_reason));
      if (lease.expires_at <= lease.now) {
        await endLockedSession(tx, lease.id, lease.lapse_reason);
        return this.stop(tx, sessionEnded(lease.lapse_reason));
      }
      if (!lease.wanted || (lease.seq === 0 && draft.type !== 'start')) {
        if (lease.admitted) return this.stop(tx, outcomeUnknown('The call was cut short after some of its steps.'));
        dropCommand(tx, this.command.id);
        this.finished = true;
        return false;
      }
      const admitted = await this.decide(tx, draft, proposal);
      if (this.command.plan.policy.mode === 'shadow') await this.recordShadow(tx);
      return admitted;
    });
    await this.endIfBeyondUse();
    return admitted;
  }

  /** Appends the outcome of the open step. The first to settle wins. */
  async settle(ending: Ending, suspect?: number): Promise<void> {
    const type = this.lease.open_step?.type ?? '';
    const posting = this.post({ open_step: null }, { type, target: null, detail: null, settles: true }, ending, {
      suspect,
    });
    // The outcome is known only here, so it is worth waiting out a restart of the database.
    for (let attempt = 1; ; attempt++) {
      try {
        if (!(await posting.post(this.store.db))) throw new Overtaken();
        return await this.endIfBeyondUse();
      } catch (error) {
        if (!(error instanceof DatabaseUnavailable) || attempt === SETTLE_ATTEMPTS) throw error;
        await sleep(SETTLE_RETRY_MS);
      }
    }
  }

  fences(): Fences {
    const { epoch, seq } = this.lease;
    const fenceFrom = (start: number): Fence => ({
      epoch,
      seq,
      deadline: this.databaseTime(start + STEP_DEADLINE_MS),
      lapsed: () => performance.now() > start + STEP_DEADLINE_MS,
    });
    return { admitted: fenceFrom(this.openedAt), fresh: () => fenceFrom(performance.now()) };
  }

  /** Never ahead of the database's clock. */
  private databaseTime(moment = performance.now()): Date {
    return new Date(this.lease.now.getTime() + Math.floor(moment - this.leaseReadAt));
  }

  /** Most steps are plainly allowed by the lease as it was read. One statement then confirms it and admits them. */
  private async admitIfUnchanged(draft: Draft, price: Price): Promise<boolean> {
    const { lease } = this;
    const { mode, costs } = this.command.plan.policy;
    if (lease.seq === 0 || this.authorityDenial(draft) || (mode === 'shadow' && !lease.shadow_recorded)) return false;
    const posted = await this.open(draft, price, { ifUnchanged: true }).post(this.store.db);
    this.lease = posted ? { ...this.lease, budget_left: posted.budget_left - costs[price] } : lease;
    return posted !== undefined;
  }

  private authorityDenial({ needs }: Draft): Denial | undefined {
    const missing = needs.find((permission) => !holds(this.lease, permission));
    return standingDenial(this.lease, this.command.plan.policy.mode) ?? (missing && lacking(missing));
  }

  /** The posting that admits a step which is yet to run. */
  private open({ type, target, detail, typed }: Draft, price: Price, rest?: Pick<Posting, 'ifUnchanged'>) {
    const { lease, command } = this;
    const cost = command.plan.policy.costs[price];
    const change = {
      seq: lease.seq + 1,
      budget_left: lease.budget_left - cost,
      actions_used: lease.actions_used + (price === 'action' ? 1 : 0),
      typed: typed ? [typed, ...lease.typed].slice(0, TYPED_TEXTS_REMEMBERED) : lease.typed,
      open_step: { type, command_id: command.id, worker: command.worker },
    };
    this.openedAt = performance.now();
    return this.write(change, [{ type, target, detail, cost, outcome: 'pending' }], undefined, {
      debit: cost,
      ...rest,
    });
  }

  private async decide(tx: Transaction, draft: Draft, proposal: Proposal): Promise<boolean> {
    const { lease } = this;
    const { policy } = this.command.plan;
    const step = { type: draft.type, target: draft.target, detail: draft.detail };
    const seq = lease.seq + 1;
    const deny = (failure: FabricError, reason = failure instanceof Denial ? failure.reason : failure.code) => {
      const row = {
        ...step,
        outcome: 'denied',
        detail: joined(reason, step.type === 'type' ? step.detail : null),
      } as const;
      this.write({ seq, denials: lease.denials + 1 }, [row], failed(failure, seq)).send(tx);
      return false;
    };

    if ('denial' in proposal) return deny(proposal.denial);
    const denial = this.authorityDenial(draft);
    if (denial) return deny(denial);

    const cost = proposal.price === 'free' ? 0 : policy.costs[proposal.price];
    if (cost > lease.budget_left) {
      await exhaustTokens(tx, lease.root_id, lease.path, cost);
      return deny(sessionEnded('token_exhausted'), 'token_exhausted');
    }

    const budget_left = lease.budget_left - cost;
    if ('run' in proposal) this.open(draft, proposal.price).send(tx);
    else this.post({ seq, budget_left }, { ...step, cost }, proposal.ending, { debit: cost }).send(tx);
    if (cost > 0 && (budget_left === 0 || lease.uses_left === 1)) await exhaustTokens(tx, lease.root_id, lease.path, 1);
    return 'run' in proposal;
  }

  /** Turns how a step ended into its row, and the caller's answer. */
  private post(
    change: Partial<Lease>,
    row: Omit<Row, 'outcome'>,
    ending: Ending,
    rest: Pick<Posting, 'debit' | 'suspect'>,
  ) {
    const { seq, caveats, budget_left, actions_used, denials } = { ...this.lease, ...change };
    if ('failure' in ending) {
      const failure = { ...row, outcome: 'error', detail: joined(ending.failure.code, row.detail) } as const;
      return this.write(change, [failure], failed(ending.failure, seq), rest);
    }
    if ('trespass' in ending) {
      const entry: Row = { type: 'enter', target: ending.into, outcome: 'denied', detail: ending.trespass.reason };
      const counted = { ...change, seq: seq + 1, denials: denials + 1 };
      return this.write(counted, [{ ...row, outcome: 'ok' }, entry], failed(ending.trespass, seq + 1), rest);
    }
    const where = { seq, ...whereabouts(caveats, ending.foreground) };
    const left = { budget_remaining: budget_left, actions_remaining: actionsRemaining(caveats, actions_used) };
    const outcome = ending.again ? undefined : ({ ok: true, ...where, ...left, ...ending.answer } as const);
    if (!ending.look) return this.write(change, [{ ...row, outcome: 'ok' }], outcome, rest);
    const { view, layout } = ending.look;
    const screen = {
      ...where,
      at: this.lease.now.toISOString(),
      width: layout.width,
      height: layout.height,
      tree: view.tree,
    };
    const look = { refs: view.refs, screen };
    return this.write({ ...change, next_ref: view.nextRef }, [{ ...row, outcome: 'ok' }], outcome, { ...rest, look });
  }

  private write(
    change: Partial<Lease>,
    rows: Row[],
    outcome?: Outcome,
    rest?: Omit<Posting, 'books' | 'entries' | 'command'>,
  ) {
    const { id, plan } = this.command;
    const books = { ...this.lease, ...change };
    const at = rows[0]?.settles || rest?.ifUnchanged ? this.databaseTime() : books.now;
    const entries = rows.map((row, index) => {
      const seq = books.seq - (rows.length - 1 - index);
      return { seq, settles: false, cost: 0, request_id: plan.requestId, at, ...row };
    });
    if (outcome) {
      this.outcomes = [...this.outcomes, outcome];
      this.finished = planFinished(plan, this.outcomes);
    }
    const command = { id, outcomes: outcome && this.outcomes, finished: this.finished };
    const posting = preparePosting(this.store.keyring, { books, entries, command, ...rest });
    this.lease = { ...books, audit_head: posting.head };
    return posting;
  }

  private stop(tx: Transaction, error: FabricError): false {
    this.outcomes = [...this.outcomes, failed(error)];
    this.finished = true;
    finishCommand(tx, this.store.keyring, this.command.id, this.outcomes);
    return false;
  }

  private async recordShadow(tx: Transaction): Promise<void> {
    const { lease } = this;
    if (lease.shadow_recorded || holds(lease, 'phone.use')) return;
    markShadowRecorded(tx, lease.id);
    const detail = { would_refuse: 'permission_denied', permission: 'phone.use', token_id: lease.token_id };
    await recordDeed(tx, this.store.keyring, {
      actor: lease.agent,
      action: 'shadow_refusal',
      target: lease.id,
      owner: lease.owner,
      detail,
    });
  }

  private async endIfBeyondUse(): Promise<void> {
    const { lease } = this;
    if (lease.denials >= MAX_DENIALS) await endSession(this.store.db, lease, 'too_many_denials');
    else if (this.command.plan.tasks[0]?.type === 'start' && this.finished && !this.outcomes[0]?.ok) {
      await endSession(this.store.db, lease, 'start_failed');
    }
  }
}
