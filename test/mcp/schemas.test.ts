import { encode } from 'gpt-tokenizer/encoding/o200k_base';
import { describe, expect, test } from 'vitest';
import { httpMcpConfig, stdioMcpConfig } from '../../client/mcp-config.js';
import { ACTIONS, actionSchema } from '../../core/actions.js';
import { batch } from '../../core/api/requests.js';
import { tidyArguments } from '../../mcp/arguments.js';
import { jsonSchemaOf, UNLISTED } from '../../mcp/schemas.js';
import { TOOLS } from '../../mcp/tools.js';

const tools = TOOLS.map((tool) => tool.definition);

describe('the tool list', () => {
  test('is small, and names every action with its fields', () => {
    expect(encode(JSON.stringify(tools)).length).toBeLessThan(1700);
    const [act, many] = ['phone_act', 'phone_batch'].map((name): any => tools.find((tool) => tool.name === name));
    for (const [type, { schema }] of Object.entries(ACTIONS)) {
      if (UNLISTED.actions.includes(type)) continue;
      expect(act.description).toContain(`\n${type}(`);
      const fields = Object.keys(schema.shape).filter((name) => !UNLISTED.fields.includes(name));
      for (const { properties } of [act.inputSchema, many.inputSchema.properties.steps.items])
        expect(Object.keys(properties)).toEqual(expect.arrayContaining(fields));
    }
  });

  test('has one type a field, no union, and no object without properties', () => {
    function check(field: any) {
      expect(['type', 'properties', 'required', 'items', 'enum', 'description']).toEqual(
        expect.arrayContaining(Object.keys(field)),
      );
      expect(field.type).toMatch(/^(string|integer|number|boolean|array|object)$/);
      if (field.enum) expect(field.type).toBe('string');
      if (field.type === 'array') check(field.items);
      if (field.type !== 'object') return;
      expect(Object.keys(field.properties)).not.toEqual([]);
      Object.values(field.properties).forEach(check);
    }
    for (const { inputSchema } of tools) check(inputSchema);
  });
});

describe("a model's arguments", () => {
  const tidy = (given: object) => tidyArguments(given, jsonSchemaOf(actionSchema));
  const tapSend = { type: 'tap', target: { text: 'Send' } };

  test.each([
    [{ ...tapSend, target: { text: 'Send', role: null, nth: null }, url: null }, tapSend],
    [{ ...tapSend, target: { text: 'Send', role: '' }, text: '', submit: false, timeout: 0, of: [] }, tapSend],
    [{ type: 'tap', target: '{"text": "Send", "role": null}' }, tapSend],
    [
      { type: 'tap', target: '{"x": "0", "y": 7, "of": null}' },
      { type: 'tap', target: { x: 0, y: 7 } },
    ],
    [
      { type: 'stop', package: 'a.b', target: '' },
      { type: 'stop', package: 'a.b' },
    ],
    [
      { type: 'wait', text: 'Sent', timeout: '900', gone: 'false' },
      { type: 'wait', text: 'Sent', timeout: 900, gone: false },
    ],
    [
      { type: 'swipe', from: '[1, 2]', to: ['3', 4] },
      { type: 'swipe', from: [1, 2], to: [3, 4] },
    ],
    [
      { type: 'scroll', direction: 'up', until: 'Top' },
      { type: 'scroll', direction: 'up', until: { text: 'Top' } },
    ],
    [
      { type: 'type', text: '', secret: 'pin' },
      { type: 'type', secret: 'pin' },
    ],
    [
      { type: 'intent', action: 'a.B', extras: '{"n": "1", "e": ""}' },
      { type: 'intent', action: 'a.B', extras: { n: '1', e: '' } },
    ],
  ])('%j is understood', (given, meant) => {
    expect(actionSchema.parse(tidy(given))).toEqual(meant);
  });

  test.each(['', 'true', '12', 'null', '[1]', '{"text": "x"}'])('the text %j is typed as it is', (text) => {
    expect(tidy({ type: 'type', text, replace: 'true' })).toEqual({ type: 'type', text, replace: true });
  });

  test('a value in a field that the action lacks is still refused', () => {
    expect(actionSchema.safeParse(tidy({ ...tapSend, text: 'Cancel' })).success).toBe(false);
  });

  test('steps may be JSON text, as a whole or one by one', () => {
    for (const steps of [JSON.stringify([{ ...tapSend, key: null }]), [JSON.stringify(tapSend)]])
      expect(tidyArguments({ steps }, jsonSchemaOf(batch))).toEqual({ steps: [tapSend] });
  });
});

test('the config of a token with phone.persist asks for the kept phone', () => {
  const agent = { url: 'http://127.0.0.1:1', jwt: 'j', token: 't', permissions: ['phone.use', 'phone.persist'] };
  expect(httpMcpConfig(agent).mcpServers.phone.url).toMatch(/\/mcp\?state=persistent$/);
  expect(stdioMcpConfig(agent, ['fabric']).mcpServers.phone.args).toEqual(['mcp', '--state', 'persistent']);
  expect(httpMcpConfig({ ...agent, permissions: ['phone.use'] }).mcpServers.phone.url).toMatch(/\/mcp$/);
});
