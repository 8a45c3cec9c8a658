import type { CallToolResult, Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { RequestOf } from '../client/methods.js';
import { ACTIONS, type Action, actionSchema, MAX_BATCH_STEPS } from '../core/actions.js';
import * as request from '../core/api/requests.js';
import { text } from '../core/fields.js';
import { TEXT_FORMAT_GUIDE } from '../core/screen/text.js';
import { validate } from '../core/validate.js';
import { actContent, appsContent, nextScreenContent, said, screenContent, stepsContent } from './answers.js';
import { openApk } from './apk-folder.js';
import { tidyArguments } from './arguments.js';
import type { ToolCall } from './calls.js';
import type { Lease } from './lease.js';
import { explainMiss } from './misses.js';
import { ask, onceHandedBack } from './owner.js';
import { ACTION_SIGNATURES, FLAT_ACTION_SCHEMA, jsonSchemaOf, STEP_SCHEMA, toolSchemaOf } from './schemas.js';

export interface PhoneTool {
  definition: Tool;
  answer(lease: Lease, call: ToolCall, args: unknown): Promise<CallToolResult>;
}

function tool<Input extends z.ZodType>(
  definition: Omit<Tool, 'inputSchema'> & Partial<Pick<Tool, 'inputSchema'>>,
  input: Input,
  answer: (lease: Lease, call: ToolCall, input: z.output<Input>) => Promise<CallToolResult>,
): PhoneTool {
  const accepted = jsonSchemaOf(input);
  return {
    definition: { ...definition, inputSchema: definition.inputSchema ?? toolSchemaOf(input) },
    answer: (lease, call, args) => answer(lease, call, validate(input, tidyArguments(args ?? {}, accepted))),
  };
}

const READ_ONLY = { readOnlyHint: true };
const ANY_SCREEN: Action['type'][] = ['launch', 'home', 'ask'];

export const phoneChoice = request.start.pick({ state: true, device: true });

const lookAt = (lease: Lease, call: ToolCall, input: RequestOf<'observe'>) =>
  lease.use(call, {
    anyScreen: true,
    run: (phone) => onceHandedBack(phone, async () => screenContent(await phone.observe(input))),
  });

// An action's answer holds the next screen already, so a look would be read, paid for and shown twice.
const act = (lease: Lease, call: ToolCall, action: Action) =>
  action.type === 'look'
    ? lookAt(lease, call, {})
    : lease.use(call, {
        anyScreen: ANY_SCREEN.includes(action.type),
        run: (phone) =>
          action.type === 'ask'
            ? ask(phone, action)
            : phone.act({ ...action, observe: 'text' }).then(actContent, (error) => explainMiss(phone, error)),
      });

export const TOOLS: PhoneTool[] = [
  tool(
    {
      name: 'phone_look',
      description: `Read the Android phone's screen. Ask for a screenshot only if the text is not enough.\n${TEXT_FORMAT_GUIDE}`,
      annotations: READ_ONLY,
    },
    z.strictObject({
      screenshot: z.boolean().optional(),
      marks: z.boolean().optional().describe('A screenshot with the refs drawn on it'),
      max_side: request.observe.shape.max_side,
    }),
    lookAt,
  ),
  tool(
    {
      name: 'phone_act',
      description: `Take one action on the Android phone and get the next screen, in phone_look's format. Refs are valid only for the latest screen. Example: {"type":"tap","target":"12"}.\n${ACTION_SIGNATURES}`,
      inputSchema: FLAT_ACTION_SCHEMA,
    },
    actionSchema,
    act,
  ),
  tool(
    {
      name: 'phone_batch',
      description: `Take up to ${MAX_BATCH_STEPS} actions in order and get the last screen. It stops at the first failure. Use selectors for screens that you have not seen.`,
      inputSchema: {
        type: 'object',
        properties: { steps: { type: 'array', items: STEP_SCHEMA, description: "Each is phone_act's arguments" } },
        required: ['steps'],
      },
    },
    request.batch.pick({ steps: true }),
    (lease, call, { steps }) =>
      lease.use(call, {
        anyScreen: false,
        run: (phone) =>
          phone.batch(steps).then(
            (answer) => [...stepsContent(answer.results), ...nextScreenContent(answer)],
            (error) => explainMiss(phone, error),
          ),
      }),
  ),
  tool(
    {
      name: 'phone_apps',
      description: 'List the apps that you may launch and the secrets that you may type.',
      annotations: READ_ONLY,
    },
    z.strictObject({ search: text(255).optional() }),
    (lease, call, { search }) =>
      lease.use(call, {
        anyScreen: true,
        run: (phone) => phone.apps().then((list) => appsContent(list, search)),
      }),
  ),
  tool(
    {
      name: 'phone_ask',
      description:
        'Ask your owner a question, or to take over for a captcha, a lock or a permission dialog. Waits for them.',
      annotations: { destructiveHint: false },
    },
    ACTIONS.ask.schema.omit({ type: true }),
    (lease, call, question) => act(lease, call, { type: 'ask', ...question }),
  ),
  tool(
    {
      name: 'phone_start',
      description:
        'Optional: any tool leases a phone. Call this first to choose a device, or a persistent phone, which keeps its sign-ins.',
      annotations: { destructiveHint: false },
    },
    phoneChoice,
    (lease, call, choice) => lease.start(call, choice),
  ),
  tool(
    {
      name: 'phone_end',
      description:
        'Give the phone back when the task is done. A clean phone is then wiped. Send it alone: it cuts other calls short.',
    },
    z.strictObject({ reason: text(1000).optional() }),
    (lease, call, { reason }) => lease.end(call, reason),
  ),
];

export function installTool(apkFolder: string): PhoneTool {
  return tool(
    { name: 'phone_install', description: "Install an APK from the user's APK folder. A wrong name lists the folder." },
    z.strictObject({ file: text(1000).min(1).describe('Such as app-debug.apk') }),
    (lease, call, { file }) => install(lease, call, apkFolder, file),
  );
}

function install(lease: Lease, call: ToolCall, apkFolder: string, name: string): Promise<CallToolResult> {
  let upload: { id: string; package: string };
  return lease.use(call, {
    anyScreen: true,
    async prepare() {
      const file = await openApk(apkFolder, name);
      upload = await lease.fabric.upload(file.createReadStream({ autoClose: false })).finally(() => file.close());
    },
    async run(phone) {
      const answer = await phone.act({ type: 'install', upload: upload.id, observe: 'text' });
      return [...said(`Installed ${upload.package}.`), ...nextScreenContent(answer)];
    },
  });
}
