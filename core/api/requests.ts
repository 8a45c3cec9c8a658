import * as z from 'zod';
import { actionSchema, callOptions, MAX_BATCH_STEPS, screenFormat } from '../actions.js';
import { caveatsSchema, permissionsSchema } from '../caveats.js';
import { count, packageName, principalId, shortName, text } from '../fields.js';
import { SESSION_STATUSES, TOKEN_STATUSES } from '../lifecycle.js';
import { REQUEST_STATUSES } from '../owner-requests.js';

/** What the API accepts. Every object is strict, so that a typo is an error and never a looser grant. */

export const MAX_LIFETIME_SECONDS = 366 * 86_400;
export const MAX_BUDGET = 1_000_000_000_000;

export const nothing = z.strictObject({});

const grant = z.strictObject({
  subject: principalId,
  permissions: permissionsSchema,
  caveats: caveatsSchema,
  budget: count(1, MAX_BUDGET),
  max_uses: count(1, MAX_BUDGET).optional(),
  expires_in_seconds: count(1, MAX_LIFETIME_SECONDS).optional().describe('Default: 24 hours'),
});

export const mint = grant;
export const attenuate = grant.partial().extend({ subject: principalId, caveats: caveatsSchema.partial().optional() });

export const putPrincipal = z.strictObject({
  permissions: permissionsSchema,
  suspended: z.boolean().optional().describe('Left out, it stays as it is'),
});
export const issueJwt = z.strictObject({
  ttl_seconds: count(1, MAX_LIFETIME_SECONDS).optional().describe('Default: 24 hours'),
});
export const setWebhook = z.strictObject({ url: text(2000).pipe(z.url({ protocol: /^https?$/ })) });

export const start = z.strictObject({
  launch: packageName.optional(),
  state: z.enum(['clean', 'persistent']).optional().describe('Default: clean'),
  device: shortName.optional().describe('A device id, kind or label'),
  observe: screenFormat.optional(),
});

export const batch = z.strictObject({
  steps: z.array(actionSchema).min(1).max(MAX_BATCH_STEPS),
  ...callOptions,
});

export const cancel = z.strictObject({
  idempotency_key: text(255).min(1).describe('The key that the act or batch was sent with'),
});

export const stop = z.strictObject({
  reason: text(1000).optional().describe('Why. It is kept with the sessions that this ends, and their agents are told'),
});
export const kill = stop.extend({ revoke: z.boolean().optional().describe("Also revoke the session's token") });
export const halt = stop.extend({ pause: z.boolean().optional().describe('Refuse starts until resumed') });

export const giveUp = z.strictObject({
  kept_for: principalId.optional().describe('Refuse unless the phone is still kept for this owner'),
});

export const enrol = z
  .strictObject({
    serial: z
      .string()
      .max(128)
      .regex(/^[\w[][\w.:[\]-]*$/, 'must be an adb serial or host:port'),
    labels: z.array(shortName).max(50).optional(),
    host: shortName.optional().describe('The PHONE_HOST of the workers that reach it. Needed when there are several'),
    transport: z.enum(['auto', 'helper', 'shell', 'uiautomator2']).optional(),
    wipe_between_leases: z.boolean().optional(),
    dedicated_to: principalId.optional(),
  })
  .refine((it) => (it.wipe_between_leases === true) !== (it.dedicated_to !== undefined), {
    path: ['wipe_between_leases'],
    message: 'give either wipe_between_leases: true or dedicated_to',
  });

// Queries arrive as strings over HTTP, and as values from the typed client.
const queryCount = (min: number, max: number) => z.coerce.number<number>().int().min(min).max(max);
const queryFlag = z.union([z.boolean(), z.stringbool()], { error: 'must be true or false' });

export const observe = z.strictObject({
  format: screenFormat.optional().describe('Default: json'),
  screenshot: queryFlag.optional(),
  marks: queryFlag.optional().describe('Take a screenshot, and draw the refs on it'),
  max_side: queryCount(16, 4096).optional().describe('Longest side of the screenshot. Default: 1024'),
});

export const page = z.strictObject({
  limit: queryCount(1, 1000).optional().describe('Default: 100'),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the next_cursor of an earlier page')
    .optional(),
});

const MAX_SEARCH_WORDS = 8;
const searchIn = (what: string) =>
  text(400)
    .refine((query) => query.trim().split(/\s+/).length <= MAX_SEARCH_WORDS, `give ${MAX_SEARCH_WORDS} words at most`)
    .optional()
    .describe(`Words that must each be part of ${what}, in any case, or the start of an id`);
const instant = z.iso
  .datetime({ offset: true, error: 'must be a time with its zone, such as 2027-01-31T09:00:00Z' })
  .optional();

export const sessionFilter = page.extend({
  q: searchIn("the agent's, owner's or phone's name"),
  denied: queryFlag.optional().describe('Only sessions with a denial'),
  app: packageName.optional().describe('Sessions that launched this app, tried to, or looked at it'),
  since: instant.describe('Started at or after this time'),
  until: instant.describe('Started before this time'),
  status: z.enum(SESSION_STATUSES).optional(),
  agent: principalId.optional(),
  owner: principalId.optional(),
  device: shortName.optional(),
  token: z.uuid().optional().describe('Sessions of this token and its descendants'),
});

export const traceFilter = page.extend({ denied: queryFlag.optional().describe('Only the steps that were denied') });

export const principalFilter = page.extend({ q: searchIn("the principal's name") });

export const authorityFilter = page.extend({ q: searchIn('the action, actor, target or subject') });

export const tokenFilter = page.extend({
  q: searchIn("the subject's or issuer's name"),
  status: z.enum(TOKEN_STATUSES).optional(),
  subject: principalId.optional(),
  issuer: principalId.optional(),
  parent: z.uuid().optional().describe('Children of this token'),
  roots: queryFlag.optional().describe('Only tokens without a parent'),
});

export const requestFilter = page.extend({
  status: z.enum(REQUEST_STATUSES).optional(),
  session: z.uuid().optional(),
  owner: principalId.optional().describe('For an admin'),
});

export const stepPath = z.strictObject({ seq: queryCount(1, 2_000_000_000) });
export const answer = z.strictObject({ text: text(4000).min(1) });
export const noteForAgent = z.strictObject({
  message: text(1000).min(1).optional().describe('The agent is given this'),
});

export const putSecret = z
  .strictObject({
    value: text(1000)
      .min(1)
      .regex(/^\P{Cc}*$/u, 'must be one line, with no tabs')
      .optional(),
    totp: text(1000)
      .min(1)
      .optional()
      .describe('The key that the site shows, or the otpauth:// address in its QR code'),
    apps: z.array(packageName).min(1).max(20).describe('The only apps in which it may be typed'),
    field: z.enum(['password', 'any']).optional().describe('Default: password for a value, any for a TOTP'),
  })
  .refine((it) => (it.value === undefined) !== (it.totp === undefined), {
    path: ['value'],
    message: 'give either value or totp',
  });

export type RequestFilter = z.infer<typeof requestFilter>;
export type Mint = z.infer<typeof mint>;
export type Attenuate = z.infer<typeof attenuate>;
export type Start = z.infer<typeof start>;
export type Enrol = z.infer<typeof enrol>;
export type Page = z.infer<typeof page>;
export type SessionFilter = z.infer<typeof sessionFilter>;
export type TokenFilter = z.infer<typeof tokenFilter>;
export type TraceFilter = z.infer<typeof traceFilter>;
export type AuthorityFilter = z.infer<typeof authorityFilter>;
export type PrincipalFilter = z.infer<typeof principalFilter>;
