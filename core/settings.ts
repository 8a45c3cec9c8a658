import { closest } from 'fastest-levenshtein';
import * as z from 'zod';
import { MAX_TTL_SECONDS } from './caveats.js';
import { invalidRequest } from './errors.js';
import { shortName } from './fields.js';
import { validate } from './validate.js';

export type Environment = Record<string, string | undefined>;

const whole = (min: number, max: number) =>
  z
    .string()
    .regex(/^\d+$/, `must be a whole number from ${min} to ${max}`)
    .transform(Number)
    .pipe(z.number().min(min).max(max));
const choice = <const Options extends readonly [string, ...string[]]>(options: Options) =>
  z.string().toLowerCase().pipe(z.enum(options));
const secret = z
  .string({ error: 'is required: 32 or more random characters, such as from `openssl rand -hex 32`' })
  .min(32, 'must have 32 or more characters')
  .regex(/^[^,\s]*$/, 'must have no commas or spaces');
const secrets = z
  .string()
  .transform((list) => list.split(/[\s,]+/).filter(Boolean))
  .pipe(z.array(secret))
  .default([]);
const httpUrl = z.url({ protocol: /^https?$/, error: 'must be an http or https URL' });
const cost = whole(0, 1_000_000).default(1);

const schema = z
  .object({
    DATABASE_URL: z
      .string({ error: 'is required, such as postgres://user:password@host/database' })
      .regex(/^postgres(ql)?:\/\//, 'must start with postgres://'),
    PHONE_FABRIC_SECRET: secret,
    PHONE_FABRIC_PREVIOUS_SECRETS: secrets,
    PHONE_FABRIC_RETIRED_SECRETS: secrets,
    PHONE_FABRIC_ENABLED: z.stringbool({ error: 'must be true or false' }).default(false),
    PHONE_USE_MODE: choice(['enforce', 'shadow', 'off']).default('enforce'),
    PHONE_MAX_SESSIONS: whole(0, 10_000_000).optional(),
    PHONE_MAX_KEPT_PER_OWNER: whole(0, 1_000_000).default(2),
    PHONE_DEFAULT_TTL_SECONDS: whole(1, MAX_TTL_SECONDS).default(600),
    PHONE_START_COST: cost,
    PHONE_ACTION_COST: cost,
    PHONE_OBSERVE_COST: cost,
    PHONE_JWKS_URL: httpUrl.optional(),
    PHONE_JWT_ISSUER: z.string().optional(),
    PHONE_JWT_AUDIENCE: z.string().optional(),
    PORT: whole(0, 65_535).default(8080),
    PHONE_LISTEN_ADDRESS: z.string().default('127.0.0.1'),
    PHONE_PUBLIC_URL: httpUrl
      .regex(
        /^(https:\/\/[^/?#@]+|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)\/?$/i,
        'must be an https address with no path, such as https://phones.example.com',
      )
      .optional(),
    PHONE_OAUTH_CLIENT_METADATA: z.stringbool({ error: 'must be true or false' }).default(true),
    PHONE_RATE_LIMIT_PER_SECOND: whole(1, 1_000_000).default(2000),
    PHONE_MAX_CALLS_IN_FLIGHT: whole(1, 100_000).default(64),
    PHONE_MAX_UPLOAD_MB: whole(1, 2000).default(200),
    PHONE_UPLOAD_QUOTA_MB_PER_OWNER: whole(1, 10_000_000).optional(),
    PHONE_UPLOAD_QUOTA_MB: whole(1, 10_000_000).optional(),
    PHONE_WORKFLOW_TASK_TIMEOUT_SECONDS: whole(1, 120).default(2),
    PHONE_RECORD_DAYS: whole(1, 3650).default(30),
    PHONE_TEMPORAL_UI_URL: httpUrl.optional(),
    PHONE_HOST: shortName.max(100).default('default'),
    PHONE_HOST_LOST_SECONDS: whole(1, 86_400).default(60),
    PHONE_MOCK_DEVICES: whole(0, 100_000).default(0),
    PHONE_MOCK_LATENCY_MS: whole(0, 60_000).default(0),
    PHONE_MOCK_SCREENS: z.string().optional(),
    PHONE_MOCK_JOURNAL: z.stringbool({ error: 'must be true or false' }).default(false),
    ANDROID_ADB_SERVER_PORT: whole(1, 65_535).default(5037),
    PHONE_LOG_LEVEL: choice(['trace', 'debug', 'info', 'warn', 'error', 'silent']).default('info'),
  })
  .refine((it) => new Set([it.PHONE_JWKS_URL, it.PHONE_JWT_ISSUER, it.PHONE_JWT_AUDIENCE].map(Boolean)).size === 1, {
    path: ['PHONE_JWKS_URL'],
    message: 'set it together with PHONE_JWT_ISSUER and PHONE_JWT_AUDIENCE, or set none of them',
  });

const KNOWN_NAMES = [
  ...Object.keys(schema.shape),
  // The command line, the local stack and compose.yaml read these.
  'PHONE_FABRIC_URL',
  'PHONE_FABRIC_JWT',
  'PHONE_FABRIC_TOKEN',
  'PHONE_FABRIC_APK_DIR',
  'PHONE_FABRIC_CACHE_DIR',
  'PHONE_FABRIC_DATA_DIR',
  'PHONE_POSTGRES_BIN_DIR',
  'PHONE_TEMPORAL_BIN',
  'PHONE_PUBLISH',
];
const TEST_VARIABLE = /^PHONE_(TEST_|RECORD_HISTORIES$)/;

/** Kubernetes gives each pod NAME_SERVICE_HOST, NAME_PORT and more for every service, such as one named phone-fabric. */
function describesService(name: string, names: string[]): boolean {
  const service = /^(.+?)_(SERVICE_HOST$|SERVICE_PORT|PORT($|_\d))/.exec(name)?.[1];
  return service !== undefined && names.includes(`${service}_SERVICE_HOST`);
}

/** A misspelt limit would otherwise silently not apply. */
function refuseUnknownNames(names: string[]): void {
  for (const name of names.filter((it) => /^PHONE_/i.test(it))) {
    if (KNOWN_NAMES.includes(name) || TEST_VARIABLE.test(name) || describesService(name, names)) continue;
    const nearest = closest(name.toUpperCase(), KNOWN_NAMES);
    throw invalidRequest(name, `there is no such setting. The nearest is ${nearest}. Correct it, or unset it.`);
  }
}

/** `temporalEnv` holds Temporal's standard variables, for its own configuration loader. */
export type Settings = z.output<typeof schema> & { temporalEnv: Record<string, string> };

/** Reads the settings of `api` and `worker`. A blank variable counts as unset. */
export function readSettings(env: Environment): Settings {
  const given = Object.entries(env).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()] as const] : []));
  refuseUnknownNames(given.map(([name]) => name));
  return {
    ...validate(schema, Object.fromEntries(given)),
    temporalEnv: Object.fromEntries(given.filter(([name]) => name.startsWith('TEMPORAL_'))),
  };
}

export function readDatabaseUrl(env: Environment): string {
  return validate(z.object({ DATABASE_URL: schema.shape.DATABASE_URL }), {
    DATABASE_URL: env.DATABASE_URL?.trim() || undefined,
  }).DATABASE_URL;
}

/** Options for Temporal's loader. It reads a configuration file only when TEMPORAL_CONFIG_FILE names one. */
export function temporalConfigSource({ temporalEnv }: Pick<Settings, 'temporalEnv'>) {
  return { overrideEnvVars: temporalEnv, disableFile: !temporalEnv.TEMPORAL_CONFIG_FILE };
}
