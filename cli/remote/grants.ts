import type { MintedToken, Permission, PhoneFabric } from '../../client/index.js';
import { type AgentCredentials, httpMcpConfig, stdioMcpConfig } from '../../client/mcp-config.js';
import { issueJwt } from '../../core/api/requests.js';
import { packagePath } from '../../store/package-path.js';
import { connect, isAdmin, locate } from './connect.js';
import { type OutputOptions, print, printLines, remark } from './output.js';
import { fields } from './table.js';
import { tokenFields } from './tokens.js';

/** An agent whose JWT outlasts its token is told that the token expired, and can still end its session. */
const JWT_GRACE_SECONDS = 60;
const MAX_JWT_SECONDS = issueJwt.shape.ttl_seconds.unwrap().maxValue ?? Number.POSITIVE_INFINITY;
const LETS_OFF_THE_LEASH: Permission[] = ['authz.delegate', 'platform.admin'];

interface GrantOptions extends OutputOptions {
  subject: string;
  apps?: string[];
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

const grantOf = <Options extends GrantOptions>(options: Options) => ({
  subject: options.subject,
  permissions: options.permissions,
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
  },
});

async function checkJwtCanBeIssued(fabric: PhoneFabric, subject: string): Promise<void> {
  if (!(await isAdmin(fabric)))
    throw new Error(`Only an admin can issue the JWT of ${subject}. Ask for one, and give it as --agent-jwt.`);
  const held = (await fabric.getPrincipal(subject)).permissions.find((it) => LETS_OFF_THE_LEASH.includes(it));
  if (held) throw new Error(`${subject} holds ${held}, so its JWT could mint any token. Choose another --subject.`);
}

async function jwtLastingAs(fabric: PhoneFabric, token: MintedToken): Promise<string> {
  const seconds = Math.ceil((Date.parse(token.expires_at) - Date.parse(token.created_at)) / 1000);
  const ttl_seconds = Math.min(seconds + JWT_GRACE_SECONDS, MAX_JWT_SECONDS);
  return (await fabric.issueJwt(token.subject, { ttl_seconds })).jwt;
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
  if (options.agentJwt && !wantsSetUp) throw new Error('--agent-jwt goes with --mcp-config or --env.');
  if (wantsSetUp && !options.agentJwt) await checkJwtCanBeIssued(fabric, options.subject);
  const token = await create(fabric);
  if (options.secretOnly) return printLines([token.token]);
  if (!wantsSetUp)
    return print(options, token, () => [
      ...fields({ ...tokenFields(token), token: token.token }),
      '',
      "The token is shown only this once. It works with its subject's JWT.",
    ]);
  const jwt = options.agentJwt?.trim() ?? (await jwtLastingAs(fabric, token));
  printSetUp({ url: (await locate()).url, jwt, token: token.token }, options);
  remark(`To take it back: phone-fabric tokens revoke ${token.id}`);
}

export function mint(options: GrantOptions & { apps: string[]; budget: number }) {
  const permissions = options.permissions ?? ['phone.use'];
  return grant(options, (fabric) => fabric.mint({ ...grantOf(options), permissions }));
}

export function attenuate(options: GrantOptions) {
  return grant(options, (fabric) => fabric.attenuate(grantOf(options)));
}
