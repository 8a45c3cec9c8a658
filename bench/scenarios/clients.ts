import assert from 'node:assert/strict';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { type ActResult, PhoneFabric } from '../../client/index.js';
import { Teardown } from '../../core/teardown.js';
import { type Lane, latencies } from '../measure.js';
import { atMost } from '../report.js';
import { assertCount, COUNTER_APP, type Counter, TAP, TAP_AND_LOOK } from '../rig/counter.js';
import { headersOf, pathOf } from '../rig/http.js';
import { CLI } from '../rig/program.js';
import type { Scenario } from './scenario.js';

async function fetchAct(url: string, { id, holder }: Counter, action: object): Promise<ActResult> {
  const request = { method: 'POST', headers: headersOf(holder), body: JSON.stringify(action) };
  const response = await fetch(url + pathOf('act', id), request);
  assert.equal(response.status, 200);
  return (await response.json()) as ActResult;
}

async function mcpLane(transport: Transport, teardown: Teardown): Promise<Lane> {
  const client = new Client({ name: 'bench', version: '1' });
  teardown.add(() => client.close());
  await client.connect(transport);
  let taps = 0;
  async function act(action: Record<string, unknown>) {
    const { content } = await client.callTool({ name: 'phone_act', arguments: action });
    assertCount((content as { text: string }[]).at(-1)?.text, taps);
  }
  await act({ type: 'launch', package: COUNTER_APP });
  return {
    call() {
      taps++;
      return act(TAP);
    },
  };
}

// An MCP action returns the next screen, so its like is a tap and a look.
const COMPARISONS = [
  ['typed client', 'node:http', 'fetch'],
  ['MCP over HTTP', 'node:http with a look', 'fetch with a look'],
  ['MCP over stdio', 'node:http with a look', 'fetch with a look'],
] as const;

export const clients: Scenario = {
  title: 'the same tap through the typed client and through MCP',
  async run(lab, report, sizes) {
    const fabric = await lab.fabric();
    const { url } = fabric.http;
    const { jwt, token } = await fabric.grant();
    const overHttp = new StreamableHTTPClientTransport(new URL('/mcp', url), {
      requestInit: { headers: headersOf({ jwt, token }) },
    });
    const overStdio = new StdioClientTransport({
      command: process.execPath,
      args: [CLI, 'mcp'],
      env: { PHONE_FABRIC_URL: url, PHONE_FABRIC_JWT: jwt, PHONE_FABRIC_TOKEN: token },
    });
    // A session each, so that all have histories of the same length.
    const onNewSession = async (prepare: (counter: Counter) => Lane['call']) => ({
      call: prepare(await fabric.open()),
    });
    const teardown = new Teardown();
    try {
      const lanes = {
        'node:http': await fabric.open(),
        fetch: await onNewSession((it) => async () => it.tapped(await fetchAct(url, it, TAP))),
        'typed client': await onNewSession((it) => {
          const client = new PhoneFabric({ url, jwt: it.holder.jwt, token: it.holder.token });
          return async () => it.tapped(await client.act(it.id, TAP));
        }),
        'node:http with a look': await onNewSession((it) => () => it.tapAndLook()),
        'fetch with a look': await onNewSession(
          (it) => async () => it.tappedAndLooked(await fetchAct(url, it, TAP_AND_LOOK)),
        ),
        'MCP over HTTP': await mcpLane(overHttp, teardown),
        'MCP over stdio': await mcpLane(overStdio, teardown),
      };
      const ms = await latencies(lanes, sizes.medianRounds, sizes);
      for (const [name, samples] of Object.entries(ms)) report.latency(name, samples);
      for (const [client, ...plain] of COMPARISONS) {
        for (const name of plain) report.ratio(`${client}, over ${name}`, ms[client], ms[name], atMost(1.2));
      }
    } finally {
      await teardown.run();
    }
  },
};
