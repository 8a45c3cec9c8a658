const MCP_SERVER_NAME = 'phone';

export interface AgentCredentials {
  url: string;
  jwt: string;
  token: string;
}

/** For an MCP client that speaks Streamable HTTP, such as Claude Code or Cursor. */
export function httpMcpConfig({ url, jwt, token }: AgentCredentials) {
  const headers = { Authorization: `Bearer ${jwt}`, 'X-Capability-Token': token };
  return { mcpServers: { [MCP_SERVER_NAME]: { type: 'http', url: `${url}/mcp`, headers } } };
}

/** For an MCP client that spawns its servers. `program` is the command line that runs `phone-fabric`. */
export function stdioMcpConfig({ url, jwt, token }: AgentCredentials, program: [string, ...string[]]) {
  const [command, ...args] = program;
  const env = { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: jwt, PHONE_FABRIC_TOKEN: token };
  return { mcpServers: { [MCP_SERVER_NAME]: { command, args: [...args, 'mcp'], env } } };
}
