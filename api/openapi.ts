import { z } from 'zod';
import { actionSchema, actSchema, pointSchema, selectorSchema } from '../core/actions.js';
import { nothing } from '../core/api/requests.js';
import * as resources from '../core/api/resources.js';
import { API_PREFIX, ROUTES, type Route } from '../core/api/routes.js';
import { caveatsSchema } from '../core/caveats.js';
import { ERROR_STATUS } from '../core/errors.js';
import { VERSION } from './version.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;

const SCHEMAS = '#/components/schemas/';
const capitalised = (name: string) => name.charAt(0).toUpperCase() + name.slice(1);
const ref = (name: string) => ({ $ref: SCHEMAS + name });
const json = (name: string) => ({ 'application/json': { schema: ref(name) } });
const stringHeader = (name: string, description: string) => ({
  name,
  in: 'header',
  description,
  schema: { type: 'string' },
});

const SECURITY: Record<Route['caller'], Record<string, never[]>[]> = {
  agent: [{ jwt: [], capability: [] }],
  anyone: [{ jwt: [] }, { jwt: [], capability: [] }],
  owner: [{ jwt: [] }],
  admin: [{ jwt: [] }],
};

/** Says the same in the forms that client generators understand. */
function simplify({ jsonSchema: schema }: { jsonSchema: JsonSchema }): void {
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  // Each of our tuples is a pair of like numbers.
  if (schema.prefixItems) {
    const { length } = schema.prefixItems;
    Object.assign(schema, { items: schema.prefixItems[0], minItems: length, maxItems: length });
    delete schema.prefixItems;
  }
  // A package name or "*".
  const [constant, text] = schema.anyOf ?? [];
  if (schema.anyOf?.length === 2 && constant?.const === '*' && text?.pattern) {
    Object.assign(schema, text, { pattern: `^\\*$|${text.pattern}` });
    delete schema.anyOf;
  }
}

/** Names each kind of action, so that a generated client has `TapAction` and not `ActRequestType3`. */
function nameVariants(components: Components, union: z.ZodType, suffix: string): void {
  for (const variant of (union as z.ZodUnion<z.ZodObject<{ type: z.ZodLiteral<string> }>[]>).options)
    components.name(variant, variant.shape.type.value.split('_').map(capitalised).join('') + suffix);
}

/** Gives schemas their names under `components`. The first name that a schema gets is the one it keeps. */
class Components {
  private readonly registry = z.registry<{ id: string }>();

  name(schema: z.ZodType, id: string): string {
    if (!this.registry.has(schema)) this.registry.add(schema, { id });
    return this.registry.get(schema)?.id ?? id;
  }

  toJSON() {
    // As input, a plain object stays open, so answers may gain fields. Requests are strict, and stay closed.
    const { schemas } = z.toJSONSchema(this.registry, {
      io: 'input',
      uri: (id) => SCHEMAS + id,
      override: simplify,
    });
    return Object.fromEntries(Object.entries(schemas).map(([id, { $schema, $id, ...schema }]) => [id, schema]));
  }
}

function parametersOf(route: Route) {
  // A query is described by what it is read as: a number or a flag, though it travels as text.
  const query = route.method === 'GET' ? z.toJSONSchema(route.input, { io: 'output' }).properties : {};
  return [
    route.path.includes('{id}') && { name: 'id', in: 'path', required: true, schema: { type: 'string' } },
    ...Object.entries(query as Record<string, JsonSchema>).map(([name, { description, ...schema }]) => ({
      name,
      ...(route.path.includes(`{${name}}`) ? { in: 'path', required: true } : { in: 'query' }),
      description,
      schema,
    })),
    route.idempotent &&
      stringHeader('Idempotency-Key', 'The same call under the same key gets the first answer, and never acts twice'),
    route.stream === 'events' && stringHeader('Last-Event-ID', 'Resume after this event'),
  ].filter(Boolean);
}

function requestBodyOf(name: string, route: Route, components: Components) {
  if (route.stream === 'apk')
    return {
      required: true,
      content: { 'application/octet-stream': { schema: { type: 'string', format: 'binary' } } },
    };
  if (route.method === 'GET' || route.input === nothing) return undefined;
  const required = !route.input.safeParse({}).success;
  return { required, content: json(components.name(route.input, `${capitalised(name)}Request`)) };
}

function successOf(name: string, route: Route, components: Components) {
  const schema = components.name(route.output, `${capitalised(name)}Answer`);
  if (route.stream !== 'events') return { description: 'Success', content: json(schema) };
  return {
    description: `Server-sent events. Each has an id, its type as the event's name, and a ${schema} as its data`,
    content: { 'text/event-stream': { schema: { type: 'string' } } },
  };
}

function errorResponses() {
  const statuses = [...new Set(Object.values(ERROR_STATUS))];
  const retryAfter = { 'Retry-After': { description: 'Seconds to wait', schema: { type: 'integer' } } };
  return Object.fromEntries(
    statuses.map((status) => {
      const codes = Object.entries(ERROR_STATUS).flatMap(([code, its]) => (its === status ? [`\`${code}\``] : []));
      const response = { description: codes.join(', '), content: json('ErrorBody') };
      return [`Error${status}`, status === 429 ? { ...response, headers: retryAfter } : response];
    }),
  );
}

function operationOf(name: string, route: Route, components: Components) {
  const onPhone = route.step && route.path.includes('{id}');
  const statuses = onPhone ? Object.values(ERROR_STATUS) : [400, 401, 403, 429, 503];
  return {
    operationId: name,
    summary: route.summary,
    tags: [{ agent: 'Agents', anyone: 'Owners', owner: 'Owners', admin: 'Admins' }[route.caller]],
    security: SECURITY[route.caller],
    parameters: parametersOf(route),
    requestBody: requestBodyOf(name, route, components),
    responses: {
      [route.status]: successOf(name, route, components),
      ...Object.fromEntries(statuses.map((status) => [status, { $ref: `#/components/responses/Error${status}` }])),
      default: { description: 'Any other error', content: json('ErrorBody') },
    },
  };
}

/** The API as OpenAPI 3.1, from the table that routes requests and the schemas that validate them. */
export function openApiDocument() {
  const components = new Components();
  for (const [name, schema] of Object.entries(resources)) components.name(schema, capitalised(name));
  components.name(resources.lastScreen.shape.tree, 'Node');
  components.name(selectorSchema, 'Selector');
  components.name(pointSchema, 'Point');
  components.name(caveatsSchema, 'Caveats');
  nameVariants(components, actSchema, 'Action');
  nameVariants(components, actionSchema, 'Step');

  const paths: Record<string, Record<string, unknown>> = {};
  for (const [name, route] of Object.entries<Route>(ROUTES)) {
    const path = API_PREFIX + route.path;
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(name, route, components) };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'Phone Fabric',
      version: VERSION,
      summary: 'An Android phone on a leash for AI agents',
      license: { name: 'MIT', identifier: 'MIT' },
    },
    servers: [{ url: '/' }],
    tags: [
      { name: 'Agents', description: 'Calls that need a capability token as well as a JWT' },
      { name: 'Owners', description: "Calls on what is beneath the caller. An agent adds its token's header" },
      { name: 'Admins', description: 'Calls that need platform.admin' },
    ],
    paths,
    components: {
      schemas: components.toJSON(),
      responses: errorResponses(),
      securitySchemes: {
        jwt: { type: 'http', scheme: 'bearer', bearerFormat: 'JWT', description: 'Who is calling' },
        capability: { type: 'apiKey', in: 'header', name: 'X-Capability-Token', description: 'What the caller may do' },
      },
    },
  };
}
