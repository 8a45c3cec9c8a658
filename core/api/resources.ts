import * as z from 'zod';
import { caveatsSchema, permissionsSchema } from '../caveats.js';
import { ERROR_STATUS, type ErrorCode } from '../errors.js';
import { flowSelectorSchema } from '../flows/selector.js';
import { END_REASONS, SESSION_STATUSES, TOKEN_STATUSES } from '../lifecycle.js';
import { REQUEST_KINDS, REQUEST_STATUSES } from '../owner-requests.js';
import type { TreeNode } from '../screen/view.js';
import { STOPPER_ROLES } from '../stopping.js';

/** What the API answers with. */

const time = z.iso.datetime();
const whole = z.number().int();
const errorCode = z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]);
const details = z.record(z.string(), z.unknown());
const failure = z.object({ error: errorCode, message: z.string(), details: details.optional() });
const caveats = caveatsSchema.extend({ phone_ttl_seconds: whole });

export const errorBody = failure.extend({ ok: z.literal(false), requestId: z.string() });

export const principal = z.object({
  id: z.string(),
  permissions: permissionsSchema,
  suspended: z.boolean(),
  webhook_url: z.string().nullable(),
});

export const token = z.object({
  id: z.string(),
  parent_id: z.string().nullable(),
  root_id: z.string(),
  depth: whole.describe('1 for a root token'),
  issuer: z.string(),
  subject: z.string(),
  status: z.enum(TOKEN_STATUSES),
  permissions: permissionsSchema,
  caveats,
  budget: whole,
  budget_remaining: whole.describe("The token's own count. An ancestor with less left stops it sooner"),
  budget_available: whole.describe('The least left along its chain: the most that it can really spend'),
  max_uses: whole.nullable(),
  uses_remaining: whole.nullable(),
  uses_available: whole.nullable().describe('The least left along its chain'),
  delegated_by: z.string().nullable().describe('The subject of its parent'),
  has_children: z.boolean(),
  suspended: z.boolean().describe('Its owner, or a holder along its chain, is suspended. It is refused meanwhile'),
  created_at: time,
  expires_at: time,
});

export const mintedToken = token.extend({
  token: z.string().describe('The secret. It is shown only here'),
  jwt: z
    .string()
    .optional()
    .describe("The subject's JWT, which works only beside this token. An ext: subject gets none"),
});

export const auditRow = z.object({
  seq: whole,
  type: z.string(),
  target: z.string().nullable(),
  cost: whole,
  outcome: z.enum(['ok', 'error', 'denied', 'pending']).describe('pending: admitted, and still running'),
  detail: z.string().nullable(),
  at: time,
  request_id: z.string().nullable(),
  actor: z.string().nullable().describe('The owner, on a step taken in a takeover'),
});

export const session = z.object({
  id: z.string(),
  status: z.enum(SESSION_STATUSES),
  end_reason: z.enum(END_REASONS).nullable(),
  ended_by: z.string().nullable().describe('Who ended it, killed it, halted the fabric or revoked its token'),
  ended_as: z.enum(STOPPER_ROLES).nullable().describe('In what capacity. An agent can go by any name'),
  end_note: z.string().nullable().describe('The reason that they gave'),
  state: z.enum(['clean', 'persistent']),
  token_id: z.string(),
  owner: z.string(),
  agent: z.string(),
  device_id: z.string(),
  workflow_id: z.string(),
  workflow_url: z.string().nullable().describe("The workflow in Temporal's UI, when its address is set"),
  caveats,
  started_at: time,
  expires_at: time,
  ended_at: time.nullable(),
  taken_over_at: time.nullable().describe('Set while the owner has the phone'),
  pending_request_id: z.string().nullable().describe('The request that is waiting for the owner'),
  steps: whole,
  last_step: auditRow.nullable(),
  denials: whole,
  actions_used: whole,
  actions_remaining: whole.nullable(),
  budget_remaining: whole.describe('The least left along the chain of tokens'),
  final_budget: whole.nullable().describe('What budget_remaining was when the session ended'),
});

const treeNode = z
  .looseObject({
    id: z.string().optional().describe('Always present in an observation'),
    role: z.string(),
    text: z.string(),
    package: z.string(),
    tappable: z.boolean(),
    editable: z.boolean(),
    get children() {
      return z.array(treeNode);
    },
  })
  .meta({ id: 'Node' }) as unknown as z.ZodType<TreeNode>;

export const stepResult = z.object({
  ok: z.literal(true),
  seq: whole,
  package: z.string().nullable(),
  screen: z.string(),
  budget_remaining: whole,
  actions_remaining: whole.nullable(),
  answer: z.string().optional().describe("For an ask: the owner's answer"),
  moved: z.boolean().optional().describe('For a scroll: whether the list moved'),
  rows: z.array(z.string()).optional().describe('For a scroll with collect: its rows, in the order of the list'),
  complete: z.boolean().optional().describe('With rows: false when the scroll stopped at its limit, before the end'),
  tree: z.union([z.string(), treeNode]).optional().describe('For a look: the screen'),
  found: z
    .object({
      text: z.string().nullable().describe('Null for hidden text'),
      bounds: z.array(z.number()),
      enabled: z.boolean(),
      checked: z.boolean().optional(),
    })
    .optional()
    .describe('For an assert: what was there'),
  log: z.string().optional().describe("For logs: the app's newest lines"),
});

const screenshot = z.object({ mime_type: z.string(), data: z.string(), width: whole, height: whole });

export const observation = stepResult.extend({
  tree: z.union([z.string(), treeNode]),
  screenshot: screenshot.optional(),
  screenshot_blocked: z.literal(true).optional(),
  screenshot_blocked_reason: z.string().optional(),
  notice: z.string().optional().describe('Present when parts of the screen are withheld'),
});

const attachedLook = {
  observation: observation.optional(),
  observation_error: failure.optional().describe('Why the attached look was refused; the action itself stands'),
};

export const actResult = stepResult.extend(attachedLook);
export const batchResult = z.object({ ok: z.literal(true), results: z.array(stepResult), ...attachedLook });

export const startedSession = session.extend({
  package: z.string().nullable(),
  screen: z.string(),
  launch: failure
    .partial()
    .extend({ outcome: z.enum(['ok', 'error', 'denied']) })
    .optional(),
  ...attachedLook,
});

export const appList = stepResult.extend({
  apps: z.array(z.object({ package: z.string(), name: z.string().optional() })),
  secrets: z
    .array(z.object({ name: z.string(), apps: z.array(z.string()) }))
    .optional()
    .describe('The secrets that may be typed, and where'),
});

export const lastScreen = z.object({
  seq: whole,
  at: time,
  package: z.string().nullable(),
  screen: z.string(),
  width: whole,
  height: whole,
  tree: treeNode,
});

export const stepScreen = lastScreen.omit({ seq: true, at: true }).extend({
  text: z.string().describe('The tree in the text format'),
  mark: z
    .object({
      at: z.object({ x: z.number(), y: z.number() }),
      bounds: z.array(z.number()).describe('Left, top, right, bottom'),
    })
    .nullable()
    .describe('Where the input lands, and the control there'),
  screenshot: screenshot.optional(),
});

export const recordedStep = z.object({
  action: z.looseObject({ type: z.string() }).nullable().describe('As the agent sent it, less any password'),
  target: z.string().nullable().describe("The control's label"),
  screen: stepScreen.nullable().describe('Just before the step'),
});

const flowHints = z.object({
  selector: flowSelectorSchema.optional().describe("The most stable selector, in Maestro's form, that is unique there"),
  opens: z.string().optional().describe('The app whose icon was tapped'),
  focused: z.boolean().optional().describe('The field had the focus already'),
  checked: z.boolean().optional().describe("The switch's state before the step"),
});

export const keptStep = recordedStep.extend({
  flow: flowHints.optional().describe('What a flow needs in order to repeat the step'),
  crash_log: z.string().optional().describe('If an app crashed at this step. It is kept without phone_record too'),
});

export const ownerRequest = z.object({
  id: z.string(),
  session_id: z.string(),
  owner: z.string(),
  agent: z.string(),
  device_id: z.string(),
  kind: z.enum(REQUEST_KINDS),
  status: z.enum(REQUEST_STATUSES),
  seq: whole.describe('The step that opened it'),
  ...recordedStep.shape,
  message: z.string().nullable().describe("The agent's own words, on a question or a call for a takeover"),
  typed: z
    .array(z.object({ field: z.string(), text: z.string().nullable(), secret: z.string().optional() }))
    .describe('What the session has typed in that app, oldest first. A password has no text'),
  reply: z.string().nullable().describe('The answer, or the message sent with a denial'),
  created_at: time,
  expires_at: time,
  decided_at: time.nullable(),
  decided_by: z.string().nullable(),
});

export const secret = z.object({
  name: z.string(),
  kind: z.enum(['value', 'totp']),
  apps: z.array(z.string()),
  field: z.enum(['password', 'any']),
  updated_at: time,
});

export const device = z.object({
  id: z.string(),
  kind: z.enum(['mock', 'android']),
  host: z.string(),
  serial: z.string().nullable(),
  labels: z.array(z.string()),
  status: z.enum(['free', 'leased', 'cleaning', 'offline', 'quarantined']),
  reason: z.string().nullable(),
  session_id: z.string().nullable(),
  holder: z.object({ agent: z.string(), owner: z.string() }).nullable().describe('Who has it leased'),
  wipe_between_leases: z.boolean(),
  dedicated_to: z.string().nullable(),
  kept_for: z.string().nullable().describe('The owner whose persistent state the phone holds'),
  transport: z.string().nullable(),
  transport_reason: z.string().nullable(),
});

export const catalog = z.object({
  apps: appList.shape.apps,
  phones: z.array(z.string()).describe('Kinds, labels and ids'),
});

export const pause = z.object({ by: z.string(), at: time, reason: z.string().nullable() });

export const fabricStatus = z.object({
  enabled: z.boolean(),
  backend: z.enum(['mock', 'android', 'mixed', 'none']),
  mode: z.enum(['enforce', 'shadow', 'off']),
  paused: z.boolean(),
});

export const pool = fabricStatus.extend({ active_sessions: whole, max_sessions: whole, devices: z.array(device) });

export const authorityRecord = z.object({
  id: whole,
  at: time,
  actor: z.string(),
  action: z.string(),
  target: z.string().nullable(),
  owner: z.string().nullable(),
  detail: details,
});

export const lifecycleEvent = z.object({
  id: z.string(),
  type: z.enum(['PhoneSessionStarted', 'PhoneSessionEnded', 'PhoneRequestOpened', 'PhoneRequestClosed']),
  at: time,
  session_id: z.string(),
  token_id: z.string(),
  owner: z.string(),
  agent: z.string(),
  device_id: z.string(),
  status: z.enum(SESSION_STATUSES),
  end_reason: z.enum(END_REASONS).nullable(),
  request_id: z.string().optional(),
  request_kind: z.enum(REQUEST_KINDS).optional(),
  request_status: z.enum(REQUEST_STATUSES).optional(),
});

const finding = z.object({
  problem: z.string(),
  session_id: z.string().optional(),
  seq: whole.optional(),
  record_id: whole.optional().describe('In the record of authority'),
  at: time.optional().describe('The time that the row claims'),
});

export const verification = z.object({
  ok: z.boolean(),
  sessions: whole,
  rows: whole,
  problems: z.array(z.string()).describe('The first 100'),
  findings: z.array(finding).describe('The same, with where each is'),
  problem_count: whole,
  checked_at: time,
});

export type ErrorBody = z.infer<typeof errorBody>;
export type Principal = z.infer<typeof principal>;
export type Token = z.infer<typeof token>;
export type MintedToken = z.infer<typeof mintedToken>;
export type Session = z.infer<typeof session>;
export type StartedSession = z.infer<typeof startedSession>;
export type StepResult = z.infer<typeof stepResult>;
export type Observation = z.infer<typeof observation>;
export type ActResult = z.infer<typeof actResult>;
export type BatchResult = z.infer<typeof batchResult>;
export type AppList = z.infer<typeof appList>;
export type AuditRow = z.infer<typeof auditRow>;
export type LastScreen = z.infer<typeof lastScreen>;
export type Device = z.infer<typeof device>;
export type FabricStatus = z.infer<typeof fabricStatus>;
export type Pool = z.infer<typeof pool>;
export type AuthorityRecord = z.infer<typeof authorityRecord>;
export type LifecycleEvent = z.infer<typeof lifecycleEvent>;
export type Verification = z.infer<typeof verification>;
export type StepScreen = z.infer<typeof stepScreen>;
export type FlowHints = z.infer<typeof flowHints>;
export type RecordedStep = z.infer<typeof keptStep>;
export type OwnerRequest = z.infer<typeof ownerRequest>;
export type Secret = z.infer<typeof secret>;
export type Catalog = z.infer<typeof catalog>;
export type Pause = z.infer<typeof pause>;
export type Finding = z.infer<typeof finding>;
