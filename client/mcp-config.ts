const MCP_SERVER_NAME = 'phone';

export interface AgentCredentials {
  url: string;
  jwt: string;
  token: string;
  /** The token's permissions. With phone.persist, the config asks for the kept phone. */
  permissions?: readonly string[];
}

const wantsKeptPhone = ({ permissions = [] }: AgentCredentials) => permissions.includes('phone.persist');

/** For an MCP client that speaks Streamable HTTP, such as Claude Code or Cursor. */
export function httpMcpConfig(agent: AgentCredentials) {
  const { url, jwt, token } = agent;
  const query = wantsKeptPhone(agent) ? '?state=persistent' : '';
  const headers = { Authorization: `Bearer ${jwt}`, 'X-Capability-Token': token };
  return { mcpServers: { [MCP_SERVER_NAME]: { type: 'http', url: `${url}/mcp${query}`, headers } } };
}

/** For an MCP client that spawns its servers. `program` is the command line that runs `phone-fabric`. */
export function stdioMcpConfig(agent: AgentCredentials, program: [string, ...string[]]) {
  const { url, jwt, token } = agent;
  const options = wantsKeptPhone(agent) ? ['--state', 'persistent'] : [];
  const [command, ...args] = program;
  const env = { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: jwt, PHONE_FABRIC_TOKEN: token };
  return { mcpServers: { [MCP_SERVER_NAME]: { command, args: [...args, 'mcp', ...options], env } } };
}
