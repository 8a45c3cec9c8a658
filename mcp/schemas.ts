import { z } from 'zod';
import { ACTIONS } from '../core/actions.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;
type ToolSchema = { type: 'object'; properties: Record<string, JsonSchema>; required?: string[] };

// Validation enforces these, and names the field when it does. In a model's context they are only weight.
const UNSPOKEN = '$schema pattern propertyNames minLength maxLength minimum maximum exclusiveMinimum'.split(' ');

function slim(schema: JsonSchema): void {
  // Some clients refuse a tuple, and ours are all of one type.
  if (schema.prefixItems) schema.items = schema.prefixItems[0];
  if (schema.additionalProperties === false) delete schema.additionalProperties;
  for (const keyword of [...UNSPOKEN, 'prefixItems']) delete schema[keyword];
}

export function toolSchemaOf(schema: z.ZodType): ToolSchema {
  const { $schema, ...slimmed } = z.toJSONSchema(schema, { io: 'input', override: (it) => slim(it.jsonSchema) });
  return slimmed as ToolSchema;
}

// An ask has a tool of its own.
const actions = Object.entries(ACTIONS)
  .filter(([type]) => type !== 'ask')
  .map(([type, { schema }]) => {
    const { properties, required = [] } = toolSchemaOf(schema);
    // For launch and its kind, `target` is only another name for `package`, which is then not optional.
    if (properties.package && properties.target)
      return { type, summary: schema.description, fields: { package: properties.package }, required: ['package'] };
    const { type: _, ...fields } = properties;
    return { type, summary: schema.description, fields, required };
  });

/** One line an action: `scroll(direction, target?, until?): Reveal…`. */
export const ACTION_SIGNATURES = actions
  .map(({ type, summary, fields, required }) => {
    const names = Object.keys(fields).map((name) => (required.includes(name) ? name : `${name}?`));
    return `${type}(${names.join(', ')}): ${summary}`;
  })
  .join('\n');

/** Every action's fields in one object, because Claude and Cursor refuse a union at the top of a tool's schema. */
export const FLAT_ACTION_SCHEMA: ToolSchema = {
  type: 'object',
  properties: Object.assign(
    { type: { type: 'string', enum: actions.map((it) => it.type) } },
    ...actions.map((it) => it.fields),
  ),
  required: ['type'],
};

function structured(value: unknown): unknown {
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

const STRUCTURED_FIELDS = ['target', 'until', 'from', 'to', 'of', 'extras', 'steps'];

const REF_OR_RESOURCE_ID = /^(\d+|[a-z_][\w.:/-]*)$/;
const ON_A_PACKAGE = actions.filter((it) => it.required.includes('package')).map((it) => it.type);

/**
 * Undoes the habits of MCP clients and models: null for a field that is not used, an object sent as its JSON text, and
 * a bare label where a selector belongs.
 */
export function tidyArguments(args: unknown): unknown {
  if (typeof args !== 'object' || args === null || Array.isArray(args)) return args;
  const given = Object.entries(args).filter(([, value]) => value !== null);
  const tidy = Object.fromEntries(
    given.map(([name, value]) => [name, STRUCTURED_FIELDS.includes(name) ? structured(value) : value]),
  );
  const { type, target, until } = tidy;
  if (typeof until === 'string') tidy.until = { text: until };
  if (typeof target === 'string' && !REF_OR_RESOURCE_ID.test(target) && !ON_A_PACKAGE.includes(type))
    tidy.target = { text: target };
  return tidy;
}
