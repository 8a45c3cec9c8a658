import { Document, isScalar, isSeq, type Node, Scalar, stringify } from 'yaml';
import type { Action, ActionOf, Target } from '../actions.js';
import type { AuditRow, RecordedStep } from '../api/resources.js';
import { keyNamed } from '../keys.js';
import type { Point } from '../screen/model.js';
import { OPPOSITE } from '../screen/swipe-geometry.js';
import type { TreeNode } from '../screen/view.js';
import { orientationName } from './commands.js';
import { escapePlaceholders } from './expressions.js';
import { afterSlash } from './match.js';
import { escapePattern } from './pattern.js';
import type { FlowSelector } from './selector.js';
import { variableFor } from './variables.js';
import { isRecord } from './yaml.js';

/** Turns a recorded session into a Maestro flow. */

export interface KeptStep {
  row: AuditRow;
  kept: RecordedStep;
}

type FlowCommand = string | Record<string, unknown>;
/** `next` is the step after, whose screen is the one that this step left. */
type Step = KeptStep & { next?: KeptStep };

const SCROLL_MS = 500;
const SWIPE_MS = 200;
const WAIT_MS = 10_000;
const TAPS = { tap: 'tapOn', double_tap: 'doubleTapOn', long_press: 'longPressOn' };
const CHANGE_NOTHING = ['start', 'observe', 'look', 'apps', 'logs', 'ask', 'handback', 'enter'];

/** The step has no counterpart in a flow. */
class Inexpressible extends Error {}

const nodesOf = (node: TreeNode): TreeNode[] => [node, ...node.children.flatMap(nodesOf)];
const simplest = (selector: object) =>
  'text' in selector && Object.keys(selector).length === 1 ? selector.text : selector;
const percent = (at: Point | [number, number], [width, height]: readonly number[]) => {
  const [x, y] = Array.isArray(at) ? at : [at.x, at.y];
  return `${Math.round((100 * x) / (width ?? 1))}%, ${Math.round((100 * y) / (height ?? 1))}%`;
};

function placeOf({ screen }: RecordedStep): { point: string } {
  if (!screen?.mark) throw new Inexpressible('its screen was not recorded');
  return { point: percent(screen.mark.at, [screen.width, screen.height]) };
}

const touched = (kept: RecordedStep) => simplest(kept.flow?.selector ?? placeOf(kept));

/** For a step that looks for something: there the text that was asked for is the point, and no id may replace it. */
function soughtBy(target: Target, { kept, next }: Step): FlowSelector {
  if (typeof target === 'number' || /^\s*(node-)?\d+\s*$/i.test(String(target))) {
    if (kept.flow?.selector) return kept.flow.selector;
    throw new Inexpressible('its target has no id and no label');
  }
  const nodes = [kept, next?.kept].flatMap((it) => (it?.screen ? nodesOf(it.screen.tree) : []));
  const isId = (word: string) => word.includes(':id/') || nodes.some((it) => afterSlash(it.resource_id ?? '') === word);
  const selector = typeof target !== 'string' ? target : isId(target) ? { resourceId: target } : { text: target };
  const {
    match,
    resourceId,
    contentDesc,
    text = contentDesc,
    exact,
    nth,
  } = selector as NonNullable<ActionOf<'scroll'>['until']>;
  if (match) return match;
  const isWhole = exact || nodes.some((it) => it.text.toLowerCase() === text?.toLowerCase());
  return {
    ...(resourceId && { id: escapePattern(afterSlash(resourceId)) }),
    ...(text && { text: isWhole ? escapePattern(text) : `.*${escapePattern(text)}.*` }),
    ...(nth && { index: nth }),
  };
}

function waitFor(selector: object, visible: boolean, timeout = 0): FlowCommand {
  if (timeout <= WAIT_MS) return { [visible ? 'assertVisible' : 'assertNotVisible']: simplest(selector) };
  return { extendedWaitUntil: { [visible ? 'visible' : 'notVisible']: simplest(selector), timeout } };
}

/** An index counts only the nodes that match the rest of its selector, so it must be applied before the check is. */
const alsoMatching = (selector: FlowSelector, check: FlowSelector): FlowSelector =>
  selector.index === undefined ? { ...selector, ...check } : { ...check, childOf: selector };

function assertion({ target, equals, matches, checked, enabled, visible, timeout }: ActionOf<'assert'>, step: Step) {
  if (visible !== undefined) return waitFor(soughtBy(target, step), visible, timeout);
  if (equals === '') throw new Inexpressible('a selector cannot ask for empty text');
  const text = equals === undefined ? matches : escapePattern(equals);
  const selector = step.kept.flow?.selector ?? soughtBy(target, step);
  const check = text ? { text } : checked === undefined ? { enabled } : { checked };
  return waitFor(alsoMatching(selector, check), true, timeout);
}

class Exporter {
  /** By the secret or the password that each stands for. */
  readonly variables = new Map<string, string>();
  readonly apps: string[] = [];

  launch(app: string, extras?: Record<string, unknown>): FlowCommand {
    this.apps.push(app);
    // Left to itself, Maestro restarts the app and grants it every permission. The session did neither.
    return { launchApp: { appId: app, stopApp: false, permissions: {}, ...(extras && { arguments: extras }) } };
  }

  /** The trail has a keyed hash of what was typed, which tells two passwords apart without giving either. */
  variableOf(secret: string | undefined, { row, kept }: Step): string {
    const key = secret ?? row.detail?.match(/hmac \w+/)?.[0] ?? String(row.seq);
    const stem = variableFor(secret ?? (kept.target?.match(/[A-Za-z]+/g)?.join('_') || 'password'));
    const taken = [...this.variables.values()];
    let name = stem;
    for (let count = 2; taken.includes(name); count++) name = `${stem}_${count}`;
    if (!this.variables.has(key)) this.variables.set(key, name);
    return this.variables.get(key) as string;
  }

  typing({ text, secret, replace, submit }: ActionOf<'type'>, step: Step): FlowCommand[] {
    const variable = text === undefined && this.variableOf(secret, step);
    const { kept } = step;
    return [
      ...(kept.flow?.focused ? [] : [{ tapOn: touched(kept) }]),
      ...(replace ? ['eraseText'] : []),
      ...(text === '' ? [] : [{ inputText: variable ? new Scalar(`\${${variable}}`) : text }]),
      ...(submit ? [{ pressKey: 'Enter' }] : []),
    ];
  }

  commandsFor(step: Step): FlowCommand[] {
    const { kept, row, next } = step;
    const action = kept.action as Action | null;
    if (row.actor) throw new Inexpressible('the owner took it');
    if (!action) throw new Inexpressible('its recording is no longer kept');
    const from = 'target' in action && kept.flow?.selector && { from: simplest(kept.flow.selector) };
    switch (action.type) {
      case 'launch':
        return [this.launch(row.target as string)];
      case 'stop':
        return [{ stopApp: action.package ?? action.target }];
      case 'clear_data':
        return [{ clearState: action.package ?? action.target }];
      case 'permissions': {
        const words = Object.entries(action.permissions).map(([name, grants]) => [name, grants ? 'allow' : 'deny']);
        return [{ setPermissions: { appId: action.package, permissions: Object.fromEntries(words) } }];
      }
      case 'tap':
      case 'double_tap':
      case 'long_press':
        return [kept.flow?.opens ? this.launch(kept.flow.opens) : { [TAPS[action.type]]: touched(kept) }];
      case 'set':
        if (typeof action.value !== 'boolean') throw new Inexpressible('flows cannot set a slider');
        if (kept.flow?.checked !== action.value) return [{ tapOn: touched(kept) }];
        return kept.flow.selector
          ? [{ assertVisible: alsoMatching(kept.flow.selector, { checked: action.value }) }]
          : [];
      case 'type':
        return this.typing(action, step);
      case 'swipe': {
        const { direction, from: start, to: end, duration = SWIPE_MS } = action;
        const frame = action.of ?? [kept.screen?.width ?? 1, kept.screen?.height ?? 1];
        if (start && end) return [{ swipe: { start: percent(start, frame), end: percent(end, frame), duration } }];
        return [{ swipe: { direction: direction?.toUpperCase(), ...from, duration } }];
      }
      case 'scroll': {
        const { direction, until } = action;
        // Each swipe of a search is a step of its own, and the last one stands for them all.
        const goesOn =
          next?.row.request_id === row.request_id && JSON.stringify(next.kept.action) === JSON.stringify(action);
        if (until && goesOn) return [];
        if (until)
          return [
            { scrollUntilVisible: { element: simplest(soughtBy(until, step)), direction: direction.toUpperCase() } },
          ];
        if (direction === 'down' && !from) return ['scroll'];
        return [{ swipe: { direction: OPPOSITE[direction].toUpperCase(), ...from, duration: SCROLL_MS } }];
      }
      case 'key':
        return [
          {
            pressKey: keyNamed(action.key)
              ?.replace(/^(up|down|left|right|center)$/, 'remote dpad $1')
              .replaceAll('_', ' '),
          },
        ];
      case 'back':
        return ['back'];
      case 'home':
        return [{ pressKey: 'Home' }];
      case 'hide_keyboard':
        return ['hideKeyboard'];
      case 'rotate':
        return [{ setOrientation: orientationName(action.orientation) }];
      case 'wait': {
        const { text, target = text && { text }, gone, timeout } = action;
        return [target ? waitFor(soughtBy(target, step), !gone, timeout) : 'waitForAnimationToEnd'];
      }
      case 'assert':
        return [assertion(action, step)];
      case 'open_url':
        return [{ openLink: action.url }];
      case 'intent':
        if (action.action.endsWith('.MAIN') && action.package) return [this.launch(action.package, action.extras)];
        if (action.action.endsWith('.VIEW') && action.data) return [{ openLink: action.data }];
        throw new Inexpressible('flows send no intents');
      case 'install':
        throw new Inexpressible(`flows install nothing. Give the APK of ${row.target} with --apk`);
      default:
        throw new Inexpressible('flows have no such command');
    }
  }
}

/** Maestro runs `${…}` as JavaScript, and an agent chose these texts. Only a Scalar, which the exporter made, is spared. */
function asPlainText(value: unknown): unknown {
  if (typeof value === 'string') return escapePlaceholders(value);
  if (Array.isArray(value)) return value.map(asPlainText);
  if (!isRecord(value) || isScalar(value)) return value;
  return Object.fromEntries(Object.entries(value).map((entry) => entry.map(asPlainText)));
}

/** A step that led outside the allowlist was denied too: the fabric backed out of where it led. */
const succeeded = ({ row, next }: Step) =>
  row.outcome === 'ok' && !(next?.row.type === 'enter' && next.row.detail?.startsWith('app_not_allowed'));

export function exportFlow(recorded: KeptStep[]) {
  const exporter = new Exporter();
  const document = new Document([], { aliasDuplicateObjects: false });
  const items = isSeq(document.contents) ? document.contents.items : [];
  const warnings: string[] = [];
  let notes: string[] = [];
  for (const [index, kept] of recorded.entries()) {
    const step = { ...kept, next: recorded[index + 1] };
    const { seq, type, detail } = step.row;
    try {
      if (detail?.startsWith('app_crashed')) throw new Inexpressible('the app crashed');
      if (!succeeded(step) || CHANGE_NOTHING.includes(type)) continue;
      for (const command of exporter.commandsFor(step)) {
        const node = document.createNode(asPlainText(command)) as Node;
        node.commentBefore = notes.map((note) => ` ${note}`).join('\n') || undefined;
        items.push(node);
        notes = [];
      }
    } catch (error) {
      if (!(error instanceof Inexpressible)) throw error;
      const warning = `Step ${seq} (${type}) is left out, because ${error.message}.`;
      warnings.push(warning);
      notes.push(warning);
    }
  }
  document.comment = notes.map((note) => ` ${note}`).join('\n') || null;
  const appId = exporter.apps[0] ?? recorded.find(({ kept }) => kept.screen?.package)?.kept.screen?.package;
  if (!appId || items.length === 0) throw new Error('This session has no recorded step that a flow could repeat.');
  const variables = [...exporter.variables.values()];
  const usage = variables.length > 0 ? `# Needs ${variables.map((name) => `-e ${name}=…`).join(' ')}\n` : '';
  const yaml = `${usage}${stringify({ appId })}---\n${document.toString({ lineWidth: 0 })}`;
  return { yaml, commands: items.length, variables, warnings };
}
