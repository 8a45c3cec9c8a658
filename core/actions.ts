import * as z from 'zod';
import type { Permission } from './caveats.js';
import { count, packageName, secretName, text } from './fields.js';
import { flowSelectorSchema, MAX_PATTERN_LENGTH } from './flows/selector.js';
import { EVERYDAY_KEYS } from './keys.js';
import { ORIENTATIONS } from './orientation.js';
import { DEFAULT_WAIT_FOR_OWNER_MS } from './owner-requests.js';

export const MAX_BATCH_STEPS = 50;
export const DEFAULT_WAIT_MS = 10_000;
export const MAX_WAIT_MS = 120_000;

const label = text(1000).min(1);
const coordinate = z.number().min(0).max(100_000);
const frame = z
  .tuple([z.number().positive().max(100_000), z.number().positive().max(100_000)])
  .describe('[width, height] of the picture that the point was read from. Default: device pixels');

export const selectorSchema = z
  .strictObject({
    text: label.optional(),
    contentDesc: label.optional(),
    resourceId: label.optional(),
    role: text(40).optional(),
    exact: z.boolean().optional().describe('Match whole labels only'),
    nth: count(0, 10_000).optional().describe('Which of several equal matches, from 0'),
    match: flowSelectorSchema.optional().describe("In place of the rest: a selector in Maestro's form"),
  })
  .refine(
    (it) => it.text ?? it.contentDesc ?? it.resourceId ?? it.match,
    'a selector needs text, contentDesc or resourceId',
  )
  .refine((it) => !it.match || Object.keys(it).length === 1, 'match takes no other field beside it');

export const pointSchema = z
  .strictObject({ x: coordinate, y: coordinate, of: frame.optional() })
  .refine(({ x, y, of }) => !of || (x <= of[0] && y <= of[1]), 'the point lies outside the frame given in "of"');

export const targetSchema = z
  .union([count(0, Number.MAX_SAFE_INTEGER), label, selectorSchema, pointSchema], {
    error:
      'must be a ref (42 or "node-42"), a resource id, a label, a selector such as {"text": "Save"}, or a point {x, y}',
  })
  .describe('A ref from the latest screen, a resource id, a label, a selector, or a point');

const direction = z.enum(['up', 'down', 'left', 'right']);
const position = z.union([z.strictObject({ x: coordinate, y: coordinate }), z.tuple([coordinate, coordinate])], {
  error: 'must be {x, y} or [x, y]',
});
// Command lines, and models whose tools allow one type a field, send the value as text.
const setting = z
  .preprocess(
    (value) => (typeof value === 'string' && /^(true|false|[01](\.\d+)?)$/.test(value) ? JSON.parse(value) : value),
    z.union([z.boolean(), z.number().min(0).max(1)], { error: 'must be true, false, or a number from 0 to 1' }),
  )
  .describe('true or false; for a slider, 0 to 1');
const uri = text(8000).regex(/^[A-Za-z][A-Za-z0-9+.-]*:/, 'must start with a scheme, such as https:');

/** What the fabric must know about a step, besides its fields. None is optional, so that none can be forgotten. */
export interface Traits<Fields> {
  /** The permissions that it needs besides phone.use. */
  needs: Permission[];
  /** An action is an input to the phone, and counts toward phone_max_actions. A look only reads. */
  costs: 'start' | 'action' | 'look';
  /** `screen` acts on whatever is showing. `phone` means the same whatever is showing. */
  changes: 'nothing' | 'screen' | 'phone';
  /** Whether it begins by reading the screen's tree. If so, the step before it starts that read early. */
  readsTree: boolean;
  /** A long step runs as a heartbeating activity, so that it holds up no signal or timer. */
  long: boolean | ((fields: Fields) => boolean);
  /** Whether it needs approval in an app with a rule. Its module may find that one such input is known to be safe. */
  risk: 'safe' | 'unknown' | 'refused';
}

/** `argument` is the field that the command line fills from the word after the action's name. */
export function defineAction<Schema extends z.ZodObject>(
  schema: Schema,
  traits: Traits<z.infer<Schema>> & { argument: keyof z.infer<Schema> | null },
) {
  return { schema, ...traits };
}

const fields = <Type extends string, Shape extends z.ZodRawShape>(type: Type, description: string, shape: Shape) =>
  z.strictObject({ type: z.literal(type), ...shape }).describe(description);

const onPackage = <Type extends string>(type: Type, description: string, name: z.ZodString = packageName) =>
  fields(type, description, { package: name.optional(), target: name.optional() }).refine(
    (it) => (it.package ?? it.target) !== undefined && (it.package ?? it.target) === (it.target ?? it.package),
    { path: ['package'], message: 'name one package, such as com.example.notes' },
  );

const NOT_A_POINT: [(it: { target?: Target }) => boolean, { path: string[]; message: string }] = [
  ({ target }) => !(typeof target === 'object' && 'x' in target),
  { path: ['target'], message: 'a point is always there: give a ref or a selector' },
];

export const ASSERTION_KINDS = ['equals', 'matches', 'checked', 'enabled', 'visible'] as const;

const isPause = (wait: { text?: string; target?: unknown; gone?: boolean; timeout?: number }) =>
  wait.text === undefined && wait.target === undefined && !wait.gone && wait.timeout !== undefined;

const ON_SCREEN = {
  needs: [],
  costs: 'action',
  changes: 'screen',
  readsTree: true,
  long: false,
  risk: 'unknown',
} satisfies Traits<unknown>;
const ON_PHONE = { ...ON_SCREEN, changes: 'phone', readsTree: false } satisfies Traits<unknown>;
export const READING = {
  needs: [],
  costs: 'look',
  changes: 'nothing',
  readsTree: true,
  long: false,
  risk: 'safe',
} satisfies Traits<unknown>;

/** The one definition of each action. Validation, types, OpenAPI, the MCP tools and the command line come from here. */
export const ACTIONS = {
  launch: defineAction(onPackage('launch', 'Open an app, by package or name', text(255).min(1)), {
    ...ON_PHONE,
    risk: 'safe',
    argument: 'package',
  }),
  stop: defineAction(onPackage('stop', 'Force-stop an app'), { ...ON_PHONE, argument: 'package' }),
  uninstall: defineAction(onPackage('uninstall', 'Remove an app'), {
    ...ON_PHONE,
    needs: ['phone.install'],
    argument: 'package',
  }),
  tap: defineAction(fields('tap', 'Tap', { target: targetSchema }), { ...ON_SCREEN, argument: 'target' }),
  double_tap: defineAction(fields('double_tap', 'Tap twice', { target: targetSchema }), {
    ...ON_SCREEN,
    risk: 'refused',
    argument: 'target',
  }),
  set: defineAction(
    fields('set', 'Set a switch, checkbox, radio or slider', { target: targetSchema, value: setting }),
    {
      ...ON_SCREEN,
      argument: 'target',
    },
  ),
  long_press: defineAction(fields('long_press', 'Press and hold', { target: targetSchema }), {
    ...ON_SCREEN,
    argument: 'target',
  }),
  type: defineAction(
    fields('type', 'Type into the target, or else the focused field', {
      text: text(10_000).optional(),
      secret: secretName.optional().describe("In place of text: the name of one of the owner's secrets"),
      target: targetSchema.optional(),
      replace: z.boolean().optional().describe('Clear the field first'),
      submit: z.boolean().optional().describe('Press Enter afterwards'),
    }).refine((it) => (it.text === undefined) !== (it.secret === undefined), {
      path: ['text'],
      message: 'give either text or secret',
    }),
    { ...ON_SCREEN, argument: 'text' },
  ),
  swipe: defineAction(
    fields('swipe', 'Move a finger in a direction, or from one point to another', {
      direction: direction.optional(),
      target: targetSchema.optional(),
      from: position.optional(),
      to: position.optional(),
      of: frame.optional(),
      duration: count(1, 10_000).optional().describe('Milliseconds. Default 200'),
    }).refine((it) => (it.direction ? !(it.from || it.to || it.of) : it.from && it.to && it.target === undefined), {
      path: ['direction'],
      message: 'give direction (and optionally target), or from and to (and optionally of)',
    }),
    { ...ON_SCREEN, argument: 'direction' },
  ),
  scroll: defineAction(
    fields('scroll', 'Reveal content in a direction; with until, repeat until it appears', {
      direction,
      target: targetSchema.optional(),
      until: selectorSchema.optional(),
      collect: z.boolean().optional().describe('Go to the end, and give every row'),
    }),
    { ...ON_SCREEN, long: (it) => it.until !== undefined || it.collect === true, argument: 'direction' },
  ),
  key: defineAction(
    fields('key', 'Press a key', {
      key: z.union([text(40).min(1), count(0, 1000)]).describe(EVERYDAY_KEYS.join(', ')),
    }),
    { ...ON_SCREEN, readsTree: false, argument: 'key' },
  ),
  back: defineAction(fields('back', 'Go back', {}), { ...ON_SCREEN, readsTree: false, risk: 'safe', argument: null }),
  home: defineAction(fields('home', 'Go to the home screen', {}), { ...ON_PHONE, risk: 'safe', argument: null }),
  hide_keyboard: defineAction(fields('hide_keyboard', 'Close the keyboard, if it is open', {}), {
    ...ON_SCREEN,
    readsTree: false,
    risk: 'safe',
    argument: null,
  }),
  look: defineAction(fields('look', 'In a batch, read the screen at that point', {}), { ...READING, argument: null }),
  wait: defineAction(
    fields('wait', 'Wait until text or a target appears, or is gone; with timeout alone, pause', {
      text: label.optional(),
      target: targetSchema.optional(),
      gone: z.boolean().optional(),
      timeout: count(0, MAX_WAIT_MS).optional().describe(`Milliseconds. Default ${DEFAULT_WAIT_MS}`),
    })
      .refine((it) => (it.text === undefined) !== (it.target === undefined) || isPause(it), {
        path: ['text'],
        message: 'give either text or target, or timeout alone for a pause',
      })
      .refine(...NOT_A_POINT),
    { ...READING, long: true, argument: 'text' },
  ),
  assert: defineAction(
    fields('assert', 'Check one thing about a target', {
      target: targetSchema,
      equals: text(10_000).optional(),
      matches: text(MAX_PATTERN_LENGTH).optional().describe('A regular expression for the whole text'),
      checked: z.boolean().optional(),
      enabled: z.boolean().optional(),
      visible: z.boolean().optional(),
      timeout: count(0, MAX_WAIT_MS).optional().describe('Milliseconds. Default: 0 for assert, 10000 for wait'),
    })
      .refine((it) => ASSERTION_KINDS.filter((kind) => it[kind] !== undefined).length === 1, {
        path: ['equals'],
        message: `give one of ${ASSERTION_KINDS.join(', ')}`,
      })
      .refine(...NOT_A_POINT),
    { ...READING, long: (it) => Boolean(it.timeout), argument: 'target' },
  ),
  open_url: defineAction(
    fields('open_url', 'Open a URL in the app that handles it', { url: uri, package: packageName.optional() }),
    { ...ON_PHONE, argument: 'url' },
  ),
  intent: defineAction(
    fields('intent', 'Start an activity with a raw intent', {
      action: text(255).regex(/^[A-Za-z][\w.]*$/, 'must be an intent action, such as android.intent.action.SEND'),
      data: uri.optional(),
      package: packageName.optional(),
      extras: z
        .record(text(255).min(1), z.union([text(8000), z.number(), z.boolean()]))
        .refine((extras) => Object.keys(extras).length <= 50, 'at most 50 extras')
        .optional(),
    }),
    { ...ON_PHONE, needs: ['phone.intent'], argument: 'action' },
  ),
  rotate: defineAction(fields('rotate', 'Turn the display', { orientation: z.enum(ORIENTATIONS) }), {
    ...ON_SCREEN,
    readsTree: false,
    needs: ['phone.device'],
    argument: 'orientation',
  }),
  clear_data: defineAction(onPackage('clear_data', "Erase an app's data"), {
    ...ON_PHONE,
    needs: ['phone.device'],
    argument: 'package',
  }),
  permissions: defineAction(
    fields('permissions', "Grant or revoke an app's runtime permissions", {
      package: packageName,
      permissions: z
        .record(packageName, z.boolean())
        .refine((it) => Object.keys(it).length <= 50, 'at most 50 permissions')
        .describe('Such as {"all": true, "android.permission.CAMERA": false}'),
    }),
    { ...ON_PHONE, needs: ['phone.device', 'phone.grant'], argument: 'package' },
  ),
  logs: defineAction(onPackage('logs', "Read an app's log"), {
    ...READING,
    readsTree: false,
    needs: ['phone.device'],
    argument: 'package',
  }),
  ask: defineAction(
    fields('ask', 'Ask the owner a question, or to take over the phone', {
      message: text(2000).min(1),
      kind: z.enum(['question', 'takeover']).optional().describe('Default: question'),
    }),
    { ...READING, argument: 'message' },
  ),
  install: defineAction(
    fields('install', 'Install an APK that was uploaded beforehand', { upload: text(100).min(1) }),
    {
      ...ON_PHONE,
      needs: ['phone.install'],
      long: true,
      argument: 'upload',
    },
  ),
};

export type ActionType = keyof typeof ACTIONS;
export type ActionOf<Type extends ActionType> = z.infer<(typeof ACTIONS)[Type]['schema']>;
export type Action = ActionOf<ActionType>;
export type Selector = z.infer<typeof selectorSchema>;
export type PointTarget = z.infer<typeof pointSchema>;
export type Target = z.infer<typeof targetSchema>;
export type Direction = z.infer<typeof direction>;

export const screenFormat = z.enum(['text', 'json']);
export type ScreenFormat = z.infer<typeof screenFormat>;

function anyActionWith<Extra extends z.ZodRawShape>(extra: Extra) {
  const options = Object.values(ACTIONS).map(({ schema }: { schema: z.ZodObject }) =>
    schema.safeExtend(extra as Record<string, never>).describe(schema.description ?? ''),
  );
  const union = z.discriminatedUnion('type', options as unknown as [z.ZodObject], {
    error: `must be one of ${Object.keys(ACTIONS).join(', ')}`,
  });
  type Parsed = Action & z.infer<z.ZodObject<Extra>>;
  return union as unknown as z.ZodType<Parsed, Parsed>;
}

export const actionSchema: z.ZodType<Action, Action> = anyActionWith({}) as z.ZodType<Action, Action>;

/** What an act or a batch takes besides its actions. */
export const callOptions = {
  observe: screenFormat.optional(),
  wait_for_owner: count(0, MAX_WAIT_MS)
    .optional()
    .describe(`Milliseconds to wait for an approval or an answer. Default ${DEFAULT_WAIT_FOR_OWNER_MS}`),
};
export const actSchema = anyActionWith(callOptions);
