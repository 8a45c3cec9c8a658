import { decodeJwt } from 'jose';
import { ApiError, type Caveats, type MintedToken, type Permission, type PhoneFabric } from '../../client/index.js';
import { type AgentCredentials, httpMcpConfig, stdioMcpConfig } from '../../client/mcp-config.js';
import { OUTSIDE_PREFIX } from '../../core/fields.js';
import { packagePath } from '../../store/package-path.js';
import { connect, heldToken, locate } from './connect.js';
import { type OutputOptions, print, printLines, remark } from './output.js';
import { type OwnerOptions, ownerCaveats, rulesOf } from './owner-caveats.js';
import { fields } from './table.js';
import { tokenFields } from './tokens.js';

interface GrantOptions extends OutputOptions, OwnerOptions {
  subject: string;
  budget?: number;
  ttl?: number;
  expires?: number;
  maxActions?: number;
  maxUses?: number;
  maxSessions?: number;
  devices?: string[];
  screenshot: boolean;
  permissions?: Permission[];
  mcpConfig?: 'stdio' | 'http';
  env?: boolean;
  secretOnly?: boolean;
  agentJwt?: string;
}

const grantOf = <Options extends GrantOptions>(options: Options, parent?: Caveats) => ({
  subject: options.subject,
  // The other permissions are of no use without this one.
  permissions: options.permissions && [...new Set(['phone.use' as const, ...options.permissions])],
  budget: options.budget as Options['budget'],
  max_uses: options.maxUses,
  expires_in_seconds: options.expires,
  caveats: {
    phone_allowed_apps: options.apps as Options['apps'],
    phone_ttl_seconds: options.ttl,
    phone_max_actions: options.maxActions,
    phone_max_sessions: options.maxSessions,
    phone_devices: options.devices,
    phone_no_screenshot: options.screenshot ? undefined : true,
    ...ownerCaveats(options, parent),
  },
});

const OPTION_OF_FIELD: Record<string, string> = {
  subject: '--subject',
  permissions: '--permissions',
  budget: '--budget',
  max_uses: '--max-uses',
  expires_in_seconds: '--expires, in seconds',
  'caveats.phone_allowed_apps': '--apps',
  'caveats.phone_ttl_seconds': '--ttl, in seconds',
  'caveats.phone_max_actions': '--max-actions',
  'caveats.phone_max_sessions': '--max-sessions',
  'caveats.phone_devices': '--devices',
  'caveats.phone_confirm': '--confirm',
  'caveats.phone_secrets': '--secrets',
  'caveats.phone_wait_seconds': '--wait, in seconds',
};

function inOptionTerms(error: unknown): never {
  if (!(error instanceof ApiError && error.code === 'invalid_request')) throw error;
  const message = error.message.replace(
    /(?<=^|; )([a-z_.]+)(?:\.\d[\w.]*)?(?=:)/g,
    (path, field) => OPTION_OF_FIELD[field] ?? path,
  );
  throw new ApiError({ ...error.body, message });
}

function subjectOf(jwt: string): string | undefined {
  try {
    return decodeJwt(jwt).sub;
  } catch {
    return undefined;
  }
}

/** Anyone else's JWT would not work with the token, and the owner's own would hand the agent the owner's powers. */
function givenJwt({ agentJwt, subject }: GrantOptions): string | undefined {
  const jwt = agentJwt?.trim().replace(/^Bearer\s+/i, '');
  if (jwt === undefined) return undefined;
  const holder = subjectOf(jwt);
  if (holder === undefined || ![holder, OUTSIDE_PREFIX + holder].includes(subject))
    throw new Error(`--agent-jwt must be the JWT of ${subject}, but it is ${holder ? `${holder}'s` : 'not a JWT'}.`);
  return jwt;
}

function printSetUp(credentials: AgentCredentials, { mcpConfig }: GrantOptions): void {
  // Absolute paths, because desktop programs start their servers without the user's PATH or folder.
  const stdio = stdioMcpConfig(credentials, [process.execPath, packagePath('dist/cli/main.js')]);
  const exported = ([name, value]: [string, string]) => `export ${name}='${value.replaceAll("'", "'\\''")}'`;
  print({ json: mcpConfig !== undefined }, mcpConfig === 'http' ? httpMcpConfig(credentials) : stdio, () =>
    Object.entries(stdio.mcpServers.phone.env).map(exported),
  );
}

async function grant(options: GrantOptions, create: (fabric: PhoneFabric) => Promise<MintedToken>): Promise<void> {
  const fabric = await connect();
  const wantsSetUp = options.mcpConfig !== undefined || options.env;
  const agentJwt = givenJwt(options);
  if (agentJwt && !wantsSetUp) throw new Error('--agent-jwt goes with --mcp-config or --env.');
  if (wantsSetUp && !agentJwt && options.subject.startsWith(OUTSIDE_PREFIX))
    throw new Error(`${options.subject} gets its JWT from the outside provider. Give that as --agent-jwt.`);
  const token = await create(fabric).catch(inOptionTerms);
  if (options.secretOnly) return printLines([token.token]);
  const jwt = agentJwt ?? token.jwt;
  if (!wantsSetUp || !jwt)
    return print(options, token, () => [
      ...fields({ ...tokenFields(token), token: token.token, jwt }),
      '',
      `The token is shown only this once. The agent sends it with ${jwt ? 'this JWT' : "its provider's JWT"}.`,
    ]);
  printSetUp({ url: (await locate()).url, jwt, token: token.token, permissions: token.permissions }, options);
  remark(`To take it back: phone-fabric tokens revoke ${token.id}`);
}

export function mint(options: GrantOptions & { apps: string[]; budget: number }) {
  const { permissions = ['phone.use' as const], ...request } = grantOf(options);
  return grant(options, async (fabric) => {
    const stored = options.secrets?.length ? (await fabric.listSecrets()).secrets.map(({ name }) => name) : [];
    const token = await fabric.mint({ ...request, permissions });
    for (const name of options.secrets?.filter((it) => !stored.includes(it)) ?? [])
      remark(`You have no secret called ${name} yet. \`phone-fabric secrets set ${name}\` stores it.`);
    return token;
  });
}

export function attenuate(options: GrantOptions) {
  return grant(options, async (fabric) => {
    const parent = rulesOf(options).length > 0 ? await heldToken() : undefined;
    return fabric.attenuate(grantOf(options, parent?.caveats));
  });
}
