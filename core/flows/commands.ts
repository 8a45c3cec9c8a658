import * as z from 'zod';
import { packageName } from '../fields.js';
import { type KeyName, keyAllowed, keyNamed } from '../keys.js';
import type { Orientation } from '../orientation.js';
import { SPECIAL_ACCESS } from './android-permissions.js';
import { type FlowSelector, MAX_PATTERN_LENGTH, optionalFields, RELATIONS, SIZES, STATES } from './selector.js';

/** The Maestro commands that flows may use. Every scalar arrives as the text that was written, so `007` stays `007`. */

export const MAX_REPEATS = 1000;
const MAX_TIMEOUT_MS = 3_600_000;

const string = z.string({ error: (issue) => (issue.input === undefined ? 'is missing' : 'must be text') });
const flag = z.stringbool({ error: 'must be true or false' });
const number = (min: number, max: number) =>
  string
    .regex(/^\s*-?\d[\d_]*(\.\d+)?\s*$/, 'must be a number')
    .transform((digits) => Math.trunc(Number(digits.replaceAll('_', ''))))
    .pipe(z.number().min(min, `must be at least ${min}`).max(max, `must be at most ${max}`));
const milliseconds = number(0, MAX_TIMEOUT_MS);

function oneOf<const Meaning>(meanings: Record<string, Meaning>) {
  const named = new Map(Object.entries(meanings).map(([name, meaning]) => [name.toLowerCase(), meaning]));
  return string
    .refine((word) => named.has(word.trim().toLowerCase()), `must be one of ${Object.keys(meanings).join(', ')}`)
    .transform((word) => named.get(word.trim().toLowerCase()) as Meaning);
}

const direction = oneOf({ UP: 'up', DOWN: 'down', LEFT: 'left', RIGHT: 'right' });
const point = string
  .regex(/^\s*\d+(\.\d+)?\s*(%\s*,\s*\d+(\.\d+)?\s*%|,\s*\d+(\.\d+)?)\s*$/, 'must be like "50%, 90%" or "540, 1200"')
  .transform((text) => {
    const [x = 0, y = 0] = text.split(',').map(Number.parseFloat);
    return { x, y, ...(text.includes('%') && { of: [100, 100] as [number, number] }) };
  });

const common = { label: string.optional(), optional: flag.optional() };

/** With `shorthand`, a bare value stands for that field. A command with no value has no fields. */
function fields<Shape extends z.ZodRawShape>(shorthand: (keyof Shape & string) | null, shape: Shape) {
  const spelledOut = (value: unknown) => (typeof value === 'string' && shorthand ? { [shorthand]: value } : value);
  const error = (issue: { code: string }) => (issue.code === 'invalid_type' ? 'must hold named fields' : undefined);
  return z.preprocess(spelledOut, z.strictObject({ ...common, ...shape }, { error }));
}

export type Element = FlowSelector & { optional?: boolean };
const NO_SELECTOR = 'needs text, id or another selector. Are its fields indented under it?';
const selects = (it: object) => Object.keys(it).some((name) => name in selectorFields);

/** The fields of a command that say which element it means. */
export const selectorIn = (given: object): FlowSelector =>
  Object.fromEntries(Object.entries(given).filter(([name]) => name in selectorFields));

const element: z.ZodType<Element> = z.lazy(() => fields('text', selectorFields).refine(selects, NO_SELECTOR));
const innerSelector: z.ZodType<FlowSelector> = element.transform(selectorIn);
const selectorFields = {
  ...optionalFields(['text', 'id'], string.max(MAX_PATTERN_LENGTH)),
  index: number(-10_000, 10_000).optional(),
  ...optionalFields(STATES, flag),
  ...optionalFields(SIZES, number(0, 100_000)),
  ...optionalFields(RELATIONS, innerSelector),
  containsDescendants: z.array(innerSelector).optional(),
};

const condition = fields(null, {
  platform: oneOf({ Android: 'android', iOS: 'ios', Web: 'web' }).optional(),
  visible: element.optional(),
  notVisible: element.optional(),
  true: string.optional(),
});
export type Condition = z.output<typeof condition>;

// Maestro's own waits for a still screen. Here the driver waits after each input.
const settling = { waitToSettleTimeoutMs: milliseconds.optional() };

const tap = fields('text', {
  ...selectorFields,
  ...settling,
  point: point.optional(),
  repeat: number(0, MAX_REPEATS).optional(),
  delay: milliseconds.optional(),
  // An input is never sent twice on a guess.
  retryTapIfNoChange: flag.optional(),
  waitUntilVisible: flag.optional(),
}).refine((it) => it.point || selects(it), NO_SELECTOR);

const appId = packageName.optional();
const onApp = fields('appId', { appId });
const bare = fields(null, {});
const random = fields('length', { length: number(1, 10_000).optional() });
// Android has one state for a permission that was denied from the shell and one that was never asked for.
const permissions = z
  .record(z.string(), oneOf({ allow: true, deny: false, unset: false }))
  .refine((wanted) => !Object.keys(wanted).some((name) => wanted[name] && SPECIAL_ACCESS.test(name)), {
    error: 'grants special access, which is not supported',
    params: { unsupported: true },
  });
const env = z.record(z.string(), string).optional();

const ORIENTATIONS: Record<string, Orientation> = {
  PORTRAIT: 'portrait',
  LANDSCAPE_LEFT: 'landscape',
  LANDSCAPE_RIGHT: 'reverse_landscape',
  UPSIDE_DOWN: 'reverse_portrait',
};
export const orientationName = (orientation: unknown) =>
  Object.keys(ORIENTATIONS).find((name) => ORIENTATIONS[name] === orientation);

const keyOf = (name: string) => keyNamed(name.replace(/^\s*remote /i, ''));
const isPressable = (key: KeyName | undefined) => key !== undefined && keyAllowed(key, true);

export const COMMANDS = {
  launchApp: fields('appId', {
    appId,
    ...optionalFields(['clearState', 'clearKeychain', 'stopApp'], flag),
    permissions: permissions.optional(),
    arguments: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
  }),
  stopApp: onApp,
  clearState: onApp,
  clearKeychain: bare,
  setPermissions: fields(null, { appId, permissions }),
  openLink: fields('link', { link: string, autoVerify: flag.optional() }),
  setOrientation: fields('orientation', { orientation: oneOf(ORIENTATIONS) }),

  tapOn: tap,
  doubleTapOn: tap,
  longPressOn: tap,
  back: bare,
  hideKeyboard: bare,
  pressKey: fields('key', {
    key: string
      .refine((it) => isPressable(keyOf(it)), { error: 'is not a supported key', params: { unsupported: true } })
      .transform(keyOf),
  }),
  scroll: bare,
  scrollUntilVisible: fields(null, {
    element,
    direction: direction.optional(),
    timeout: milliseconds.optional(),
    ...optionalFields(['speed', 'visibilityPercentage'], number(0, 10_000)),
    centerElement: flag.optional(),
    ...settling,
  }),
  swipe: fields(null, {
    direction: direction.optional(),
    from: element.optional(),
    ...optionalFields(['start', 'end'], point),
    duration: number(1, 10_000).optional(),
    ...settling,
  }).refine(
    ({ direction, from, start, end }) => (direction ? !start && !end : start && end && !from && !start.of === !end.of),
    'needs a direction, or a start and an end in the same unit',
  ),

  inputText: fields('text', { text: string }),
  inputRandomText: random,
  inputRandomNumber: random,
  inputRandomEmail: bare,
  inputRandomPersonName: bare,
  eraseText: fields('charactersToErase', { charactersToErase: number(0, 10_000).optional() }),
  copyTextFrom: element,
  setClipboard: fields('text', { text: string }),
  pasteText: bare,

  assertVisible: element,
  assertNotVisible: element,
  assertTrue: fields('condition', { condition: string }),
  extendedWaitUntil: fields(null, {
    ...optionalFields(['visible', 'notVisible'], element),
    timeout: milliseconds.optional(),
  }).refine((it) => it.visible || it.notVisible, 'needs visible or notVisible'),
  waitForAnimationToEnd: fields(null, { timeout: milliseconds.optional() }),
  takeScreenshot: fields('path', { path: string.min(1) }),

  runFlow: fields('file', { file: string.optional(), when: condition.optional(), env }),
  retry: fields(null, { file: string.optional(), maxRetries: number(0, MAX_REPEATS).optional(), env }),
  repeat: fields(null, { times: number(0, MAX_REPEATS).optional(), while: condition.optional() }).refine(
    (it) => it.times !== undefined || it.while,
    'needs times or while',
  ),
  runScript: fields('file', { file: string, when: condition.optional() }),
};

export type CommandName = keyof typeof COMMANDS;
export type FieldsOf<Name extends CommandName> = z.output<(typeof COMMANDS)[Name]>;

export const describeIssue = (name: string, { path, message }: z.core.$ZodIssue) =>
  `${[name, ...path].join('.')} ${message}`;
