import { type Command, Option } from 'commander';
import {
  CREDENTIALS_HELP,
  duration,
  durationOrZero,
  examples,
  lazily,
  OWNER_HELP,
  paged,
  subcommand,
  whole,
  withSessionFilters,
} from './declare.js';
import { withReason } from './reason.js';
import { registerRecordings } from './test.js';

const load = () => import('../remote/sessions.js');
const loadDriving = () => import('../remote/driving.js');

function registerDriving(sessions: Command): void {
  subcommand(sessions, 'start', 'Lease a phone with PHONE_FABRIC_TOKEN, and show its screen')
    .option('--launch <package>', 'open this app first')
    .addOption(new Option('--state <state>', 'a persistent phone keeps its data').choices(['clean', 'persistent']))
    .option('--device <name>', 'a device id, kind or label')
    .option('--no-look', 'do not read the screen, which costs a step')
    .action(lazily(loadDriving, 'start'));
  subcommand(sessions, 'look <id>', 'Read the screen')
    .option('--screenshot <file>', 'also save a JPEG')
    .option('--marks', 'draw the refs on it')
    .action(lazily(loadDriving, 'look'));
  subcommand(sessions, 'act <id> <action> [value]', 'Take one action, and show the next screen')
    .option('--target <target>', 'for type, swipe, scroll and wait')
    .option('--secret <name>', "type: one of the owner's secrets, in place of text")
    .option('--replace', 'type: clear the field first')
    .option('--submit', 'type: press Enter afterwards')
    .option('--until <label>', 'scroll: repeat until this appears')
    .option('--collect', 'scroll: go to the end, and print every row')
    .option('--value <value>', 'set: true, false, or 0 to 1 for a slider')
    .option('--equals <text>', 'assert: the whole text')
    .option('--matches <pattern>', 'assert: a regular expression for the whole text')
    .option('--gone', 'wait: until it is gone')
    .option('--timeout <time>', 'wait: give up after this long (default: 10s); alone, a pause', duration)
    .option('--package <package>', 'open_url and intent: the app to open')
    .addOption(new Option('--kind <kind>', 'ask: what for (default: question)').choices(['question', 'takeover']))
    .option('--wait <time>', "how long to wait for the owner's approval or answer (default: 45s)", durationOrZero)
    .option('--no-look', 'do not read the next screen, which costs a step')
    .addHelpText(
      'after',
      `\nA target is a ref (12), a resource id on the screen (save), JSON, or else a label.\nWith no text, type reads it from a hidden prompt or standard input.\nIn a takeover, the owner acts with PHONE_FABRIC_TOKEN unset.\n${examples(
        'phone-fabric sessions act ID launch com.example.notes',
        "phone-fabric sessions act ID tap 'New note'",
        "phone-fabric sessions act ID type 'Groceries' --target Title",
        'phone-fabric sessions act ID type --secret bank-password --target Password',
        "phone-fabric sessions act ID ask 'Which account?'",
        "phone-fabric sessions act ID set 'Dark theme' --value true",
        "phone-fabric sessions act ID scroll down --until 'About phone'",
        'phone-fabric sessions act ID install app-debug.apk',
        `phone-fabric sessions act ID '{"type": "swipe", "from": [100, 900], "to": [100, 300]}'`,
      )}`,
    )
    .action(lazily(loadDriving, 'act'));
  subcommand(sessions, 'apps <id>', 'List the apps that the lease may use').action(lazily(loadDriving, 'apps'));
}

function registerTakeover(sessions: Command): void {
  const loadTakeover = () => import('../remote/takeover.js');
  subcommand(sessions, 'takeover <id>', 'Take the phone from its agent, as its owner').action(
    lazily(loadTakeover, 'takeover'),
  );
  subcommand(sessions, 'open', 'Open your kept phone, or a first one, with no agent: for example, to sign in')
    .option('--device <name>', 'a device id, kind or label')
    .action(lazily(loadTakeover, 'open'));
  subcommand(sessions, 'handback <id>', 'Give the phone back to its agent, or put away one that you opened')
    .option('--message <text>', 'the answer for an agent that asked')
    .action(lazily(loadTakeover, 'handback'));
}

export function registerSessions(program: Command): void {
  const sessions = program
    .command('sessions')
    .description('Watch and stop sessions, or drive one by hand')
    .addHelpText(
      'after',
      examples(
        'phone-fabric sessions list --status active',
        'phone-fabric sessions follow ID',
        'phone-fabric sessions kill ID --revoke',
        '',
        "export PHONE_FABRIC_TOKEN=$(phone-fabric tokens mint --subject admin --apps '*' --budget 99 --secret-only)",
        'phone-fabric sessions start --launch com.example.notes',
        "phone-fabric sessions act ID tap 'New note'",
      ),
    )
    .addHelpText('after', CREDENTIALS_HELP + OWNER_HELP);

  paged(withSessionFilters(subcommand(sessions, 'list', 'List sessions, newest first'))).action(lazily(load, 'list'));
  subcommand(sessions, 'show <id>', 'Show a session and its steps').action(lazily(load, 'show'));
  subcommand(sessions, 'trace <id>', "Print a session's steps").action(lazily(load, 'trace'));
  subcommand(sessions, 'step <id>', 'Show the screen of a recorded or approved step')
    .argument('<seq>', "the step's number in the trace", whole)
    .option('--screenshot <file>', 'also save it as a JPEG')
    .action(lazily(() => import('../remote/requests.js'), 'showStep'));
  subcommand(sessions, 'follow <id>', 'Print steps as they happen, until the session ends').action(
    lazily(load, 'follow'),
  );
  withReason(subcommand(sessions, 'kill <id>', 'Kill a session, as an admin'))
    .option('--revoke', 'also revoke its token, so that the agent cannot start another')
    .action(lazily(load, 'kill'));
  registerDriving(sessions);
  registerRecordings(sessions);
  registerTakeover(sessions);
  withReason(subcommand(sessions, 'end <id>', 'End a session, as its agent or its owner')).action(lazily(load, 'end'));
  sessions
    .command('history <id>')
    .description("Export every run of the session's workflow from Temporal, for `replay`")
    .option('-o, --output <file>', 'write to a file instead of standard output')
    .addHelpText('after', "\nConnects by Temporal's own settings: TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the rest.")
    .action(lazily(() => import('../remote/history.js'), 'history'));

  subcommand(program, 'events', 'Print sessions starting and ending, and requests opening and closing')
    .option('--after <event-id>', 'resume after this event; 0 is the beginning')
    .addHelpText('after', CREDENTIALS_HELP)
    .action(lazily(load, 'events'));
}
