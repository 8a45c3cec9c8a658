import { expressionsIn } from './expressions.js';
import { type Command, type Flow, type Problem, textsIn } from './parse.js';
import { escapePattern } from './pattern.js';
import { isRecord } from './yaml.js';

const NAME = /^[A-Za-z_]\w*$/;
// A shorter value would turn up all over a screen by chance.
const SHORTEST_MASKED = 4;
const ALWAYS_KNOWN = ['true', 'false', 'null', 'undefined'];

/** The variable that stands for a stored secret or a password field: `bank-login` gives `BANK_LOGIN`. */
export const variableFor = (name: string) =>
  name
    .replace(/([a-z])([A-Z])/g, '$1_$2')
    .toUpperCase()
    .replace(/\W+/g, '_')
    .replace(/^(?=\d)/, '_');

/** Any value that a run was given may be a password, so reports show its variable's name in its place. */
export function variableMask(variables: Record<string, string>): (text: string) => string {
  const names = new Map(
    Object.entries(variables)
      .filter(
        ([name, value]) => value.length >= SHORTEST_MASKED && !ALWAYS_KNOWN.includes(value) && !/app_?id$/i.test(name),
      )
      .flatMap(([name, value]) => [value, JSON.stringify(value).slice(1, -1)].map((form) => [form, name] as const)),
  );
  if (names.size === 0) return (text) => text;
  const longestFirst = [...names.keys()].sort((a, b) => b.length - a.length);
  const anyValue = new RegExp(longestFirst.map(escapePattern).join('|'), 'g');
  return (text) => text.replace(anyValue, (value) => `\${${names.get(value)}}`);
}

/** Each command that a flow could run, once, and the flows that hold them. */
export function contentsOf(root: Flow, enters = (_: Command) => true): { flows: Flow[]; commands: Command[] } {
  const flows = new Set([root]);
  const commands: Command[] = [];
  for (const flow of flows) {
    for (const command of [...flow.onStart, ...flow.commands, ...flow.onComplete]) {
      commands.push(command);
      if (command.body && enters(command)) flows.add(command.body);
    }
  }
  return { flows: [...flows], commands };
}

/** The uses of a variable that nothing sets. One inside a condition, or under one, may be meant to be unset. */
export function unsetVariables(flow: Flow, given: Iterable<string>): Problem[] {
  const { flows, commands } = contentsOf(flow);
  const envs = [...flows, ...commands.map((it) => it.given)].map((it) => (isRecord(it) ? it.env : undefined));
  const known = new Set([...ALWAYS_KNOWN, ...given, ...envs.filter(isRecord).flatMap(Object.keys)]);
  const unconditional = contentsOf(flow, ({ given }) => !(isRecord(given) && given.when)).commands;
  return unconditional
    .filter((command) => command.name !== 'assertTrue')
    .flatMap(({ file, line, name, given, appId }) => {
      const texts = textsIn([given, name === 'launchApp' ? appId : '']).filter(([field]) => field !== 'true');
      const names = texts.flatMap(([, text]) => expressionsIn(text)).filter((it) => NAME.test(it) && !known.has(it));
      return names.map((it) => ({ file, line, message: `${it} is not set. Give it with -e ${it}=VALUE.` }));
    });
}
