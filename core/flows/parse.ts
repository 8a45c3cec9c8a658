import { messageOf } from '../errors.js';
import { COMMANDS, type CommandName, describeIssue } from './commands.js';
import {
  constantsIn,
  expressionsIn,
  hasPlaceholder,
  hasUnreadExpression,
  NeedsScript,
  type Value,
} from './expressions.js';
import { compilePattern } from './pattern.js';
import { isRecord, readYaml, YamlError, type YamlFile } from './yaml.js';

/** Reads a Maestro flow and every file that it runs, and finds all that is wrong with them before anything runs. */

const MAX_FILE_DEPTH = 20;
const MAX_FILES = 2000;
const WITH_BODY = ['runFlow', 'retry', 'repeat'];

export interface Place {
  file: string;
  line: number;
}

export interface Problem extends Place {
  message: string;
  /** Set when the flow is sound, and needs this feature. */
  unsupported?: string;
}

export interface Command extends Place {
  name: CommandName;
  /** As written, with its variables not yet filled in. */
  given: unknown;
  /** The appId of its file. */
  appId: string;
  /** What a runFlow, retry or repeat runs. */
  body?: Flow;
  constants?: Record<string, Value>;
}

export interface Flow {
  name?: string;
  tags: string[];
  env: Record<string, string>;
  onStart: Command[];
  commands: Command[];
  onComplete: Command[];
}

export interface Files {
  /** The file that a path written in `from` names. */
  resolve(from: string, path: string): string;
  /** Throws an Error that names the file and the cause. */
  read(file: string): Promise<string>;
}

const flowOf = (commands: Command[]): Flow => ({ tags: [], env: {}, onStart: [], commands, onComplete: [] });

export const isConditionField = (field: string) => field === 'true' || field === 'condition';

/** Each text within a value, with the name of the field that holds it. */
export function textsIn(value: unknown, field = ''): [field: string, text: string][] {
  if (typeof value === 'string') return [[field, value]];
  if (Array.isArray(value)) return value.flatMap((item) => textsIn(item, field));
  return isRecord(value) ? Object.entries(value).flatMap(([name, inner]) => textsIn(inner, name)) : [];
}

/** A field with no value counts as left out. */
function withoutNulls(value: unknown): unknown {
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, it]) => (it === null ? [] : [[name, withoutNulls(it)]])),
  );
}

/** The selectors that a command holds, at any depth, give these patterns. */
function patternsIn(name: string, given: unknown): string[] {
  if (!/tapOn|PressOn|Visible|TextFrom|WaitUntil|swipe|runFlow|repeat/i.test(name)) return [];
  const { env: _, ...rest } = isRecord(given) ? given : { text: name === 'runFlow' ? '' : given, env: {} };
  const texts = textsIn(rest).filter(([field]) => !['label', 'file', 'true'].includes(field));
  return texts.map(([, text]) => text).filter((text) => !hasPlaceholder(text));
}

export class FlowParser {
  readonly problems: Problem[] = [];
  private readonly parsed = new Map<string, Flow>();
  private readonly scripts = new Map<string, Promise<Record<string, Value>>>();
  private readonly open: string[] = [];

  constructor(private readonly files: Files) {}

  /** Each file is read once, however often it is run. The result may be run only if there are no `problems`. */
  async parse(file: string, from: Place = { file, line: 1 }): Promise<Flow> {
    const known = this.parsed.get(file);
    if (known) return known;
    let flow = flowOf([]);
    try {
      if (this.open.includes(file))
        throw new Error(`Flows run each other in a circle: ${[...this.open, file].join(' → ')}`);
      if (this.open.length >= MAX_FILE_DEPTH)
        throw new Error(`Flows are nested more than ${MAX_FILE_DEPTH} files deep.`);
      if (this.parsed.size >= MAX_FILES) throw new Error(`There are more than ${MAX_FILES} flow files.`);
      const text = await this.files.read(file);
      this.open.push(file);
      try {
        flow = await this.flowIn(readYaml(text), file);
      } finally {
        this.open.pop();
        this.parsed.set(file, flow);
      }
    } catch (error) {
      const place = error instanceof YamlError ? { file, line: error.line } : from;
      this.problems.push({ ...place, message: messageOf(error) });
    }
    return flow;
  }

  private async flowIn(yaml: YamlFile, file: string): Promise<Flow> {
    const [header, body, extra] = yaml.documents;
    const config = withoutNulls(header?.data);
    if (!header || !isRecord(config) || !body) {
      throw new YamlError(
        header?.line ?? 1,
        'A flow has an appId line, then a line of ---, then its list of commands.',
      );
    }
    if (extra) throw new YamlError(extra.line, 'A flow has one list of commands. Remove the --- before this line.');
    const place = { file, line: header.line };
    const { appId, name, tags = [], env = {}, onFlowStart = [], onFlowComplete = [] } = config;
    if (config.url !== undefined && appId === undefined) this.unsupported(place, 'url', 'A flow for the web');
    else if (typeof appId !== 'string') throw new YamlError(header.line, 'The flow names no appId.');
    if (!isRecord(env) || !Object.values(env).every((value) => typeof value === 'string')) {
      throw new YamlError(header.line, 'env must hold NAME: value lines.');
    }
    this.checkExpressions(place, [appId, env]);
    const listOf = (list: unknown, line: number) => this.commandsIn(yaml, list, { file, line }, String(appId));
    return {
      name: typeof name === 'string' ? name : undefined,
      tags: [tags].flat().map(String),
      env: env as Record<string, string>,
      onStart: await listOf(onFlowStart, header.line),
      commands: await listOf(body.data, body.line),
      onComplete: await listOf(onFlowComplete, header.line),
    };
  }

  private async commandsIn(yaml: YamlFile, list: unknown, place: Place, appId: string): Promise<Command[]> {
    if (!Array.isArray(list)) throw new YamlError(place.line, 'Commands must be a list, each after a dash.');
    const commands: Command[] = [];
    for (const [index, item] of list.entries()) {
      const command = await this.commandOf(yaml, item, { ...place, line: yaml.lineOf(list, index) }, appId);
      if (command) commands.push(command);
    }
    return commands;
  }

  private async commandOf(yaml: YamlFile, item: unknown, place: Place, appId: string): Promise<Command | undefined> {
    const [[written, value] = ['', null], second] = isRecord(item)
      ? Object.entries(item)
      : [[String(item ?? ''), null]];
    if (second) return this.invalid(place, `${second[0]} is beside ${written}. Indent it further, or give it a dash.`);
    // These are older spellings, which Maestro still reads.
    const isAction = written === 'action' && typeof value === 'string';
    const name = (isAction ? value : written).replace('hide keyboard', 'hideKeyboard') as CommandName;
    if (!name) return this.invalid(place, 'This item holds no command.');
    if (!Object.hasOwn(COMMANDS, name)) return this.unsupported(place, name, `The command ${name}`);

    const hasBody = WITH_BODY.includes(name);
    const { commands: inline, ...own } = hasBody && isRecord(value) ? value : { commands: undefined };
    const given = withoutNulls(hasBody && isRecord(value) ? own : isAction ? {} : (value ?? {}));
    const { when, file: path } = isRecord(given) ? given : { when: undefined, file: given };
    // What runs only on another platform may use anything.
    const takesWhen = name === 'runFlow' || name === 'runScript';
    if (takesWhen && isRecord(when) && /^(ios|web)$/i.test(String(when.platform))) return undefined;
    this.checkFields(place, name, given);

    const command: Command = { ...place, name, given, appId };
    if (!hasBody && name !== 'runScript') return command;
    if (hasPlaceholder(path)) return this.unsupported(place, `${name}.file`, "A variable in a file's name");
    const file = typeof path === 'string' ? this.files.resolve(place.file, path) : undefined;
    if (!hasBody) return { ...command, constants: file === undefined ? {} : await this.constantsOf(file, place) };
    if ((file === undefined) === (inline === undefined)) {
      return this.invalid(place, `${name} needs ${name === 'repeat' ? 'commands' : 'either file or commands'}.`);
    }
    const body = file ? await this.parse(file, place) : flowOf(await this.commandsIn(yaml, inline, place, appId));
    return { ...command, body };
  }

  private async constantsOf(file: string, place: Place) {
    try {
      if (!this.scripts.has(file)) this.scripts.set(file, this.files.read(file).then(constantsIn));
      return await this.scripts.get(file);
    } catch (error) {
      if (!(error instanceof NeedsScript)) return this.invalid(place, messageOf(error));
      return this.unsupported(place, 'runScript', 'The command runScript, for a file that holds more than constants,');
    }
  }

  /** A value with a variable in it is checked when its command runs. */
  private checkFields(place: Place, name: CommandName, given: unknown): void {
    for (const issue of COMMANDS[name].safeParse(given, { reportInput: true }).error?.issues ?? []) {
      if (issue.code === 'unrecognized_keys') {
        for (const key of issue.keys) this.unsupported(place, `${name}.${key}`, `The field ${key} of ${name}`);
      } else if (hasPlaceholder(issue.input)) continue;
      else {
        const unsupported =
          issue.code === 'custom' && issue.params?.unsupported ? `${name}.${issue.path.join('.')}` : undefined;
        this.problems.push({ ...place, unsupported, message: describeIssue(name, issue) });
      }
    }
    this.checkExpressions(place, given);
    for (const [field, text] of textsIn(given, name === 'assertTrue' ? 'condition' : '')) {
      if (isConditionField(field) && hasUnreadExpression(text)) {
        this.invalid(place, 'This condition would always hold: its expression has a dollar sign, or is not closed.');
      }
    }
    for (const pattern of patternsIn(name, given)) {
      try {
        compilePattern(pattern);
      } catch (error) {
        this.problems.push({ ...place, unsupported: 'pattern', message: messageOf(error) });
      }
    }
  }

  private checkExpressions(place: Place, value: unknown): void {
    for (const [, text] of textsIn(value)) {
      try {
        expressionsIn(text);
      } catch {
        this.unsupported(place, 'JavaScript', `The JavaScript in ${text.slice(0, 100)}`);
      }
    }
  }

  private invalid(place: Place, message: string): undefined {
    this.problems.push({ ...place, message });
  }

  private unsupported(place: Place, feature: string, subject: string): undefined {
    this.problems.push({ ...place, unsupported: feature, message: `${subject} is not supported.` });
  }
}
