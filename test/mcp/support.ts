import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { onTestFinished } from 'vitest';
import { CLI_PATH } from '../support/cli.js';

export interface Credentials {
  jwt: string;
  token: string;
}

export const headersOf = ({ jwt, token }: Credentials) => ({
  Authorization: `Bearer ${jwt}`,
  'X-Capability-Token': token,
});

export const overHttp = (url: string, credentials: Credentials, query = '') =>
  new StreamableHTTPClientTransport(new URL(`${url}/mcp${query}`), {
    requestInit: { headers: headersOf(credentials) },
  });

export const overStdio = (url: string, { jwt, token }: Credentials, ...args: string[]) =>
  new StdioClientTransport({
    command: process.execPath,
    args: [CLI_PATH, 'mcp', ...args],
    env: { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: jwt, PHONE_FABRIC_TOKEN: token },
  });

/** The official client, for the length of one test. */
export async function connected(transport: StdioClientTransport | StreamableHTTPClientTransport) {
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(transport);
  onTestFinished(() => client.close());
  async function call(name: string, args: object = {}) {
    const { content, isError }: any = await client.callTool({ name, arguments: { ...args } });
    const text: string = content.map((part: any) => part.text ?? '').join('\n');
    return { content, text, error: isError ? JSON.parse(content[0].text) : undefined };
  }
  return { client, call, act: (action: object) => call('phone_act', action) };
}
