import type { ScreenFormat } from '../actions.js';
import { contentsOf, type Element } from './elements.js';
import { clean } from './labels.js';
import type { Layout } from './model.js';
import { identify, type RefTable } from './refs.js';
import type { Role } from './roles.js';
import { indexScreen } from './screen-index.js';

export type { RefTable };

/** A node of the JSON tree. Optional fields are present only when they say something. */
export interface TreeNode {
  /** `node-42`. In a tree built for the text format, only what can be acted on has one. */
  id?: string;
  role: Role;
  /** Its label. For a field: its contents, or its name while it is empty. */
  text: string;
  package: string;
  tappable: boolean;
  editable: boolean;
  /** Left, top, right, bottom, in device pixels. */
  bounds: [number, number, number, number];
  children: TreeNode[];
  /** A second label, where the content description differs from the text. */
  description?: string;
  /** A field's name, or the best that is known about a control with no label. */
  hint?: string;
  /** A field's contents, exactly. Never a password's. */
  value?: string;
  /** What a field says is wrong with its contents. */
  error?: string;
  resource_id?: string;
  /** Present on everything that can be checked. */
  checked?: boolean;
  scrollable?: true;
  long_pressable?: true;
  disabled?: true;
  selected?: true;
  focused?: true;
  password?: true;
  filled?: true;
  /** Part of a web page that is scrolled out of its box. It takes no action until it is scrolled in. */
  out_of_view?: true;
  /** Something else lies over the whole of it, so it takes no action. */
  covered?: true;
  /** A label that is read as part of its parent, and shares its line in the text format. */
  inline?: true;
  /** On the root: a keyboard is open, and what lies under it is left out. */
  keyboard?: true;
}

export interface View {
  tree: TreeNode;
  refs: RefTable;
  nextRef: number;
}

const STATES = ['disabled', 'focused', 'password', 'filled', 'scrollable'] as const;

/** What an agent is shown of a layout, with refs numbered from `firstRef`. */
export function buildView(layout: Layout, { firstRef, format }: { firstRef: number; format: ScreenFormat }): View {
  const screen = indexScreen(layout);
  const numbered = screen.elements.filter((element) => format === 'json' || element.actionable);
  const identities = new Map(identify(screen, numbered).map((identity, index) => [numbered[index], identity]));
  const refs: RefTable = {};
  let nextRef = firstRef;
  const number = (element?: Element): string => {
    refs[nextRef] = identities.get(element) ?? null;
    return `node-${nextRef++}`;
  };

  const addLines = (elements: Element[], to: TreeNode[]): TreeNode[] => {
    for (const element of elements) if (!element.partOf) add(element, to, false);
    return to;
  };
  const add = (element: Element, to: TreeNode[], inline: boolean): void => {
    const parts = element.parts.filter((part) => part.visible && part.labels.length > 0);
    const isShown = element.visible || element.outOfView;
    // A row without a label of its own takes its title, so that the tappable node is the one with the text.
    const title = isShown && element.labels.length === 0 ? parts.shift() : undefined;
    const id = isShown && identities.has(element) ? number(element) : undefined;
    const node = isShown ? describe(element, id, title?.labels ?? element.labels) : undefined;
    if (node && inline) node.inline = true;
    if (node) to.push(node);
    for (const part of parts) add(part, node?.children ?? to, isShown);
    addLines(element.nested, node?.children ?? to);
  };

  const tree: TreeNode = {
    ...(format === 'json' && { id: number() }),
    role: 'screen',
    text: '',
    package: layout.windows.findLast((window) => window.kind === 'app' && window.root)?.package ?? '',
    tappable: false,
    editable: false,
    bounds: [0, 0, layout.width, layout.height],
    children: addLines(screen.roots, []),
  };
  if (layout.windows.some((window) => window.kind === 'keyboard')) tree.keyboard = true;
  return { tree, refs, nextRef };
}

function describe(element: Element, id: string | undefined, [label = '', description]: string[]): TreeNode {
  const { node, toggle, outOfView } = element;
  const rect = outOfView ? node.bounds : element.rect;
  const value = contentsOf(node);
  const result: TreeNode = {
    id,
    role: element.role,
    text: value || label,
    package: node.package,
    tappable: element.tappable || (element.actionable && toggle !== null),
    editable: Boolean(node.editable),
    bounds: [rect.left, rect.top, rect.right, rect.bottom],
    children: [],
  };
  const hint = (node.editable && label) || element.hint;
  if (description) result.description = description;
  if (hint) result.hint = hint;
  if (value) result.value = value;
  if (clean(node.error)) result.error = clean(node.error);
  if (node.resourceId) result.resource_id = node.resourceId;
  if (toggle) result.checked = Boolean(toggle.node.checked);
  if (outOfView) result.out_of_view = true;
  if (element.covered) result.covered = true;
  if (node.longClickable) result.long_pressable = true;
  for (const state of STATES) if (node[state]) result[state] = true;
  if (toggle?.node.disabled) result.disabled = true;
  if (element.selected || element.parts.some((part) => part.selected)) result.selected = true;
  return result;
}
