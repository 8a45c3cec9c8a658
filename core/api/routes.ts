import * as z from 'zod';
import { actSchema } from '../actions.js';
import * as oauth from './oauth.js';
import * as request from './requests.js';
import * as resource from './resources.js';

export const API_PREFIX = '/api/v1';

export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Under API_PREFIX. Any parameter besides `{id}` is a field of the input. */
  path: string;
  summary: string;
  /**
   * - `agent` needs a JWT and a capability token.
   * - `anyone` needs a JWT, and takes a token if one is sent. A token-bound JWT must send its token.
   * - `owner` needs a principal's own JWT, and refuses a token-bound one.
   * - `admin` needs the own JWT of a principal with platform.admin.
   */
  caller: 'agent' | 'anyone' | 'owner' | 'admin';
  /** Speaks for a person, so it refuses a call that carries a capability token. */
  personal?: true;
  /** `{id}` is a name, taken as written. Otherwise it is a UUID, in either case. */
  named?: true;
  /** The query of a GET, otherwise the JSON body. */
  input: z.ZodType;
  output: z.ZodType;
  status: 200 | 201;
  /** Answers 503 while the fabric is switched off. */
  needsEnabled?: true;
  /** Runs in the session's workflow, where it is checked, metered and audited. */
  step?: true;
  /** Honours an Idempotency-Key header. */
  idempotent?: true;
  /** Stops something. It has its own allowance, and reserved connections when an owner or an admin calls it. */
  brake?: true;
  /** `apk`: the body is a raw APK. `events`: the answer is a stream of server-sent events. */
  stream?: 'apk' | 'events';
}

type Traits = Partial<
  Pick<Route, 'status' | 'named' | 'personal' | 'needsEnabled' | 'step' | 'idempotent' | 'brake' | 'stream'>
>;

const routeFor =
  (caller: Route['caller']) =>
  <Input extends z.ZodType, Output extends z.ZodType, Path extends string>(
    line: `${Route['method']} ${Path}`,
    summary: string,
    input: Input,
    output: Output,
    traits: Traits = {},
  ) => {
    const [method, path] = line.split(' ') as [Route['method'], Path];
    return { method, path, summary, caller, input, output, status: 200 as Route['status'], ...traits };
  };

const agent = routeFor('agent');
const anyone = routeFor('anyone');
const owner = routeFor('owner');
const admin = routeFor('admin');

const { nothing } = request;
const pageOf = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object({ ...shape, next_cursor: z.string().nullable() });
const sessions = pageOf({ sessions: z.array(resource.session) });
const trace = pageOf({ actions: z.array(resource.auditRow) });
const ended = z.object({ sessions_ended: z.number().int() });
const revoked = ended.extend({ tokens_revoked: z.number().int() });

const created = { status: 201 } as const;
const named = { named: true } as const;
const personal = { personal: true } as const;
const secrets = z.object({ secrets: z.array(resource.secret) });
const brake = { brake: true } as const;
const live = { needsEnabled: true } as const;
const step = { ...live, step: true } as const;
const once = { ...step, idempotent: true } as const;

/** Every route of the API. The server, the typed client and OpenAPI are all built from this table. */
// biome-ignore format: one line a route
export const ROUTES = {
  me: anyone('GET /me', 'Who the caller is', nothing, resource.principal.extend({ token: resource.token.optional(), fabric: resource.fabricStatus, pause: resource.pause.optional() })),

  mint: owner('POST /tokens', 'Mint a capability token', request.mint, resource.mintedToken, created),
  attenuate: agent('POST /tokens/attenuate', 'Derive a narrower token', request.attenuate, resource.mintedToken, { ...live, ...created }),
  listTokens: anyone('GET /tokens', 'List tokens, newest first', request.tokenFilter, pageOf({ tokens: z.array(resource.token) })),
  getToken: anyone('GET /tokens/{id}', 'Read a token', nothing, resource.token),
  tokenJwt: anyone('POST /tokens/{id}/jwt', "Issue a token's bound JWT again, under the current secret", nothing, z.object({ jwt: z.string() }), created),
  revoke: anyone('POST /tokens/{id}/revoke', 'Revoke a token and its descendants, and end their sessions', request.stop, revoked, brake),

  start: agent('POST /phone/sessions', 'Lease a phone', request.start, resource.startedSession, { ...once, ...created }),
  act: anyone('POST /phone/sessions/{id}/act', 'Take one action', actSchema, resource.actResult, once),
  batch: anyone('POST /phone/sessions/{id}/batch', 'Take several actions in order', request.batch, resource.batchResult, once),
  cancel: agent('POST /phone/sessions/{id}/cancel', 'Stop what has not yet run of an act or a batch, whose own answer says how far it got', request.cancel, z.object({ cancelled: z.boolean().describe('False if no call under this key is unfinished') })),
  observe: anyone('GET /phone/sessions/{id}/observe', 'Read the screen', request.observe, resource.observation, step),
  apps: agent('GET /phone/sessions/{id}/apps', 'List the apps that the lease may use; metered as one look', nothing, resource.appList, step),
  end: anyone('POST /phone/sessions/{id}/end', 'End a session', request.stop, resource.session, brake),
  mine: agent('GET /phone/sessions/mine', "List the calling agent's sessions", request.sessionFilter, sessions, live),
  listSessions: anyone('GET /phone/sessions', 'List the sessions beneath the caller, newest first', request.sessionFilter, sessions),
  getSession: anyone('GET /phone/sessions/{id}', 'Read a session', nothing, resource.session),
  trace: anyone('GET /phone/sessions/{id}/actions', "Read a session's audit trail, oldest first; the cursor is the last seq read", request.traceFilter, trace),
  lastScreen: owner('GET /phone/sessions/{id}/screen', 'The last screen that the agent saw, for its owner or an admin', nothing, z.object({ screen: resource.lastScreen.nullable() })),
  upload: anyone('POST /phone/uploads', 'Upload an APK, or a split one (.apks, .xapk)', nothing, z.object({ id: z.string(), package: z.string() }), { ...live, ...created, stream: 'apk' }),
  events: owner('GET /phone/events', "Follow the owner's lifecycle events; resumes from Last-Event-ID", nothing, resource.lifecycleEvent, { stream: 'events' }),
  keptDevices: owner('GET /phone/devices', 'List the phones kept for the caller', nothing, z.object({ devices: z.array(resource.device) })),
  catalog: owner('GET /phone/catalog', 'List the apps and phones that the caller can name in a token', nothing, resource.catalog),
  giveUpDevice: owner('POST /phone/devices/{id}/release', 'Give up a persistent phone', request.giveUp, resource.device, named),
  authority: owner('GET /authority', "Read the record of authority, newest first: an admin's all, an owner's own", request.authorityFilter, pageOf({ records: z.array(resource.authorityRecord) })),

  listRequests: owner('GET /phone/requests', 'List what agents have asked of their owners, newest first', request.requestFilter, pageOf({ requests: z.array(resource.ownerRequest) }), personal),
  getRequest: owner('GET /phone/requests/{id}', 'Read a request, with its picture', nothing, resource.ownerRequest, personal),
  approve: owner('POST /phone/requests/{id}/approve', 'Let the held step run once, on that screen; for the owner alone', nothing, resource.ownerRequest, personal),
  answer: owner('POST /phone/requests/{id}/answer', "Answer an agent's question; for the owner alone", request.answer, resource.ownerRequest, personal),
  deny: owner('POST /phone/requests/{id}/deny', 'Refuse a request', request.noteForAgent, resource.ownerRequest, { ...personal, ...brake }),
  takeover: owner('POST /phone/sessions/{id}/takeover', 'Take the phone from its agent; for the owner alone', nothing, resource.session, { ...personal, ...brake }),
  handback: owner('POST /phone/sessions/{id}/handback', 'Hand the phone back to its agent', request.noteForAgent, resource.session, { ...personal, ...step }),
  stepScreen: owner('GET /phone/sessions/{id}/steps/{seq}/screen', "Read a recorded step's screen, or a crash's log", request.stepPath, resource.keptStep, personal),
  putSecret: owner('PUT /secrets/{id}', 'Store a password or a TOTP key under a name; no route returns it', request.putSecret, resource.secret, { ...named, ...personal }),
  listSecrets: owner('GET /secrets', "List the owner's secrets: names and rules only", nothing, secrets, personal),
  removeSecret: owner('DELETE /secrets/{id}', 'Remove a secret', nothing, secrets, { ...named, ...personal }),

  consentRequest: owner('GET /oauth/consent', 'Read which MCP client is asking to connect', oauth.consentQuery, oauth.consentRequest, personal),
  consent: owner('POST /oauth/consent', 'Mint a token for that client', oauth.consent, oauth.consentAnswer, { ...personal, ...created }),

  listPrincipals: admin('GET /admin/principals', 'List principals', request.principalFilter, pageOf({ principals: z.array(resource.principal) })),
  getPrincipal: admin('GET /admin/principals/{id}', 'Read a principal; an unregistered one has no permissions', nothing, resource.principal, named),
  putPrincipal: admin('PUT /admin/principals/{id}', 'Create, clamp or suspend a principal', request.putPrincipal, resource.principal, { ...named, ...brake }),
  issueJwt: admin('POST /admin/principals/{id}/jwt', 'Issue a JWT', request.issueJwt, z.object({ jwt: z.string() }), { ...named, ...created }),
  setWebhook: admin('PUT /admin/principals/{id}/webhook', "Set an owner's webhook; the signing secret is shown only here", request.setWebhook, z.object({ url: z.string(), secret: z.string() }), named),
  removeWebhook: admin('DELETE /admin/principals/{id}/webhook', "Remove an owner's webhook", nothing, resource.principal, named),
  pool: admin('GET /admin/phone/pool', 'Read the pool', nothing, resource.pool),
  adminSessions: admin('GET /admin/phone/sessions', 'List every session, newest first', request.sessionFilter, sessions.extend(resource.fabricStatus.shape)),
  adminTrace: admin('GET /admin/phone/sessions/{id}/actions', "Read any session's audit trail", request.traceFilter, trace),
  kill: admin('POST /admin/phone/sessions/{id}/kill', 'Kill a session', request.kill, revoked, brake),
  halt: admin('POST /admin/phone/global-halt', 'Kill every session', request.halt, ended.extend({ paused: z.boolean() }), brake),
  resume: admin('POST /admin/phone/resume', 'Accept starts again', nothing, z.object({ paused: z.boolean() })),
  enrol: admin('POST /admin/phone/devices', 'Enrol an Android phone', request.enrol, resource.device, created),
  unenrol: admin('DELETE /admin/phone/devices/{id}', 'Unenrol a phone without wiping it', nothing, resource.device, named),
  reclean: admin('POST /admin/phone/devices/{id}/reclean', 'Clean a quarantined or free phone again', nothing, resource.device, named),
  verifyAudit: admin('GET /admin/audit/verify', 'Verify the audit trail and the record of authority', nothing, resource.verification),
} satisfies Record<string, Route>;

export type RouteName = keyof typeof ROUTES;
export type InputOf<Name extends RouteName> = z.output<(typeof ROUTES)[Name]['input']>;
export type OutputOf<Name extends RouteName> = z.output<(typeof ROUTES)[Name]['output']>;

/** One call to a route, whatever carries it. */
export interface Call {
  route: RouteName;
  id?: string;
  input?: unknown;
  jwt?: string;
  token?: string;
  idempotencyKey?: string;
  /** The body of an upload. */
  apk?: AsyncIterable<Uint8Array>;
  /** Aborted when the caller no longer waits for the answer. */
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  body: unknown;
}

/** Carries a call to the API: over HTTP, or inside the API's own process. Errors are replies too. */
export type Transport = (call: Call) => Promise<Reply>;
