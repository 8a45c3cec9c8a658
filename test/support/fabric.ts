import { randomBytes } from 'node:crypto';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { pino } from 'pino';
import { ensureAdmin } from '../../api/admin-jwt.js';
import { startApi } from '../../api/server.js';
import { PERMISSIONS } from '../../core/caveats.js';
import { readSettings } from '../../core/settings.js';
import { Teardown } from '../../core/teardown.js';
import { Database } from '../../store/database.js';
import { startWorker } from '../../workers/worker.js';
import { freshDatabase, freshNamespace, temporalAddress, uniqueName } from './servers.js';

type Env = Record<string, string>;

export interface FabricOptions {
  /** Mock phones, `mock-1` and on. Default: 4. A worker registers them. */
  devices?: number;
  env?: Env;
  /** False starts the API alone. */
  worker?: boolean;
}

export interface HttpOptions {
  jwt?: string;
  token?: string;
  /** A string or bytes go as they are; anything else as JSON. */
  body?: unknown;
  headers?: Env;
}

const CALL_GRACE_MS = 1000;
const OWNER_PERMISSIONS = PERMISSIONS.filter((it) => it !== 'platform.admin');
const OUTSIDE_API_V1 = /^\/(api\/|healthz|readyz|metrics|openapi\.json|mcp|console)/;

/** Calls the API at `url`. `/api/v1` may be left off the path. A JSON answer is parsed; any other is text. */
export function httpAt(url: string) {
  return async (method: string, path: string, { jwt, token, body, headers }: HttpOptions = {}) => {
    const raw = typeof body === 'string' || body instanceof Uint8Array;
    const sent = new Headers();
    if (jwt) sent.set('authorization', `Bearer ${jwt}`);
    if (token) sent.set('x-capability-token', token);
    if (body !== undefined) {
      sent.set('content-type', body instanceof Uint8Array ? 'application/octet-stream' : 'application/json');
    }
    for (const [name, value] of Object.entries(headers ?? {})) sent.set(name, value);
    const response = await fetch(url + (OUTSIDE_API_V1.test(path) ? path : `/api/v1${path}`), {
      method,
      headers: sent,
      body: raw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const answer: any = text && response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text;
    return { status: response.status, body: answer, headers: response.headers };
  };
}

/** Makes principals and tokens through the API at `url`. */
export function principalsAt(url: string, adminJwt: string) {
  const http = httpAt(url);

  async function must(method: string, path: string, jwt: string, body: unknown) {
    const answer = await http(method, path, { jwt, body });
    if (answer.status >= 300) throw new Error(`${method} ${path}: ${answer.status} ${JSON.stringify(answer.body)}`);
    return answer.body;
  }

  const principalPath = (id: string) => `/admin/principals/${encodeURIComponent(id)}`;
  const jwtFor = async (sub: string): Promise<string> =>
    (await must('POST', `${principalPath(sub)}/jwt`, adminJwt, {})).jwt;

  async function owner(id = uniqueName('owner'), permissions: readonly string[] = OWNER_PERMISSIONS) {
    await must('PUT', principalPath(id), adminJwt, { permissions });
    return { id, jwt: await jwtFor(id) };
  }

  /** Mints a token. The overrides go into the request, `caveats` field by field; `owner` names the minter. */
  async function grant({ owner: given, caveats, ...overrides }: Record<string, any> = {}) {
    const minter: { id: string; jwt: string } = given ?? (await owner());
    const request = {
      subject: uniqueName('agent'),
      permissions: ['phone.use'],
      caveats: { phone_allowed_apps: ['*'], ...caveats },
      budget: 1000,
      ...overrides,
    };
    const { id, token, jwt } = await must('POST', '/tokens', minter.jwt, request);
    const { subject } = request;
    return { owner: minter, subject, jwt: jwt as string, token: token as string, tokenId: id as string };
  }

  return { jwtFor, owner, grant };
}

/** An in-process API and worker on a fresh database and namespace. */
export async function startFabric({ devices = 4, env: overrides, worker: withWorker = true }: FabricOptions = {}) {
  const [databaseUrl, namespace] = await Promise.all([freshDatabase(), freshNamespace()]);
  const env: Env = {
    DATABASE_URL: databaseUrl,
    TEMPORAL_ADDRESS: temporalAddress(),
    TEMPORAL_NAMESPACE: namespace,
    PHONE_FABRIC_SECRET: randomBytes(32).toString('hex'),
    PHONE_FABRIC_ENABLED: 'true',
    PHONE_MOCK_DEVICES: String(devices),
    PHONE_LOG_LEVEL: process.env.PHONE_LOG_LEVEL || 'silent',
    ...overrides,
  };

  function configure(extra: Env = {}) {
    const settings = readSettings({ PORT: '0', ...env, ...extra });
    return [settings, pino({ level: settings.PHONE_LOG_LEVEL }, process.stderr)] as const;
  }

  return Teardown.unlessStarted(async (teardown) => {
    async function addApi(extra?: Env) {
      const api = await startApi(...configure(extra));
      teardown.add(() => api.close(CALL_GRACE_MS));
      return { ...api, http: httpAt(api.url) };
    }

    async function addWorker(extra?: Env) {
      const worker = await startWorker(...configure(extra));
      teardown.add(() => worker.close());
      return worker;
    }

    const db = new Database(env.DATABASE_URL, { queryTimeoutMs: 60_000 });
    teardown.add(() => db.close());
    const adminJwt = await ensureAdmin(configure()[0], { ttlSeconds: 86_400 });
    const worker = withWorker ? await addWorker() : undefined;
    const api = await addApi();
    const testEnv = await TestWorkflowEnvironment.createFromExistingServer({ address: temporalAddress(), namespace });
    teardown.add(() => testEnv.teardown());
    Object.assign(env, { PHONE_FABRIC_URL: api.url, PHONE_FABRIC_JWT: adminJwt });
    return {
      url: api.url,
      env,
      adminJwt,
      db,
      /** A Temporal client on the fabric's namespace. */
      temporal: testEnv.client,
      http: api.http,
      ...principalsAt(api.url, adminJwt),
      api,
      worker,
      startApi: addApi,
      startWorker: addWorker,
      close: () => teardown.run(),
    };
  });
}

export type Fabric = Awaited<ReturnType<typeof startFabric>>;
