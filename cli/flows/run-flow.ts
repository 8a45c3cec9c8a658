import { FabricError, messageOf } from '../../core/errors.js';
import { COMMANDS, type Condition, describeIssue, type FieldsOf, MAX_REPEATS } from '../../core/flows/commands.js';
import { expressionsIn, interpolate, isTrue, type Value, type Variables } from '../../core/flows/expressions.js';
import { type Command, type Flow, isConditionField } from '../../core/flows/parse.js';
import { isRecord } from '../../core/flows/yaml.js';
import { isNotYet } from './flow-phone.js';
import { type CommandContext, FlowFailure, HANDLERS, type PlainCommand } from './handlers.js';

const MAX_COMMANDS_RUN = 10_000;
const MAX_RETRIES = 3;
const CRASH_LINE = /^\S+ (E AndroidRuntime: FATAL EXCEPTION|F libc: )/m;

export interface StepReport {
  command: Command;
  depth: number;
  status: 'passed' | 'failed' | 'skipped' | 'warned';
}

/** A command failed. `cause` says why. */
export class CommandError extends Error {
  constructor(
    readonly command: Command,
    override readonly cause: unknown,
  ) {
    super(cause instanceof FabricError ? `${cause.code}: ${cause.message}` : messageOf(cause));
  }

  /** The app did not do as the flow expected. Otherwise the flow, the token or the fabric is at fault. */
  get isAboutApp(): boolean {
    const { cause } = this;
    return this.isMiss || (cause instanceof FabricError && cause.code === 'app_crashed');
  }

  /** `optional` and `retry` pass over these. They never hide a crash. */
  get isMiss(): boolean {
    const { cause } = this;
    const isAppMissing = cause instanceof FabricError && cause.code === 'no_launcher_activity';
    return cause instanceof FlowFailure || isNotYet(cause) || isAppMissing;
  }
}

export interface RunOptions extends Omit<CommandContext, 'appId' | 'maestro'> {
  variables: Record<string, string>;
  /** The owner's stored secrets that the token may type, by the variable that stands for each. */
  secrets: Map<string, string>;
  onStep(step: StepReport): void;
  /** Runs while the screen is as the failure left it, before onFlowComplete. */
  onFailure(error: CommandError, app: string | undefined): Promise<void>;
}

function filledIn(value: unknown, variables: Variables, field = ''): unknown {
  if (typeof value === 'string') return interpolate(value, variables, { mayBeUnset: isConditionField(field) });
  if (Array.isArray(value)) return value.map((item) => filledIn(item, variables));
  if (!isRecord(value)) return value;
  // An env is filled in when its flow begins, one line after another.
  const entries = Object.entries(value).map(([name, it]) => [
    name,
    name === 'env' ? it : filledIn(it, variables, name),
  ]);
  return Object.fromEntries(entries);
}

function withEnv(outer: Variables, ...envs: Record<string, string>[]): Variables {
  const variables = new Map(outer);
  for (const [name, text] of envs.flatMap(Object.entries)) variables.set(name, interpolate(text, variables));
  return variables;
}

/** One run of one flow, on one phone. */
export class FlowRun {
  private readonly maestro = { platform: 'android', copiedText: undefined as string | undefined };
  private readonly output: Record<string, Value> = Object.create(null);
  private commandsRun = 0;
  private lastApp: string | undefined;

  constructor(private readonly options: RunOptions) {}

  run(flow: Flow): Promise<void> {
    const { variables, onFailure } = this.options;
    const all = new Map<string, Value>(Object.entries({ ...variables, maestro: this.maestro, output: this.output }));
    return this.runFlow(flow, all, 0, (error) => onFailure(error, this.lastApp));
  }

  private async runFlow(
    flow: Flow,
    outer: Variables,
    depth: number,
    onFailure?: (error: CommandError) => Promise<void>,
  ) {
    const variables = withEnv(outer, flow.env);
    const errors: CommandError[] = [];
    for (const commands of [[...flow.onStart, ...flow.commands], flow.onComplete]) {
      try {
        for (const command of commands) await this.runCommand(command, variables, depth);
        if (depth === 0 && commands !== flow.onComplete) await this.requireNoCrash(commands.at(-1));
      } catch (error) {
        if (!(error instanceof CommandError)) throw error;
        if (errors.push(error) === 1) await onFailure?.(error);
      }
    }
    if (errors[0]) throw errors[0];
  }

  /** Android often shows no dialog for a crash, so one that comes between two commands is only in the log. */
  private async requireNoCrash(last: Command | undefined): Promise<void> {
    const { device, permissions } = this.options;
    if (!last || !this.lastApp || !permissions.includes('phone.device')) return;
    // Some apps have no log of their own, such as those that share Android's user id.
    const read = await device.act({ type: 'logs', package: this.lastApp }).catch(() => undefined);
    if (!CRASH_LINE.test(read?.log ?? '')) return;
    throw new CommandError(last, new FlowFailure(`${this.lastApp} crashed during the flow. See its log.`));
  }

  private async runCommand(command: Command, variables: Variables, depth: number): Promise<void> {
    const report = (status: StepReport['status']) => this.options.onStep({ command, depth, status });
    let optional = false;
    try {
      if (++this.commandsRun > MAX_COMMANDS_RUN) throw new Error(`The flow ran over ${MAX_COMMANDS_RUN} commands.`);
      const secret = this.secretTypedBy(command, variables);
      const fields = secret ? {} : this.fieldsOf(command, variables);
      const { optional: own, element, visible, notVisible, from } = fields as Record<string, { optional?: boolean }>;
      optional = Boolean(own) || [element, visible, notVisible, from].some((it) => it?.optional);
      if (secret) await this.options.device.act({ type: 'type', secret });
      const ran = secret ? true : await this.perform(command, fields, variables, depth);
      // The commands inside have reported for themselves.
      if (!ran || !command.body) report(ran ? 'passed' : 'skipped');
    } catch (thrown) {
      const error = thrown instanceof CommandError ? thrown : new CommandError(command, thrown);
      if (optional && error.isMiss) return report('warned');
      if (error.command === command) report('failed');
      throw error;
    }
  }

  /** `inputText: ${NAME}` types a stored secret of that name, unless the variable has a value. */
  private secretTypedBy({ name, given }: Command, variables: Variables): string | undefined {
    const text = String(isRecord(given) ? given.text : given);
    const [variable = ''] = name === 'inputText' && /^\$\{\s*\w+\s*\}$/.test(text) ? expressionsIn(text) : [];
    return variables.has(variable) ? undefined : this.options.secrets.get(variable);
  }

  private fieldsOf({ name, given }: Command, variables: Variables): object {
    const { data, error } = COMMANDS[name].safeParse(filledIn(given, variables, name === 'assertTrue' ? 'true' : ''));
    if (error) throw new Error(error.issues.map((issue) => describeIssue(name, issue)).join('; '));
    return data;
  }

  /** Returns false if the command's condition did not hold. */
  private async perform(command: Command, fields: object, variables: Variables, depth: number): Promise<boolean> {
    const { name, body, constants } = command;
    const { when, env = {}, maxRetries = 1 } = fields as FieldsOf<'runFlow'> & FieldsOf<'retry'>;
    if (when && !(await this.isTrue(when))) return false;
    if (constants) Object.assign(this.output, constants);
    else if (body && name === 'repeat') return this.repeat(command, body, variables, depth);
    else if (body) await this.attempt(body, withEnv(variables, env), depth, name === 'retry' ? maxRetries : 0);
    else {
      const appId = () => interpolate(command.appId, variables);
      if (name === 'launchApp') this.lastApp = (fields as FieldsOf<'launchApp'>).appId ?? appId();
      await HANDLERS[name as PlainCommand]({ ...this.options, appId, maestro: this.maestro }, fields as never);
    }
    return true;
  }

  private async attempt(body: Flow, variables: Variables, depth: number, retries: number): Promise<void> {
    for (let retried = 0; ; retried++) {
      try {
        return await this.runFlow(body, variables, depth + 1);
      } catch (error) {
        if (!(error instanceof CommandError && error.isMiss) || retried >= Math.min(retries, MAX_RETRIES)) throw error;
      }
    }
  }

  private async repeat(command: Command, body: Flow, variables: Variables, depth: number): Promise<boolean> {
    for (let runs = 0; ; runs++) {
      // The condition may read a value that the last round changed.
      const { times, while: condition } = this.fieldsOf(command, variables) as FieldsOf<'repeat'>;
      if (runs === times || (condition && !(await this.isTrue(condition)))) return runs > 0;
      if (runs === MAX_REPEATS) throw new FlowFailure(`The condition still held after ${MAX_REPEATS} rounds.`);
      // Rounds count too, or loops inside loops with nothing in them would have no bound.
      this.commandsRun++;
      await this.runFlow(body, variables, depth + 1);
    }
  }

  private async isTrue({ platform = 'android', visible, notVisible, true: script }: Condition): Promise<boolean> {
    const { device } = this.options;
    if (platform !== 'android' || (script !== undefined && !isTrue(script))) return false;
    try {
      if (visible) await device.expect(visible, true, device.patienceMs(true));
      if (notVisible) await device.expect(notVisible, false, device.patienceMs(true));
      return true;
    } catch (error) {
      if (isNotYet(error)) return false;
      throw error;
    }
  }
}
