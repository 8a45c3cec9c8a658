import { type AnyNode, parse } from 'acorn';

/**
 * A flow is data, so no script is run. What stands in `${…}` is parsed, and only lookups, comparisons, defaults and
 * joined text are understood. None of them calls, loops or assigns.
 */

export type Value = string | number | boolean | null | undefined | Value[] | { [name: string]: Value };
export type Variables = ReadonlyMap<string, Value>;
type Expression = (variables: Variables) => Value;

/** The flow needs JavaScript. */
export class NeedsScript extends Error {}

const MAX_EXPRESSION_LENGTH = 1000;
const MAX_VALUE_LENGTH = 100_000;
// As in Maestro, an expression holds no dollar sign and runs to the last closing brace before the next.
const PLACEHOLDER = /(\\?)\$\{([^$]*)\}/g;

export const hasPlaceholder = (value: unknown) => typeof value === 'string' && value.search(PLACEHOLDER) >= 0;

export const escapePlaceholders = (text: string) =>
  text.replace(PLACEHOLDER, (_, slash, source) => `${slash}\\\${${source}}`);

const isContainer = (value: Value): value is Record<string, Value> => typeof value === 'object' && value !== null;

function scalar(value: Value) {
  if (isContainer(value)) throw new Error('A list or an object stands where a single value is needed.');
  return value as string;
}

const OPERATORS: Record<string, (left: string, right: string) => Value> = {
  // biome-ignore lint/suspicious/noDoubleEquals: variables are text, and flows compare them with numbers.
  '==': (left, right) => left == right,
  // biome-ignore lint/suspicious/noDoubleEquals: as above.
  '!=': (left, right) => left != right,
  '===': (left, right) => left === right,
  '!==': (left, right) => left !== right,
  '<': (left, right) => left < right,
  '<=': (left, right) => left <= right,
  '>': (left, right) => left > right,
  '>=': (left, right) => left >= right,
  '+': (left, right) => left + right,
};

const keyOf = (key: AnyNode, computed: boolean): Expression =>
  key.type === 'Identifier' && !computed ? () => key.name : expressionOf(key);

function expressionOf(node: AnyNode): Expression {
  switch (node.type) {
    case 'Literal':
      if (node.regex || node.bigint) break;
      return () => node.value as Value;
    case 'Identifier':
      return (variables) => variables.get(node.name);
    case 'MemberExpression': {
      const [object, key] = [expressionOf(node.object), keyOf(node.property, node.computed)];
      return (variables) => {
        const [value, name] = [object(variables), scalar(key(variables))];
        if (value === undefined || value === null) throw new Error(`${name} is read from a value that is not set.`);
        const holder = Object(value);
        return Object.hasOwn(holder, name) ? holder[name] : undefined;
      };
    }
    case 'UnaryExpression': {
      const operand = expressionOf(node.argument);
      if (node.operator === '!') return (variables) => !operand(variables);
      if (node.operator === '-') return (variables) => -scalar(operand(variables));
      if (node.operator === 'typeof') return (variables) => typeof operand(variables);
      break;
    }
    case 'BinaryExpression': {
      const [left, right, apply] = [expressionOf(node.left), expressionOf(node.right), OPERATORS[node.operator]];
      if (apply) return (variables) => apply(scalar(left(variables)), scalar(right(variables)));
      break;
    }
    case 'LogicalExpression': {
      const [left, right] = [expressionOf(node.left), expressionOf(node.right)];
      if (node.operator === '&&') return (variables) => left(variables) && right(variables);
      if (node.operator === '||') return (variables) => left(variables) || right(variables);
      return (variables) => left(variables) ?? right(variables);
    }
    case 'ConditionalExpression': {
      const [test, yes, no] = [expressionOf(node.test), expressionOf(node.consequent), expressionOf(node.alternate)];
      return (variables) => (test(variables) ? yes(variables) : no(variables));
    }
  }
  throw new NeedsScript();
}

function statementsOf(source: string): AnyNode[] {
  try {
    return parse(source, { ecmaVersion: 'latest' }).body.filter(({ type }) => type !== 'EmptyStatement');
  } catch {
    throw new NeedsScript();
  }
}

function compile(source: string): Expression {
  if (source.length > MAX_EXPRESSION_LENGTH) throw new NeedsScript();
  const [only, second] = statementsOf(source);
  if (!only) return () => '';
  if (second || only.type !== 'ExpressionStatement') throw new NeedsScript();
  return expressionOf(only.expression);
}

/** The expressions in a text. Throws NeedsScript if one is not understood. */
export function expressionsIn(text: string): string[] {
  const sources = [...text.matchAll(PLACEHOLDER)].flatMap(([, escaped, source = '']) => (escaped ? [] : [source]));
  for (const source of sources) compile(source);
  return sources.map((source) => source.trim());
}

/** Maestro would type the word "undefined". Only with `mayBeUnset`, as in a condition, is that allowed here. */
export function interpolate(text: string, variables: Variables, { mayBeUnset = false } = {}): string {
  let length = 0;
  return text.replace(PLACEHOLDER, (whole, escaped, source) => {
    const value = escaped ? whole.slice(1) : scalar(compile(source)(variables));
    if (value === undefined && !mayBeUnset) throw new Error(`${source.trim()} is not set.`);
    length += String(value).length;
    if (length > MAX_VALUE_LENGTH) throw new Error(`A value is over ${MAX_VALUE_LENGTH} characters.`);
    return String(value);
  });
}

/** Any text counts as true, so a condition with an expression that is never worked out would always hold. */
export const hasUnreadExpression = (condition: string) => condition.replace(PLACEHOLDER, '').includes('${');

export function isTrue(text: string): boolean {
  return !/^(false|undefined|null|)$/i.test(text.trim()) && Number(text) !== 0;
}

function constantOf(node: AnyNode | null): Value {
  if (node?.type === 'ArrayExpression') return node.elements.map(constantOf);
  if (node?.type === 'ObjectExpression') {
    return Object.fromEntries(
      node.properties.map((it) => {
        if (it.type !== 'Property' || it.computed) throw new NeedsScript();
        return [keyOf(it.key, false)(new Map()), constantOf(it.value)];
      }),
    );
  }
  const literal = node?.type === 'UnaryExpression' ? node.argument : node;
  if (!node || literal?.type !== 'Literal') throw new NeedsScript();
  return expressionOf(node)(new Map());
}

/** Reads a file that holds only `output.name = <constant>` lines, which is how flows share their selectors and data. */
export function constantsIn(source: string): Record<string, Value> {
  return Object.fromEntries(
    statementsOf(source).map((statement) => {
      const line = statement.type === 'ExpressionStatement' ? statement.expression : undefined;
      if (line?.type !== 'AssignmentExpression' || line.operator !== '=') throw new NeedsScript();
      const { left, right } = line;
      if (left.type !== 'MemberExpression' || left.computed) throw new NeedsScript();
      if (left.object.type !== 'Identifier' || left.object.name !== 'output') throw new NeedsScript();
      return [keyOf(left.property, false)(new Map()), constantOf(right)];
    }),
  );
}
