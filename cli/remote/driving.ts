import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import type { ActResult, Observation, RequestOf } from '../../client/index.js';
import { ACTIONS, type ActionType, actionSchema } from '../../core/actions.js';
import { messageOf } from '../../core/errors.js';
import { validate } from '../../core/validate.js';
import { confirmAsOwner, connect, NO_TOKEN, variable } from './connect.js';
import { type OutputOptions, print, remark } from './output.js';
import { quoted } from './quoting.js';
import { sessionFields } from './sessions.js';
import { fields, table } from './table.js';
import { readPrivately } from './terminal.js';

type LookOptions = OutputOptions & { look: boolean };

interface ActOptions extends LookOptions {
  target?: string;
  replace?: boolean;
  submit?: boolean;
  until?: string;
  collect?: boolean;
  value?: string;
  gone?: boolean;
  timeout?: number;
  package?: string;
  secret?: string;
  kind?: string;
  wait?: number;
}

const formatOf = ({ json }: OutputOptions) => (json ? 'json' : 'text');
const observeOf = (options: LookOptions) => (options.look ? formatOf(options) : undefined);

function screenLines({ package: app, budget_remaining, notice, tree }: Observation): string[] {
  return [
    `App ${app ?? 'unknown'}; budget left ${budget_remaining}.${notice ? ` ${notice}` : ''}`,
    ...String(tree).split('\n'),
  ];
}

function attachedLines({ observation, observation_error }: Pick<ActResult, 'observation' | 'observation_error'>) {
  if (observation_error) return [`The screen was not read: ${observation_error.message}`];
  return observation ? screenLines(observation) : [];
}

function resultLines({ moved, rows = [], complete, tree, log }: ActResult): string[] {
  return [
    ...(moved === false ? ['Nothing moved.'] : []),
    ...rows,
    ...(log ? log.replaceAll('\t', '  ').split('\n') : []),
    ...(complete === false ? ['The list goes on. Collect again for more.'] : []),
    ...(typeof tree === 'string' ? tree.split('\n') : []),
  ];
}

function parseJson(text: string): object {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`An argument that starts with { must be JSON: ${messageOf(error)}`);
  }
}

const isJson = (text: string) => text.trimStart().startsWith('{');
const selectorOf = (text: string) => (isJson(text) ? parseJson(text) : { text });
const targetOf = (text: string) => (isJson(text) ? parseJson(text) : text);

function actionOf(type: string, value: string | undefined, options: ActOptions) {
  const { json, look, target, until, timeout, wait, ...asGiven } = options;
  const field = Object.hasOwn(ACTIONS, type) ? ACTIONS[type as ActionType].argument : 'value';
  if (value !== undefined && (!field || isJson(type))) throw new Error('This action takes no value after it.');
  return validate(actionSchema, {
    ...(isJson(type) ? parseJson(type) : { type }),
    ...asGiven,
    ...(target !== undefined && { target: targetOf(target) }),
    ...(until !== undefined && { until: selectorOf(until) }),
    ...(timeout !== undefined && { timeout: timeout * 1000 }),
    ...(value !== undefined && field && { [field]: field === 'target' ? targetOf(value) : value }),
  });
}

/** Without a capability token, only an owner who has taken over can use the phone. */
async function connectToDrive(id: string, question: string) {
  const fabric = await connect();
  if (variable('PHONE_FABRIC_TOKEN')) return fabric;
  if (!(await fabric.getSession(id)).taken_over_at)
    throw new Error(`${NO_TOKEN} An owner needs none after \`phone-fabric sessions takeover\`.`);
  await confirmAsOwner(question);
  return fabric;
}

export async function start(options: LookOptions & RequestOf<'start'>) {
  const { launch, state, device } = options;
  const { session } = await (await connect()).start({ launch, state, device, observe: observeOf(options) });
  print(options, session, () => [...fields(sessionFields(session)), '', ...attachedLines(session)]);
  if (session.launch?.error) remark(`The launch failed: ${session.launch.error}: ${session.launch.message}`);
}

export async function look(id: string, options: OutputOptions & { screenshot?: string; marks?: boolean }) {
  const { marks } = options;
  if (marks && options.screenshot === undefined) throw new Error('--marks needs --screenshot and a file.');
  const input = { format: formatOf(options), screenshot: options.screenshot !== undefined, marks } as const;
  const observation = await (await connectToDrive(id, 'Read the screen as its owner?')).observe(id, input);
  const { screenshot, ...rest } = observation;
  print(options, rest, () => screenLines(observation));
  if (options.screenshot === undefined) return;
  if (!screenshot) throw new Error(`No screenshot was taken: ${rest.screenshot_blocked_reason ?? 'it is blocked'}`);
  await writeFile(options.screenshot, screenshot.data, 'base64');
}

export async function act(id: string, type: string, value: string | undefined, options: ActOptions) {
  const fabric = await connectToDrive(id, 'Act on the phone as its owner?');
  if (type === 'type' && options.secret === undefined) value ??= await readPrivately('The text');
  const upload = type === 'install' && value ? await fabric.upload(createReadStream(value)) : undefined;
  const action = actionOf(type, upload?.id ?? value, options);
  const wait_for_owner = options.wait && options.wait * 1000;
  const result = await fabric.act(id, { ...action, observe: observeOf(options), wait_for_owner });
  const answer = result.answer === undefined ? [] : ['The owner says:', ...quoted(result.answer)];
  print(options, result, () => [
    `Step ${result.seq} is done.`,
    ...answer,
    ...resultLines(result),
    ...attachedLines(result),
  ]);
}

export async function apps(id: string, options: OutputOptions) {
  const list = await (await connect()).apps(id);
  print(options, list, () => [
    ...table(list.apps, { PACKAGE: (it) => it.package, NAME: (it) => it.name }),
    ...(list.secrets?.length ? ['', ...table(list.secrets, { SECRET: (it) => it.name, APPS: (it) => it.apps })] : []),
  ]);
}
