import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../../core/duration.js';
import { SESSION_STATUSES } from '../../core/lifecycle.js';

/** What the commands that call the API share in their declarations. */

export function duration(text: string): number {
  const seconds = parseDuration(text);
  if (seconds === undefined) throw new InvalidArgumentError('Give a time with its unit, such as 90s, 5m, 1h30m or 7d.');
  return seconds;
}

export const durationOrZero = (text: string) => (/^\s*0+[smhd]?\s*$/.test(text) ? 0 : duration(text));

export function whole(text: string): number {
  if (!/^\s*\d+\s*$/.test(text)) throw new InvalidArgumentError('Give a whole number, in digits only.');
  return Number(text);
}

export function positive(text: string): number {
  if (whole(text) === 0) throw new InvalidArgumentError('Give 1 or more.');
  return Number(text);
}

/** Separated by commas or spaces, or given by repeating the option. */
export const list = (text: string, earlier: string[] = []) => [...earlier, ...text.split(/[\s,]+/).filter(Boolean)];

export const examples = (...lines: string[]) => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;

export const CREDENTIALS_HELP =
  '\nReads PHONE_FABRIC_URL, PHONE_FABRIC_JWT and, for an agent, PHONE_FABRIC_TOKEN.\nBeside a running `phone-fabric dev` it needs none of them, and acts as the admin.';

export const OWNER_HELP = '\nThere, a command that speaks for the owner first asks for a confirmation on the terminal.';

/** A command that prints for people, or with --json for programs. */
export function subcommand(parent: Command, nameAndArguments: string, description: string): Command {
  return parent.command(nameAndArguments).description(description).option('--json', 'print JSON, for programs');
}

export function paged(command: Command): Command {
  return command
    .option('--limit <n>', 'how many to list', positive, 100)
    .addOption(new Option('--all', 'list every one').conflicts('limit'));
}

export function withSessionFilters(command: Command): Command {
  return command
    .addOption(new Option('--status <status>', 'only sessions in this state').choices(SESSION_STATUSES))
    .option('--agent <id>', "only this agent's sessions")
    .option('--owner <id>', "only this owner's sessions")
    .option('--device <id>', 'only sessions on this phone')
    .option('--token <id>', 'only sessions of this token and its descendants');
}

/** An action that loads `name` from its module when it runs, and reports the API's errors in the form asked for. */
export function lazily<Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, (...args: never[]) => Promise<void>>>,
  name: Name,
) {
  return async (...args: unknown[]) => {
    const [module, { reportingErrors }] = await Promise.all([load(), import('../remote/output.js')]);
    await reportingErrors((args.at(-1) as Command).opts(), () => module[name](...(args as never[])));
  };
}
