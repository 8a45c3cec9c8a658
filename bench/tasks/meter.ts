import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport, type StdioServerParameters } from '@modelcontextprotocol/sdk/client/stdio.js';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import type { SimulatedPhone } from '../../test/android/simulator/index.js';

/** An MCP server on stdio, and what a model's calls to it cost. */
export class MeteredServer {
  readonly cost = { turns: 0, reads: 0, tokens: 0, toolListTokens: 0, phoneMs: 0, hostMs: 0 };
  private readonly client = new Client({ name: 'bench', version: '1' });

  constructor(private readonly phone: SimulatedPhone) {}

  async start(server: StdioServerParameters): Promise<void> {
    await this.client.connect(new StdioClientTransport({ ...server, stderr: 'ignore' }));
    const { tools } = await this.client.listTools();
    const shown = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
    this.cost.toolListTokens = countTokens(JSON.stringify(shown) + (this.client.getInstructions() ?? ''));
  }

  /** One turn of the model. Returns the answer's text. */
  async call(name: string, args: Record<string, unknown>): Promise<string> {
    const { cost, phone } = this;
    const [reads, clockMs, startedMs] = [phone.reads, phone.clockMs, performance.now()];
    const { content, isError } = await this.client.callTool({ name, arguments: args });
    cost.hostMs += performance.now() - startedMs;
    cost.phoneMs += phone.clockMs - clockMs;
    cost.reads += phone.reads - reads;
    cost.turns++;
    const answer = (content as { text?: string }[]).map(({ text }) => text ?? '').join('\n');
    cost.tokens += countTokens(name + JSON.stringify(args)) + countTokens(answer);
    if (isError) throw new Error(`${name} failed: ${answer}`);
    return answer;
  }

  close(): Promise<void> {
    return this.client.close();
  }
}

export function requireShown(answer: string, expected: string): void {
  if (!answer.includes(expected)) throw new Error(`The screen does not show ${expected}:\n${answer}`);
}
