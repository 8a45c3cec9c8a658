import { alternativesOf, itemsOf, type JsonSchema } from './schemas.js';

/**
 * Undoes the habits of MCP clients and models: null or "" for a field that is not used, and a number, flag, list or
 * object sent as its JSON text. Whatever is still wrong is left for validation to name.
 */

type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const isEmpty = (value: unknown) =>
  value === null || value === '' || (typeof value === 'object' && Object.keys(value).length === 0);

function fromText(text: string, options: JsonSchema[]): unknown {
  const takes = (...types: string[]) => options.some((it) => types.includes(it.type as string));
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch {
    return text;
  }
  if (isObject(parsed)) return takes('object') ? parsed : text;
  if (takes('string')) return text;
  if (typeof parsed === 'number') return takes('number', 'integer') ? parsed : text;
  return takes(Array.isArray(parsed) ? 'array' : typeof parsed) ? parsed : text;
}

function tidyObject(given: Fields, options: JsonSchema[]): Fields {
  // Among actions, `type` says whose fields these are.
  const shapes = options
    .map((it) => it.properties as Record<string, JsonSchema> | undefined)
    .filter((fields) => fields && [undefined, given.type].includes(fields.type?.const));
  if (shapes.length === 0) return given;
  const known = new Map(shapes.flatMap((fields) => Object.entries(fields ?? {})));
  const kept = Object.entries(given).flatMap(([name, value]) => {
    const field = known.get(name);
    // A model that fills in every field of the flat schema gives false or 0 for those of other actions.
    if (!field) return isEmpty(value) || value === false || value === 0 ? [] : [[name, value]];
    const tidy = tidyArguments(value, field);
    // Typing nothing is how a field is cleared.
    const clears = given.type === 'type' && name === 'text' && tidy === '' && !given.secret;
    if (isEmpty(tidy) && !clears) return [];
    return [[name, name === 'until' && typeof tidy === 'string' ? { text: tidy } : tidy]];
  });
  return Object.fromEntries(kept);
}

export function tidyArguments(given: unknown, schema: JsonSchema): unknown {
  const options = alternativesOf(schema);
  const value = typeof given === 'string' ? fromText(given, options) : given;
  if (isObject(value)) return tidyObject(value, options);
  const list = options.find((it) => it.type === 'array');
  // A list that is too long will be refused, so it is not worth tidying.
  if (!list || !Array.isArray(value) || value.length > (list.maxItems ?? Infinity)) return value;
  return value.map((item) => tidyArguments(item, itemsOf(list)));
}
