import * as z from 'zod';
import { confirmRuleSchema, describeRule, type InputRisk, ruleCovers, rulesFor } from './approval.js';
import { formatDuration } from './duration.js';
import { Denial } from './errors.js';
import { count, packageName, secretName, shortName } from './fields.js';

export const PERMISSIONS = [
  'phone.use',
  'phone.persist',
  'phone.install',
  'phone.intent',
  'phone.grant',
  'phone.device',
  'authz.delegate',
  'platform.admin',
] as const;
export type Permission = (typeof PERMISSIONS)[number];
export const permissionsSchema = z.array(z.enum(PERMISSIONS)).max(50);

export const MAX_TTL_SECONDS = 7 * 86_400;

type Limit = number | null | undefined;
export const atMost = (child: Limit, parent: Limit) => (child ?? Infinity) <= (parent ?? Infinity);
export const within = (child: readonly string[], parent: readonly string[]) => child.every((it) => parent.includes(it));
const counted = (amount: number, noun: string) => `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;

/** What admission checks against the token. */
export interface StepFacts {
  isAction: boolean;
  needs: Permission[];
  /** The apps that the step is known to reach. Null stands for one that cannot be told. */
  apps: (string | null)[];
  usesPoint: boolean;
  /** The name of the secret that it types. */
  secret?: string;
  /** The apps that take its input, once that is known, and what is known of the input. */
  inputTo: (string | null)[];
  risk: InputRisk;
}

interface NarrowingContext {
  /** The phones that the parent's kinds and labels stand for. */
  parentDeviceIds: string[];
}

interface Rules<Value> {
  /** What a token without the caveat has. */
  whenAbsent: Value | 'no limit';
  /** Whether the child's value is no looser than the parent's. */
  narrows(child: Value, parent: Value, context: NarrowingContext): boolean;
  /** The check of each step, or where else the caveat is applied. */
  check:
    | ((value: Value, step: StepFacts & { actionsUsed: number }) => Denial | false)
    | 'at start'
    | 'by the deadline'
    | 'by recording';
  /** A short phrase for people. It is empty when the value limits nothing. */
  words(value: Value): string;
}

export function defineCaveat<Schema extends z.ZodType>(schema: Schema, rules: Rules<NonNullable<z.infer<Schema>>>) {
  return { schema, ...rules };
}

/** The one definition of each caveat. A step's checks run in this order. */
const CAVEATS = {
  phone_max_actions: defineCaveat(count(0, 1_000_000_000).optional().describe('Per session'), {
    whenAbsent: 'no limit',
    narrows: atMost,
    check: (max, { isAction, actionsUsed }) =>
      isAction &&
      actionsUsed >= max &&
      new Denial('max_actions', null, `This session has taken its ${max} actions. You can still look, or end it.`, {
        max_actions: max,
      }),
    words: (max) => `${counted(max, 'action')} a session`,
  }),
  phone_allowed_apps: defineCaveat(
    z
      .array(z.union([z.literal('*'), packageName], { error: 'must be a package name, or "*" for any app' }))
      .max(500)
      .describe('["*"] is any app, [] is none'),
    {
      whenAbsent: [],
      narrows: (child, parent) => parent.includes('*') || within(child, parent),
      check(phone_allowed_apps, { apps }): Denial | false {
        const outside = apps.find((app) => !allowsApp({ phone_allowed_apps }, app));
        return outside !== undefined && appDenial({ phone_allowed_apps }, outside);
      },
      words: (apps) => (apps.includes('*') ? 'Any app' : apps.join(', ') || 'No apps'),
    },
  ),
  phone_no_screenshot: defineCaveat(z.boolean().optional(), {
    whenAbsent: false,
    narrows: (child, parent) => child || !parent,
    check: (blind, { usesPoint }) =>
      blind &&
      usesPoint &&
      new Denial('coordinates_not_allowed', null, 'This lease takes no points. Use a ref or a selector.'),
    words: (blind) => (blind ? 'no screenshots' : ''),
  }),
  phone_ttl_seconds: defineCaveat(count(1, MAX_TTL_SECONDS).optional().describe('Per session'), {
    whenAbsent: 'no limit',
    narrows: atMost,
    check: 'at start',
    words: (seconds) => `${formatDuration(seconds)} a session`,
  }),
  phone_devices: defineCaveat(z.array(shortName).max(500).optional().describe('Device ids, kinds or labels'), {
    whenAbsent: 'no limit',
    narrows: (child, parent, { parentDeviceIds }) => within(child, [...parent, ...parentDeviceIds]),
    check: 'at start',
    words: (names) => `on ${names.join(', ') || 'no phone'}`,
  }),
  phone_max_sessions: defineCaveat(
    count(1, 1_000_000).optional().describe('How many phones this token and its descendants may have together'),
    {
      whenAbsent: 'no limit',
      narrows: atMost,
      check: 'at start',
      words: (max) => `${counted(max, 'session')} at once`,
    },
  ),
  phone_secrets: defineCaveat(
    z.array(secretName).max(100).optional().describe("The owner's secrets that may be typed"),
    {
      whenAbsent: [],
      narrows: within,
      check: (names, { secret }) =>
        secret !== undefined &&
        !names.includes(secret) &&
        new Denial(
          'secret_not_allowed',
          secret,
          `This token may type ${names.length > 0 ? `only the secrets ${names.join(', ')}` : 'no secrets'}. Ask your owner.`,
        ),
      words: (names) => (names.length > 0 ? `may type ${names.join(', ')}` : ''),
    },
  ),
  phone_confirm: defineCaveat(
    z.array(confirmRuleSchema).max(100).optional().describe("The steps that need the owner's approval"),
    {
      whenAbsent: [],
      narrows: (child, parent) => parent.every((rule) => child.some((ours) => ruleCovers(ours, rule))),
      // Any other step that a rule holds is not refused: it waits for the owner.
      check: (rules, { inputTo, risk }) =>
        risk === 'refused' &&
        rulesFor(rules, inputTo).length > 0 &&
        new Denial(
          'permission_denied',
          'phone_confirm',
          'Steps in this app need approval, and this kind cannot be approved. Use tap.',
        ),
      words: (rules) => rules.map(describeRule).join('; '),
    },
  ),
  phone_wait_seconds: defineCaveat(
    count(0, MAX_TTL_SECONDS)
      .optional()
      .describe("How long in all a session's TTL may stand still while its owner is asked"),
    {
      whenAbsent: 0,
      narrows: atMost,
      check: 'by the deadline',
      words: (seconds) => (seconds > 0 ? `waits up to ${formatDuration(seconds)} for its owner` : ''),
    },
  ),
  phone_record: defineCaveat(
    z.enum(['text', 'screenshots']).optional().describe("Keeps each step's screen for the owner"),
    {
      whenAbsent: 'no limit',
      narrows: (child, parent) => child === parent || child === 'screenshots',
      check: 'by recording',
      words: (record) => `recorded as ${record}`,
    },
  ),
};

export type CaveatName = keyof typeof CAVEATS;
const RULES = Object.entries(CAVEATS) as [CaveatName, Rules<unknown> & { schema: z.ZodType }][];

export const caveatsSchema = z.strictObject(
  Object.fromEntries(RULES.map(([name, { schema }]) => [name, schema])) as {
    [Name in CaveatName]: (typeof CAVEATS)[Name]['schema'];
  },
);

export type RequestedCaveats = z.infer<typeof caveatsSchema>;
/** The caveats as they are stored: minting fixes the TTL. */
export type Caveats = RequestedCaveats & { phone_ttl_seconds: number };

/** For each of the parent's caveats: its name, whether the child is as strict, and the parent's value. */
export function compareCaveats(child: Caveats, parent: Caveats, context: NarrowingContext) {
  return RULES.map(([name, { narrows, whenAbsent }]): [string, boolean, unknown] => {
    const [ours, theirs] = [child[name] ?? whenAbsent, parent[name] ?? whenAbsent];
    return [name, theirs === 'no limit' || (ours !== 'no limit' && narrows(ours, theirs, context)), theirs];
  });
}

/** The first caveat that refuses the step. So does one that a newer release stored, and this one cannot check. */
export function caveatDenial(caveats: Caveats, step: StepFacts & { actionsUsed: number }): Denial | undefined {
  const unknown = Object.keys(caveats).find((name) => !Object.hasOwn(CAVEATS, name));
  if (unknown) {
    const message = `This fabric does not know the token's caveat ${unknown}. Ask an operator to upgrade it.`;
    return new Denial('permission_denied', unknown, message);
  }
  for (const [name, { check, whenAbsent }] of RULES) {
    const value = caveats[name] ?? whenAbsent;
    const denial = typeof check === 'function' && value !== 'no limit' && check(value, step);
    if (denial) return denial;
  }
  return undefined;
}

/** The apps that the caveats allow, and what else they limit, in words for people. */
export function describeCaveats({ phone_allowed_apps, ...others }: Caveats): { apps: string; limits: string[] } {
  const given: Partial<Caveats> = others;
  const limits = RULES.map(([name, { words }]) => (given[name] === undefined ? '' : words(given[name])));
  return { apps: CAVEATS.phone_allowed_apps.words(phone_allowed_apps), limits: limits.filter(Boolean) };
}

export function actionsRemaining(caveats: Caveats, used: number): number | null {
  return caveats.phone_max_actions === undefined ? null : caveats.phone_max_actions - used;
}

type Allowlist = { phone_allowed_apps: string[] };

export const allowsAnyApp = (caveats: Allowlist) => caveats.phone_allowed_apps.includes('*');

export const allowsApp = (caveats: Allowlist, app: string | null) =>
  app !== null && (allowsAnyApp(caveats) || caveats.phone_allowed_apps.includes(app));

export function appDenial({ phone_allowed_apps: allowed }: Allowlist, app: string | null): Denial {
  const subject = app === null ? 'The app in front cannot be told, so it' : app;
  const advice =
    allowed.length > 0 ? `Use launch to open one of: ${allowed.slice(0, 20).join(', ')}.` : 'It allows no apps.';
  return new Denial('app_not_allowed', app ?? 'unknown', `${subject} is outside this lease. ${advice}`, {
    package: app,
  });
}
