import type { Target } from '../core/actions.js';
import { obstacleTo, tokenDenial } from '../core/admission.js';
import type { RecordedStep } from '../core/api/resources.js';
import { needsApproval } from '../core/approval.js';
import type { StepFacts } from '../core/caveats.js';
import { appInFront } from '../core/confine.js';
import { Denial, type ErrorCode, FabricError, outcomeUnknown } from '../core/errors.js';
import type { Hold } from '../core/owner-requests.js';
import { type Task, traitsOf } from '../core/plan.js';
import { describeTarget } from '../core/screen/targets.js';
import type { AuditDraft, PreparedStep, StepOutcome } from '../core/step.js';
import { maskTyped, rememberTyped } from '../core/typed-text.js';
import { DatabaseUnavailable } from '../store/database.js';
import { readCurrentRequest } from '../store/owner-requests.js';
import { STEP_DEADLINE_MS } from '../store/workers.js';
import type { ActionModule, StepContext, StepNotes } from './actions/action.js';
import { MODULES } from './actions/index.js';
import type { Attachments } from './admit.js';
import { CrashInFront, reportCrash } from './confinement/crashes.js';
import type { Fence } from './devices/phone.js';
import type { Host } from './host.js';
import { approvalHold, holdOn, summaryOf, viewOfStep } from './owner-view.js';
import { actingSession, databaseTime, type RunningCommand } from './running-command.js';

// These tell the caller nothing of the screen, so they are not charged.
const FREE_ERRORS: ErrorCode[] = ['device_offline', 'device_locked', 'device_error', 'invalid_request', 'too_large'];
// A step that costs nothing could be repeated to fill the disk with screens.
const FREE_STEPS_RECORDED = 50;

/** Runs an action's module on either side of admission, and turns whatever it throws into plain data. */
export class Step {
  private readonly module: ActionModule<Task, unknown>;
  private readonly draft: AuditDraft;
  private readonly facts: StepFacts;
  private readonly notes: StepNotes;

  constructor(
    private readonly host: Host,
    private readonly command: RunningCommand,
    private readonly task: Task,
    private readonly repeats: number,
  ) {
    const { costs, risk } = traitsOf(task);
    this.module = MODULES[task.type] as ActionModule<Task, unknown>;
    this.facts = { isAction: costs === 'action', needs: [], apps: [], usesPoint: false, inputTo: [], risk };
    this.notes = { typed: command.typed, hidden: command.hidden, risk };
    // A step that gets as far as finding its target names what it found instead.
    // An assertion's target may hold the value that it checks, which stays out of the trail.
    const target = 'target' in task && task.type !== 'assert' ? task.target : undefined;
    const named = target === undefined ? null : this.auditedTarget(target);
    const app = ('package' in task && task.package) || null;
    // An app may be given by its name, which could be text that the session typed.
    this.draft = {
      type: task.type,
      target: app ? (app.includes('.') ? app : this.auditedTarget(app)) : named,
      detail: null,
    };
  }

  /** Reads the phone and works out what the step would do. It sends no input. */
  async prepare(): Promise<PreparedStep> {
    const { session, plan } = this.command;
    const { needs, costs, changes } = traitsOf(this.task);
    const step = <Rest>(price: PreparedStep['price'], rest: Rest) => {
      // Of an owner's step, the trail holds the type alone.
      const row = plan.actor
        ? { type: this.task.type, target: null, detail: null, price: 'look' as const }
        : { ...this.draft, price };
      return { ...row, ...this.facts, needs: [...needs, ...this.facts.needs], ...rest };
    };
    try {
      if (!session.open_step) {
        // An ended session's phone may be someone else's by now, and one in a takeover is the owner's. Neither is read.
        const obstacle = obstacleTo(session, plan.actor);
        if (obstacle) throw obstacle;
        this.declare({});
      }
      const context = await this.context(this.command);
      const prepared = await this.module.prepare(context, this.task);
      if (this.notes.ask) return step('look', { ...prepared, hold: this.askHold(context, this.notes.ask) });
      if (!('effect' in prepared)) return step('look', prepared);
      const hold = costs === 'action' ? await this.approvalHold(context, changes, prepared.effect) : undefined;
      return step(costs, { ...prepared, hold });
    } catch (error) {
      if (error instanceof DatabaseUnavailable) throw error;
      if (error instanceof Denial) return step('free', { refusal: error.toRefusal() });
      if (error instanceof CrashInFront) return step('look', { effect: { crashedApp: error.app } });
      if (!(error instanceof FabricError)) this.host.log.error({ err: error, sessionId: session.id }, 'driver failed');
      const known =
        error instanceof FabricError
          ? error
          : new FabricError('device_error', 'The phone could not be read. Try again.');
      return step(FREE_ERRORS.includes(known.code) ? 'free' : 'look', { outcome: this.failed(known) });
    }
  }

  /** What admission stores beside the step's row: what the step learnt, and what its owner is to be shown. */
  async attachments({ hold, price }: PreparedStep): Promise<Attachments> {
    const { session, plan } = this.command;
    const { db, keyring } = this.host.store;
    const record = session.caveats.phone_record;
    const affordable = price !== 'free' || session.denials + session.free_errors < FREE_STEPS_RECORDED;
    const records =
      record && affordable && !plan.actor && this.task.type !== 'start' && !obstacleTo(session, undefined);
    const current = hold && (await readCurrentRequest(db, keyring, session.request_id));
    const asks = hold !== undefined && (current?.fingerprint !== hold.fingerprint || current.expires_at <= session.now);

    let view: RecordedStep | undefined;
    let summary: Attachments['summary'];
    if (records || hold) {
      const context = await this.context(this.command);
      view = await viewOfStep(context, this.task, asks || record === 'screenshots');
      summary = summaryOf(context, view);
    }
    const { typed, typedIfRun, hidden } = this.notes;
    return { typed, typedIfRun, hidden, view, summary, records: Boolean(records) };
  }

  /** Whatever goes wrong after admission, the outcome is no more certain than it is. */
  async execute(admitted: RunningCommand, prepared: PreparedStep): Promise<StepOutcome> {
    if (!('effect' in prepared))
      return 'outcome' in prepared ? prepared.outcome : { failure: prepared.refusal.failure };
    const { epoch, seq, id: sessionId } = admitted.session;
    const fenceFrom = (startMs: number): Fence => ({
      epoch,
      seq,
      deadline: databaseTime(admitted, startMs + STEP_DEADLINE_MS),
      lapsed: () => performance.now() > startMs + STEP_DEADLINE_MS,
    });
    const fences = { admitted: fenceFrom(admitted.readAtMs), fresh: () => fenceFrom(performance.now()) };
    const { crashedApp } = prepared.effect as { crashedApp?: string };
    try {
      const context = await this.context(admitted);
      if (crashedApp) return await reportCrash(context, crashedApp, fences.admitted);
      return await this.module.execute(context, prepared.effect, fences);
    } catch (error) {
      if (error instanceof FabricError) return this.failed(error);
      if (error === this.host.shutdownSignal.reason) throw error;
      this.host.log.error({ err: error, sessionId }, 'driver failed');
      return this.failed(outcomeUnknown("The phone's driver failed."));
    }
  }

  /** An input on the screen goes to the app in front. If its module did not say which that is, it could be any. */
  private async approvalHold(context: StepContext, changes: string, effect: unknown): Promise<Hold | undefined> {
    const { foreground, risk } = this.notes;
    const inFront = changes === 'screen' ? [foreground ? appInFront(foreground) : null] : [];
    const inputTo = [...inFront, ...this.facts.apps];
    this.declare({ inputTo, risk });
    const held = this.notes.needsApproval || needsApproval(context.session.caveats.phone_confirm ?? [], inputTo, risk);
    return held ? approvalHold(context, this.task, effect) : undefined;
  }

  /** Any call for a takeover is the same request, however it is worded. */
  private askHold(context: StepContext, { kind, message }: NonNullable<StepNotes['ask']>): Hold {
    if (context.byOwner) throw new FabricError('invalid_request', 'type: ask is for agents');
    return holdOn(kind, kind === 'question' && message);
  }

  private failed(error: FabricError): StepOutcome {
    // A task that has taken steps already must not be reported as if nothing had run.
    const misleads = this.repeats > 0 && error.status === 503;
    return { failure: (misleads ? outcomeUnknown('The phone dropped out after some swipes.') : error).toFailure() };
  }

  private async context(command: RunningCommand): Promise<StepContext> {
    const { store, phones, shutdownSignal } = this.host;
    const { plan, refs } = command;
    const { draft, notes, repeats } = this;
    const laterTasks = plan.tasks.slice(this.command.results.length + 1);
    return {
      ...{
        store,
        refs,
        shutdownSignal,
        draft,
        notes,
        repeats,
        mode: plan.policy.mode,
        byOwner: plan.actor !== undefined,
      },
      session: actingSession(command),
      carried: plan.carried?.task === this.command.results.length ? plan.carried.value : undefined,
      laterTasks,
      phone: await phones.leased(command.session),
      readFollows: laterTasks[0] !== undefined && traitsOf(laterTasks[0]).readsTree,
      declare: (facts) => this.declare(facts),
      mask: (label) => maskTyped(notes.typed, label),
      auditedTarget: (target) => this.auditedTarget(target),
      rememberTyped(...texts) {
        if (!plan.actor) notes.typed = rememberTyped(notes.typed, texts);
      },
    };
  }

  private declare({ needs = [], apps = [], usesPoint = false, ...rest }: Partial<StepFacts>): void {
    const { facts, command } = this;
    facts.needs = [...new Set([...facts.needs, ...needs])];
    facts.apps = [...new Set([...facts.apps, ...apps])];
    facts.usesPoint ||= usesPoint;
    const denial = tokenDenial(actingSession(command), Object.assign(facts, rest), command.plan.policy.mode);
    if (denial) throw denial;
  }

  private auditedTarget(target: Target): string {
    const mask = (_: string, value: unknown) =>
      typeof value === 'string' ? maskTyped(this.notes.typed, value) : value;
    return describeTarget(JSON.parse(JSON.stringify(target, mask)));
  }
}
