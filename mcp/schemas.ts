import { z } from 'zod';
import { ACTIONS } from '../core/actions.js';

/** The tools' schemas, in the subset of JSON Schema that every model provider takes: one type a field, and no unions. */

export type JsonSchema = z.core.JSONSchema.BaseSchema;
type Field = { type: string; enum?: (string | number)[]; items?: Field; description?: string };
type ToolSchema = { type: 'object'; properties: Record<string, Field>; required?: string[] };

export const jsonSchemaOf = (schema: z.ZodType): JsonSchema => z.toJSONSchema(schema, { io: 'input' });

/** The schema's alternatives, each with a single type. */
export function alternativesOf(schema: JsonSchema): JsonSchema[] {
  const options = schema.anyOf ?? schema.oneOf;
  if (options) return options.flatMap(alternativesOf);
  return [schema.type].flat().map((type) => ({ ...schema, type }));
}

export const itemsOf = (list: JsonSchema) => (list.prefixItems?.[0] ?? list.items) as JsonSchema;

/** Anything that has several shapes, or is an object, is asked for as text. `tidyArguments` reads it back. */
function fieldOf(schema: JsonSchema): Field {
  const options = alternativesOf(schema);
  const list = options.find((it) => it.type === 'array');
  const [only] = options;
  if (list) return { type: 'array', items: fieldOf(itemsOf(list)) };
  if (!only?.type || options.length > 1 || only.type === 'object') return { type: 'string' };
  return { type: only.type as string, ...(only.enum && { enum: only.enum as string[] }) };
}

/** These replace the API's own descriptions, for fields that a tool takes in another shape or that need fewer words. */
const DESCRIPTIONS: Record<string, string> = {
  target:
    'A ref ("12"), a label, a resource id, or JSON: a selector {text?, contentDesc?, resourceId?, role?, nth?, exact?} or a point {x, y, of?}',
  until: 'A label, or a selector as JSON',
  extras: 'A JSON object',
  from: '[x, y]',
  of: '[width, height] of the picture that a point is on',
  key: 'Such as enter, tab, backspace, escape, down or page_down',
  secret: "In place of text: a secret's name",
  timeout: 'Milliseconds',
  device: '',
  max_side: '',
  state: '',
  kind: '',
};

export function toolSchemaOf(schema: z.ZodType): ToolSchema {
  const { properties = {}, required } = jsonSchemaOf(schema);
  const fields = Object.entries(properties as Record<string, JsonSchema>).map(([name, field]) => {
    const description = DESCRIPTIONS[name] ?? field.description;
    return [name, { ...fieldOf(field), ...(description && { description }) }];
  });
  return { type: 'object', properties: Object.fromEntries(fields), ...(required && { required }) };
}

/** An ask has a tool of its own. The others are for flows, and would only take up room in a model's context. */
export const UNLISTED = { actions: ['ask', 'permissions'], fields: ['duration'] };

const actions = Object.entries(ACTIONS)
  .filter(([type]) => !UNLISTED.actions.includes(type))
  .map(([type, { schema }]) => {
    const { properties, required = [] } = toolSchemaOf(schema);
    const fields = Object.fromEntries(
      Object.entries(properties).filter(([name]) => name !== 'type' && !UNLISTED.fields.includes(name)),
    );
    const { target, ...others } = fields;
    // For launch and its kind, `target` is only another name for `package`, which is then not optional.
    if (target && fields.package)
      return { type, summary: schema.description, fields: others, required: [...required, 'package'] };
    return { type, summary: schema.description, fields, required };
  });

/** Their names say all that their summaries do. */
const SELF_EXPLAINING =
  'stop uninstall tap double_tap long_press key back home hide_keyboard open_url intent rotate clear_data logs'.split(
    ' ',
  );

/** One line an action: `scroll(direction, target?, until?): Reveal…`. */
export const ACTION_SIGNATURES = actions
  .map(({ type, summary, fields, required }) => {
    const names = Object.keys(fields).map((name) => (required.includes(name) ? name : `${name}?`));
    return `${type}(${names.join(', ')})${SELF_EXPLAINING.includes(type) ? '' : `: ${summary}`}`;
  })
  .join('\n');

const actionFields: Record<string, Field> = Object.assign({}, ...actions.map((it) => it.fields));

/** Every action's fields in one object, because Claude and Cursor refuse a union at the top of a tool's schema. */
export const FLAT_ACTION_SCHEMA: ToolSchema = {
  type: 'object',
  properties: { type: { type: 'string', enum: actions.map((it) => it.type) }, ...actionFields },
  required: ['type'],
};

/** The same for a step of a batch, without the words that the model has already read once. */
export const STEP_SCHEMA: ToolSchema = {
  ...FLAT_ACTION_SCHEMA,
  properties: Object.fromEntries(
    Object.entries(FLAT_ACTION_SCHEMA.properties).map(([name, { type, items }]) => [
      name,
      { type, ...(items && { items }) },
    ]),
  ),
};
