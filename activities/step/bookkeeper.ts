import { setTimeout as sleep } from 'node:timers/promises';
import { type Denial, hasPermission, lacking, permissionDenial } from '../../core/checks.js';
import { type FabricError, outcomeUnknown } from '../../core/errors.js';
import { MAX_DENIALS, sessionEnded } from '../../core/lifecycle.js';
import type { Outcome } from '../../core/plan.js';
import { recordAuthorityEvent } from '../../store/authority.js';
import { DatabaseUnavailable, type Transaction } from '../../store/database.js';
import { endLockedSession, endSession } from '../../store/end-sessions.js';
import { exhaustTokens } from '../../store/end-tokens.js';
import { dropCommand, finishCommand, type Lease, markShadowRecorded, proveLease } from '../../store/ledger.js';
import { lockTree } from '../../store/locks.js';
import { combinePostings, type Posting, preparePosting } from '../../store/posting.js';
import type { Store } from '../../store/store.js';
import { STEP_DEADLINE_MS } from '../../store/workers.js';
import type { Fence } from '../devices/phone.js';
import { Books, type Price } from './books.js';
import type { Draft, Ending, Fences, Proposal } from './proposal.js';

const SETTLE_ATTEMPTS = 120;
const SETTLE_RETRY_MS = 500;
/** How long a step's outcome may wait to share a commit with the next step's admission. */
const HOLD_MS = 50;

/** Another run of this command, or the API, got there first. Read the command again to see where it stands. */
export class Overtaken extends Error {}

/** Admits and settles the steps of one command. Every change to a session's books is stored through here. */
export class Bookkeeper extends Books {
  /** The head of the session's chain as stored, which every posting must match. */
  private head: Buffer;
  /** Just before the open step was sent for admission. Its deadline counts from here. */
  private openedAt = performance.now();
  private held: { posting: Posting; timer: NodeJS.Timeout } | undefined;
  private flushing: Promise<void> | undefined;

  constructor(
    private readonly store: Store,
    command: Books['command'],
    lease: Lease,
    outcomes: Outcome[],
  ) {
    super(command, lease, outcomes);
    this.head = lease.audit_head;
  }

  /**
   * One transaction: prove the lease again, check, debit, and write the audit row.
   * Returns whether the step may now run. Otherwise it has been answered.
   */
  async admit(draft: Draft, proposal: Proposal): Promise<boolean> {
    if ('run' in proposal && (await this.admitIfUnchanged(draft, proposal.price))) return true;
    await this.flush();
    const admitted = await this.store.db.transaction(async (tx) => {
      lockTree(tx, this.lease.root_id);
      const lease = await proveLease(tx, this.lease.id, this.command.id);
      if (!lease?.audit_head.equals(this.head)) throw new Overtaken();
      this.refresh(lease);

      if (lease.end_reason) return this.finish(tx, sessionEnded(lease.end_reason));
      if (lease.expires_at <= lease.now) {
        await endLockedSession(tx, lease.id, lease.lapse_reason);
        return this.finish(tx, sessionEnded(lease.lapse_reason));
      }
      if (!lease.wanted || (lease.seq === 0 && draft.type !== 'start')) {
        if (lease.admitted) return this.finish(tx, outcomeUnknown('The call was cut short after some of its steps.'));
        dropCommand(tx, this.command.id);
        this.finished = true;
        return false;
      }
      const admitted = await this.decide(tx, draft, proposal);
      if (this.owesShadowRecord) await this.recordShadow(tx);
      return admitted;
    });
    await this.endIfBeyondUse();
    return admitted;
  }

  /** Appends the outcome of the open step. The first to settle wins. Call `flush` when no step follows after all. */
  async settle(ending: Ending, suspect?: number): Promise<void> {
    const posting = { ...this.close(ending), suspect };
    if (this.finished || !('foreground' in ending)) return this.storeSettlement(posting);
    this.held = { posting, timer: setTimeout(() => this.flush().catch(() => {}), HOLD_MS) };
  }

  async flush(): Promise<void> {
    const { held } = this;
    this.held = undefined;
    clearTimeout(held?.timer);
    if (held) this.flushing = this.storeSettlement(held.posting);
    await this.flushing;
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

  /** Most steps are plainly allowed by the lease as it was read. One statement then confirms it and admits them. */
  private async admitIfUnchanged(draft: Draft, price: Price): Promise<boolean> {
    const { lease, held } = this;
    const { costs } = this.command.plan.policy;
    if (lease.seq === 0 || this.authorityDenial(draft) || this.owesShadowRecord) return false;
    if (held) clearTimeout(held.timer);
    else await this.flushing;

    this.openedAt = performance.now();
    const opening = { ...this.open(draft, price), ifUnchanged: true };
    this.lease = lease;
    const posting = preparePosting(
      this.store.keyring,
      this.head,
      held ? combinePostings(held.posting, opening) : opening,
    );
    const posted = await posting.post(this.store.db);
    if (!posted) return false;
    this.held = undefined;
    this.head = posting.head;
    this.lease = { ...opening.books, budget_left: posted.budget_left - costs[price] };
    return true;
  }

  private authorityDenial({ needs }: Draft): Denial | undefined {
    const missing = needs.find((permission) => !hasPermission(this.lease, permission));
    return permissionDenial(this.lease, this.command.plan.policy.mode) ?? (missing && lacking(missing));
  }

  private async decide(tx: Transaction, draft: Draft, proposal: Proposal): Promise<boolean> {
    const { root_id, path, budget_left, uses_left } = this.lease;
    const send = (posting: Posting) => {
      const prepared = preparePosting(this.store.keyring, this.head, posting);
      prepared.send(tx);
      this.head = prepared.head;
    };
    const refuse = (failure: FabricError, reason: string) => {
      send(this.deny(draft, failure, reason));
      return false;
    };

    if ('denial' in proposal) return refuse(proposal.denial, proposal.denial.reason);
    const denial = this.authorityDenial(draft);
    if (denial) return refuse(denial, denial.reason);
    const cost = proposal.price === 'free' ? 0 : this.command.plan.policy.costs[proposal.price];
    if (cost > budget_left) {
      await exhaustTokens(tx, root_id, path, cost);
      return refuse(sessionEnded('token_exhausted'), 'token_exhausted');
    }

    this.openedAt = performance.now();
    send('run' in proposal ? this.open(draft, proposal.price) : this.answer(draft, cost, proposal.ending));
    if (cost > 0 && (cost === budget_left || uses_left === 1)) await exhaustTokens(tx, root_id, path, 1);
    return 'run' in proposal;
  }

  /** The outcome is known only here, so it is worth waiting out a restart of the database. */
  private async storeSettlement(settlement: Posting): Promise<void> {
    const posting = preparePosting(this.store.keyring, this.head, settlement);
    for (let attempt = 1; ; attempt++) {
      try {
        if (!(await posting.post(this.store.db))) throw new Overtaken();
        this.head = posting.head;
        return await this.endIfBeyondUse();
      } catch (error) {
        if (!(error instanceof DatabaseUnavailable) || attempt === SETTLE_ATTEMPTS) throw error;
        await sleep(SETTLE_RETRY_MS);
      }
    }
  }

  private finish(tx: Transaction, error: FabricError): false {
    this.stop(error);
    finishCommand(tx, this.store.keyring, this.command.id, this.outcomes);
    return false;
  }

  private get owesShadowRecord(): boolean {
    return (
      this.command.plan.policy.mode === 'shadow' &&
      !this.lease.shadow_recorded &&
      !hasPermission(this.lease, 'phone.use')
    );
  }

  private async recordShadow(tx: Transaction): Promise<void> {
    const { id, agent, owner, token_id } = this.lease;
    markShadowRecorded(tx, id);
    const detail = { would_refuse: 'permission_denied', permission: 'phone.use', token_id };
    await recordAuthorityEvent(tx, this.store.keyring, {
      actor: agent,
      action: 'shadow_refusal',
      target: id,
      owner,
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
