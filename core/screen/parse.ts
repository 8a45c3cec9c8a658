import { Parser } from 'htmlparser2';
import { FabricError } from '../errors.js';
import type { Layout, Rect, UiNode } from './model.js';
import { arrangeWindows } from './windows.js';

export const DUMP_LIMITS = {
  characters: 32_000_000,
  labels: 2_000_000,
  nodes: 50_000,
  depth: 500,
  windows: 100,
} as const;

type Attributes = Record<string, string | undefined>;

const FLAGS = [
  ['clickable', 'clickable'],
  ['long-clickable', 'longClickable'],
  ['scrollable', 'scrollable'],
  ['editable', 'editable'],
  ['checkable', 'checkable'],
  ['checked', 'checked'],
  ['selected', 'selected'],
  ['focused', 'focused'],
  ['password', 'password'],
] as const;
/** Attributes that may repeat a password. */
const TEXTS = [
  ['text', 'text'],
  ['content-desc', 'contentDesc'],
  ['error', 'error'],
] as const;
const LABELS = ['text', 'content-desc', 'hint', 'error'];

const FIELD_CLASS = /(EditText|AutoCompleteTextView|SearchAutoComplete)$/;
const BOUNDS = /^\s*\[(-?\d{1,10}),\s*(-?\d{1,10})\]\s*\[(-?\d{1,10}),\s*(-?\d{1,10})\]\s*$/;
/** Android's serialiser writes an emoji as two references, one for each surrogate, which XML does not allow. */
const SURROGATE_PAIR = /&#(5[56]\d{3}|xd[89ab][\da-f]{2});&#(5[67]\d{3}|xd[c-f][\da-f]{2});/gi;
const NOWHERE: Rect = { left: 0, top: 0, right: 0, bottom: 0 };
/** A shorter password would be found by chance inside the field's own label. */
const MIN_ECHO_LENGTH = 4;

/** Reads a `uiautomator dump` or an Appium page source. No error message holds text from the screen. */
export function parseDump(xml: string): Layout {
  if (xml.length > DUMP_LIMITS.characters) throw tooLarge('characters');
  const dump = cutHierarchy(xml);
  // The parser would spend much memory on a huge label before it reported it.
  if (longestTag(dump) > DUMP_LIMITS.labels) throw tooLarge('labels');
  const { roots, hierarchy } = readElements(
    dump.replace(SURROGATE_PAIR, (_, high, low) => String.fromCharCode(+`0${high}`, +`0${low}`)),
  );
  if (roots.length > DUMP_LIMITS.windows) throw tooLarge('windows');
  return arrangeWindows(roots, { width: Number(hierarchy.width) || 0, height: Number(hierarchy.height) || 0 });
}

/** Leaves out the status lines and stack traces that tools print around the XML. */
function cutHierarchy(xml: string): string {
  if (/<!(ENTITY|DOCTYPE)/i.test(xml)) throw invalid('It has a DOCTYPE or entity declaration, which no dump has.');
  const opening = /<hierarchy(?=[\s>/])[^<>]*>?/.exec(xml);
  if (!opening) throw invalid(whyNoHierarchy(xml));
  if (opening[0].endsWith('/>')) return opening[0];
  const rest = xml.slice(opening.index);
  const closing = /<\/hierarchy\s*>/.exec(rest);
  if (!closing) throw invalid('It is cut short: </hierarchy> is missing. Take the dump again.');
  const end = closing.index + closing[0].length;
  if (rest.includes('<hierarchy', end)) throw invalid('It holds several dumps. Keep one.');
  return rest.slice(0, end);
}

function longestTag(xml: string): number {
  let longest = 0;
  for (let start = 0, next = 0; next >= 0; start = next) {
    next = xml.indexOf('<', start + 1);
    longest = Math.max(longest, next - start);
  }
  return longest;
}

function whyNoHierarchy(text: string): string {
  if (text.trim() === '') return 'It is empty.';
  if (text.includes('could not get idle state')) {
    return 'uiautomator could not get idle state: the screen kept changing. Stop any animation and dump again.';
  }
  if (text.includes('null root node')) return 'uiautomator got a null root node. Wake the screen and dump again.';
  if (text.includes('\0')) return 'It is binary data, or UTF-16 without a byte-order mark.';
  if (/dumped to:/.test(text)) return "It holds only uiautomator's status line. Pull the file that the line names.";
  return 'It has no <hierarchy> element. Expected a uiautomator dump or an Appium page source for Android.';
}

function readElements(xml: string): { roots: UiNode[]; hierarchy: Attributes } {
  const roots: UiNode[] = [];
  const open: { children: UiNode[]; secret?: string }[] = [];
  let hierarchy: Attributes = {};
  let nodes = 0;
  let labelLength = 0;
  let closingTags = 0;
  // Each name is otherwise its own slice of the XML, and testing a large screen's classes would walk all of that memory.
  const names = new Map<string, string>();
  const intern = (name: string) => names.get(name) ?? (names.set(name, name) && name);
  const parser: Parser = new Parser(
    {
      onopentag(tag, attributes: Attributes) {
        const parent = open.at(-1);
        if (!parent) {
          hierarchy = attributes;
          open.push({ children: roots });
          return;
        }
        if (++nodes > DUMP_LIMITS.nodes) throw tooLarge('nodes');
        if (open.length > DUMP_LIMITS.depth) throw tooLarge('depth');
        for (const name of LABELS) labelLength += attributes[name]?.length ?? 0;
        if (labelLength > DUMP_LIMITS.labels) throw tooLarge('labels');
        const secret = (attributes.password === 'true' && contentsOf(attributes)) || parent.secret;
        if (attributes['visible-to-user'] === 'false' || attributes.displayed === 'false') {
          // Each node states its own visibility, and web pages put visible nodes inside invisible ones.
          open.push({ children: open.length > 1 ? parent.children : [], secret });
          return;
        }
        if (attributes.bounds === undefined && tag === 'node') throw invalid(`Node ${nodes} has no bounds.`);
        const node = toNode(tag, attributes, secret, nodes);
        node.className = intern(node.className);
        node.package = intern(node.package);
        parent.children.push(node);
        open.push({ children: node.children, secret });
      },
      oncomment(comment) {
        closingTags += countClosingTags(comment);
      },
      onclosetag(_tag, implied) {
        if (!implied) closingTags++;
        else if (xml[parser.endIndex - 1] !== '/') throw malformed();
        open.pop();
      },
    },
    { xmlMode: true },
  );
  parser.end(xml);
  // The parser passes over a closing tag that matches nothing.
  if (closingTags !== countClosingTags(xml)) throw malformed();
  return { roots, hierarchy };
}

function countClosingTags(xml: string): number {
  return xml.match(/<\//g)?.length ?? 0;
}

function toNode(tag: string, attributes: Attributes, secret: string | undefined, position: number): UiNode {
  const node: UiNode = {
    className: attributes.class ?? tag,
    package: attributes.package ?? '',
    bounds: attributes.bounds === undefined ? NOWHERE : parseBounds(attributes.bounds, position),
    children: [],
  };
  for (const [attribute, flag] of FLAGS) if (attributes[attribute] === 'true') node[flag] = true;
  for (const [attribute, key] of TEXTS) {
    const value = attributes[attribute];
    if (value && !(secret && echoes(value, secret))) node[key] = value;
  }
  if (attributes.hint) node.hint = attributes.hint;
  if (attributes['resource-id']) node.resourceId = attributes['resource-id'];
  if (attributes.enabled === 'false') node.disabled = true;
  if (FIELD_CLASS.test(node.className)) node.editable = true;
  const drawingOrder = Number(attributes['drawing-order']);
  if (drawingOrder > 0) node.drawingOrder = drawingOrder;
  if (node.password && contentsOf(attributes)) node.filled = true;
  else if ((node.editable || node.password) && node.text && !contentsOf(attributes)) {
    node.hint ??= node.text;
    delete node.text;
  }
  return node;
}

/** An empty field reports its hint as its text. */
function contentsOf({ text, hint, 'showing-hint': showingHint }: Attributes): string | undefined {
  return showingHint === 'true' || (showingHint === undefined && text === hint) ? undefined : text;
}

function echoes(value: string, secret: string): boolean {
  return secret.length < MIN_ECHO_LENGTH ? value === secret : value.includes(secret);
}

function parseBounds(text: string, position: number): Rect {
  const match = BOUNDS.exec(text);
  if (!match) throw invalid(`The bounds of node ${position} are not [left,top][right,bottom].`);
  return { left: Number(match[1]), top: Number(match[2]), right: Number(match[3]), bottom: Number(match[4]) };
}

function invalid(cause: string): FabricError {
  return new FabricError('invalid_request', `The screen dump cannot be read. ${cause}`);
}

function malformed(): FabricError {
  return invalid('Its XML is damaged: opening and closing tags do not match.');
}

function tooLarge(limit: keyof typeof DUMP_LIMITS): FabricError {
  const unit = limit === 'depth' ? 'levels of depth' : limit === 'labels' ? 'characters of labels' : limit;
  return new FabricError('too_large', `The screen dump is over the limit of ${DUMP_LIMITS[limit]} ${unit}.`);
}
