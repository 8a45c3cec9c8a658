import type { Target } from '../core/actions.js';
import { endReasonOf, tokenDenial } from '../core/admission.js';
import type { StepFacts } from '../core/caveats.js';
import { Denial, type ErrorCode, FabricError, outcomeUnknown } from '../core/errors.js';
import { sessionEnded } from '../core/lifecycle.js';
import { type Task, traitsOf } from '../core/plan.js';
import { describeTarget } from '../core/screen/targets.js';
import type { AuditDraft, PreparedStep, StepOutcome } from '../core/step.js';
import { maskTyped, rememberTyped } from '../core/typed-text.js';
import { DatabaseUnavailable } from '../store/database.js';
import { STEP_DEADLINE_MS } from '../store/workers.js';
import type { ActionModule, StepContext } from './actions/action.js';
import { MODULES } from './actions/index.js';
import { databaseTime, type RunningCommand } from './admit-and-settle.js';
import { CrashInFront, reportCrash } from './confinement/crashes.js';
import type { Fence } from './devices/phone.js';
import type { Host } from './host.js';

// These tell the caller nothing of the screen, so they are not charged.
const FREE_ERRORS: ErrorCode[] = ['device_offline', 'device_locked', 'device_error', 'invalid_request', 'too_large'];

/** Runs an action's module on either side of admission, and turns whatever it throws into plain data. */
export class Step {
  /** What the session has typed, this step included. */
  typed: string[];
  private readonly module: ActionModule<Task, unknown>;
  private readonly draft: AuditDraft;
  private readonly facts: StepFacts;

  constructor(
    private readonly host: Host,
    private readonly command: RunningCommand,
    private readonly task: Task,
    private readonly repeats: number,
  ) {
    this.typed = command.typed;
    this.module = MODULES[task.type] as ActionModule<Task, unknown>;
    this.facts = { isAction: traitsOf(task).costs === 'action', needs: [], apps: [], usesPoint: false };
    // A step that gets as far as finding its target names what it found instead.
    const named = 'target' in task && task.target !== undefined ? this.auditedTarget(task.target) : null;
    this.draft = { type: task.type, target: ('package' in task && task.package) || named, detail: null };
  }

  /** Reads the phone and works out what the step would do. It sends no input. */
  async prepare(): Promise<PreparedStep> {
    const { session } = this.command;
    const { needs, costs } = traitsOf(this.task);
    const step = <Rest>(price: PreparedStep['price'], rest: Rest) => {
      return { ...this.draft, ...this.facts, needs: [...needs, ...this.facts.needs], price, ...rest };
    };
    try {
      if (!session.open_step) {
        // An ended session's phone may be someone else's by now, so it is not even read.
        const ended = endReasonOf(session);
        if (ended) throw sessionEnded(ended);
        this.declare({});
      }
      const prepared = await this.module.prepare(await this.context(this.command), this.task);
      return step('effect' in prepared ? costs : 'look', prepared);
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

  private failed(error: FabricError): StepOutcome {
    // A task that has taken steps already must not be reported as if nothing had run.
    const misleads = this.repeats > 0 && error.status === 503;
    return { failure: (misleads ? outcomeUnknown('The phone dropped out after some swipes.') : error).toFailure() };
  }

  private async context({ session, plan, refs }: RunningCommand): Promise<StepContext> {
    const { store, phones, shutdownSignal } = this.host;
    return {
      ...{ store, session, refs, shutdownSignal, mode: plan.policy.mode, repeats: this.repeats, draft: this.draft },
      phone: await phones.leased(session),
      lookFollows: plan.tasks[this.command.results.length + 1]?.type === 'observe',
      declare: (facts) => this.declare(facts),
      mask: (label) => maskTyped(this.typed, label),
      auditedTarget: (target) => this.auditedTarget(target),
      rememberTyped: (...texts) => {
        this.typed = rememberTyped(this.typed, texts);
      },
    };
  }

  private declare({ needs = [], apps = [], usesPoint = false }: Partial<StepFacts>): void {
    const { facts, command } = this;
    facts.needs = [...new Set([...facts.needs, ...needs])];
    facts.apps = [...new Set([...facts.apps, ...apps])];
    facts.usesPoint ||= usesPoint;
    const denial = tokenDenial(command.session, facts, command.plan.policy.mode);
    if (denial) throw denial;
  }

  private auditedTarget(target: Target): string {
    const mask = (value: unknown) => (typeof value === 'string' ? maskTyped(this.typed, value) : value);
    if (typeof target !== 'object') return describeTarget(mask(target) as Target);
    return describeTarget(Object.fromEntries(Object.entries(target).map(([name, value]) => [name, mask(value)])));
  }
}
