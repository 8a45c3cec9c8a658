import type { ScreenFormat } from '../actions.js';
import { contentsOf, type Item } from './items.js';
import { clean } from './labels.js';
import type { Layout } from './model.js';
import { outline } from './outline.js';
import { identify, type RefTable } from './refs.js';
import type { Role } from './roles.js';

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
  const screen = outline(layout);
  const identities = identify(screen);
  const refs: RefTable = {};
  let nextRef = firstRef;
  const number = (identity: RefTable[string] | undefined): { id: string } => {
    refs[nextRef] = identity ?? null;
    return { id: `node-${nextRef++}` };
  };

  const toNodes = (item: Item, inline = false): TreeNode[] => {
    const parts = item.parts.filter((part) => part.spot.visible && part.labels.length > 0);
    if (!item.spot.visible && !item.spot.outOfView)
      return [...parts, ...item.children].flatMap((child) => toNodes(child));
    const id = format === 'json' || item.actionable ? number(identities.get(item)) : undefined;
    // A row without a label of its own takes its title, so that the tappable node is the one with the text.
    const title = item.labels.length === 0 ? parts.shift() : undefined;
    const node: TreeNode = { ...id, ...describe(item, title?.labels ?? item.labels) };
    if ([item, ...item.parts].some(({ spot }) => spot.selected)) node.selected = true;
    if (inline) node.inline = true;
    node.children = [...parts.flatMap((part) => toNodes(part, true)), ...item.children.flatMap((it) => toNodes(it))];
    return [node];
  };

  const tree: TreeNode = {
    ...(format === 'json' && number(undefined)),
    role: 'screen',
    text: '',
    package: layout.windows.findLast((window) => window.kind === 'app' && window.root)?.package ?? '',
    tappable: false,
    editable: false,
    bounds: [0, 0, layout.width, layout.height],
    children: screen.roots.flatMap((item) => toNodes(item)),
  };
  if (layout.windows.some((window) => window.kind === 'keyboard')) tree.keyboard = true;
  return { tree, refs, nextRef };
}

function describe(item: Item, [label = '', description]: string[]): TreeNode {
  const { node, tappable, outOfView } = item.spot;
  const rect = outOfView ? node.bounds : item.spot.rect;
  const value = contentsOf(node);
  const result: TreeNode = {
    role: item.role,
    text: value || label,
    package: node.package,
    tappable: tappable || (item.actionable && item.toggle !== undefined),
    editable: Boolean(node.editable),
    bounds: [rect.left, rect.top, rect.right, rect.bottom],
    children: [],
  };
  const hint = (node.editable && label) || item.hint;
  if (description) result.description = description;
  if (hint) result.hint = hint;
  if (value) result.value = value;
  if (clean(node.error)) result.error = clean(node.error);
  if (node.resourceId) result.resource_id = node.resourceId;
  if (item.toggle) result.checked = Boolean(item.toggle.checked);
  if (outOfView) result.out_of_view = true;
  if (node.longClickable) result.long_pressable = true;
  for (const state of STATES) if (node[state]) result[state] = true;
  if (item.toggle?.disabled) result.disabled = true;
  return result;
}
