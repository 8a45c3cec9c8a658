import * as current from '@modelcontextprotocol/client';
import { StdioClientTransport as CurrentStdioTransport } from '@modelcontextprotocol/client/stdio';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { onTestFinished } from 'vitest';
import { CLI_PATH } from '../support/cli.js';

/** Both official clients: the first SDK's speaks the revisions up to 2025-11-25, and the second's is pinned to 2026-07-28. */

export interface Credentials {
  jwt: string;
  token: string;
}

export const headersOf = ({ jwt, token }: Credentials) => ({
  Authorization: `Bearer ${jwt}`,
  'X-Capability-Token': token,
});

export const overHttp = (url: string, credentials: Credentials, query = '', fetch?: typeof globalThis.fetch) =>
  new StreamableHTTPClientTransport(new URL(`${url}/mcp${query}`), {
    requestInit: { headers: headersOf(credentials) },
    fetch,
  });

export const overCurrentHttp = (url: string, credentials: Credentials, query = '', fetch?: typeof globalThis.fetch) =>
  new current.StreamableHTTPClientTransport(new URL(`${url}/mcp${query}`), {
    requestInit: { headers: headersOf(credentials) },
    fetch,
  });

const command = (url: string, { jwt, token }: Credentials, args: string[]) => ({
  command: process.execPath,
  args: [CLI_PATH, 'mcp', ...args],
  env: { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: jwt, PHONE_FABRIC_TOKEN: token },
});

export const overStdio = (url: string, credentials: Credentials, ...args: string[]) =>
  new StdioClientTransport(command(url, credentials, args));

export const overCurrentStdio = (url: string, credentials: Credentials) =>
  new CurrentStdioTransport(command(url, credentials, []));

/** The official client that goes with this transport, for the length of one test. */
export async function connected(transport: any) {
  const info = { name: 'test', version: '1' };
  const isCurrent =
    transport instanceof current.StreamableHTTPClientTransport || transport instanceof CurrentStdioTransport;
  const client: any = isCurrent
    ? new current.Client(info, { versionNegotiation: { mode: { pin: '2026-07-28' } } })
    : new Client(info);
  await client.connect(transport);
  onTestFinished(() => client.close());
  async function call(name: string, args: object = {}, options?: object) {
    const request = { name, arguments: { ...args } };
    const { content, isError } = await (isCurrent
      ? client.callTool(request, options)
      : client.callTool(request, undefined, options));
    const text: string = content.map((part: any) => part.text ?? '').join('\n');
    return { content, text, error: isError ? JSON.parse(content[0].text) : undefined };
  }
  return { client, call, act: (action: object) => call('phone_act', action) };
}
