import { agentJwtIssuer } from '../../client/agent-jwt.js';
import type { MintedToken, Permission, PhoneFabric } from '../../client/index.js';
import { type AgentCredentials, httpMcpConfig, stdioMcpConfig } from '../../client/mcp-config.js';
import { FabricError, messageOf } from '../../core/errors.js';
import { packagePath } from '../../store/package-path.js';
import { connect, locate } from './connect.js';
import { type OutputOptions, print, printLines, remark } from './output.js';
import { fields } from './table.js';
import { tokenFields } from './tokens.js';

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

function printSetUp(credentials: AgentCredentials, { mcpConfig }: GrantOptions): void {
  // Absolute paths, because desktop programs start their servers without the user's PATH or folder.
  const stdio = stdioMcpConfig(credentials, [process.execPath, packagePath('dist/cli/main.js')]);
  const exported = ([name, value]: [string, string]) => `export ${name}='${value.replaceAll("'", "'\\''")}'`;
  print({ json: mcpConfig !== undefined }, mcpConfig === 'http' ? httpMcpConfig(credentials) : stdio, () =>
    Object.entries(stdio.mcpServers.phone.env).map(exported),
  );
}

function advise(error: unknown): never {
  if (error instanceof FabricError) throw error;
  throw new Error(`${messageOf(error)} If you have the agent's JWT, give it as --agent-jwt.`);
}

/** A token whose secret will never be shown should not stay live. */
async function takeBack(fabric: PhoneFabric, token: MintedToken, error: unknown): Promise<never> {
  await fabric.revoke(token.id).catch(() => {});
  throw error;
}

async function grant(options: GrantOptions, create: (fabric: PhoneFabric) => Promise<MintedToken>): Promise<void> {
  const fabric = await connect();
  const wantsSetUp = options.mcpConfig !== undefined || options.env;
  if (options.agentJwt && !wantsSetUp) throw new Error('--agent-jwt goes with --mcp-config or --env.');
  const issueJwt =
    wantsSetUp && !options.agentJwt ? await agentJwtIssuer(fabric, options.subject).catch(advise) : undefined;
  const token = await create(fabric);
  if (options.secretOnly) return printLines([token.token]);
  const jwt = issueJwt
    ? await issueJwt(token).catch((error) => takeBack(fabric, token, error))
    : options.agentJwt?.trim();
  if (!jwt)
    return print(options, token, () => [
      ...fields({ ...tokenFields(token), token: token.token }),
      '',
      "The token is shown only this once. It works with its subject's JWT.",
    ]);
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
