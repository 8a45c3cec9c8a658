import { expressionsIn } from './expressions.js';
import { type Command, type Flow, type Problem, textsIn } from './parse.js';
import { isRecord } from './yaml.js';

const NAME = /^[A-Za-z_]\w*$/;
const ALWAYS_KNOWN = ['true', 'false', 'null', 'undefined'];

/** The variable that stands for a stored secret or a password field: `bank-login` gives `BANK_LOGIN`. */
export const variableFor = (name: string) =>
  name
    .replace(/([a-z])([A-Z])/g, '$1_$2')
    .toUpperCase()
    .replace(/\W+/g, '_')
    .replace(/^(?=\d)/, '_');

/** Each command that a flow could run, once, and the flows that hold them. */
export function contentsOf(root: Flow): { flows: Flow[]; commands: Command[] } {
  const flows = new Set([root]);
  const commands: Command[] = [];
  for (const flow of flows) {
    for (const command of [...flow.onStart, ...flow.commands, ...flow.onComplete]) {
      commands.push(command);
      if (command.body) flows.add(command.body);
    }
  }
  return { flows: [...flows], commands };
}

/** The uses of a variable that nothing sets. One inside a condition, or under one, may be meant to be unset. */
export function unsetVariables(flow: Flow, given: Iterable<string>): Problem[] {
  const { flows, commands } = contentsOf(flow);
  const envs = [...flows, ...commands.map((it) => it.given)].map((it) => (isRecord(it) ? it.env : undefined));
  const known = new Set([...ALWAYS_KNOWN, ...given, ...envs.filter(isRecord).flatMap(Object.keys)]);
  const guarded = commands.filter((it) => isRecord(it.given) && it.given.when);
  const mayNotRun = new Set(guarded.flatMap(({ body }) => (body ? contentsOf(body).commands : [])));
  return commands
    .filter((command) => !mayNotRun.has(command) && command.name !== 'assertTrue')
    .flatMap(({ file, line, name, given, appId }) => {
      const texts = textsIn([given, name === 'launchApp' ? appId : '']).filter(([field]) => field !== 'true');
      const names = texts.flatMap(([, text]) => expressionsIn(text)).filter((it) => NAME.test(it) && !known.has(it));
      return names.map((it) => ({ file, line, message: `${it} is not set. Give it with -e ${it}=VALUE.` }));
    });
}
