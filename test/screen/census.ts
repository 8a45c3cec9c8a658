import { DomUtils, parseDocument } from 'htmlparser2';
import type { TreeNode, View } from '../../core/screen/view.js';

/** What a dump shows, counted from its XML with none of the product's parsing or pruning. */
export interface Census {
  labels: string[];
  /** The bounds, within whatever scrolls it, of each node that says that it can be acted on. */
  actionable: number[][];
}

type Element = ReturnType<typeof DomUtils.findAll>[number];

const ACTIONS = ['clickable', 'long-clickable', 'scrollable', 'checkable'];
const OVERLAY_PACKAGE = /systemui|inputmethod/;

const boundsOf = ({ attribs }: Element) => (attribs.bounds?.match(/-?\d+/g) ?? []).map(Number);
const encloses = ([l = 0, t = 0, r = 0, b = 0]: number[], [left = 0, top = 0, right = 0, bottom = 0]: number[]) =>
  l <= left && t <= top && r >= right && b >= bottom;
const unspaced = (text: string) => text.replace(/[\s\p{Cf}\p{Co}]/gu, '');

function withinScrollers(element: Element): number[] {
  let bounds = boundsOf(element);
  for (let outer = element.parent; outer && 'attribs' in outer; outer = outer.parent) {
    const box = outer.attribs.scrollable === 'true' ? boundsOf(outer) : bounds;
    bounds = bounds.map((edge, side) => (side < 2 ? Math.max : Math.min)(edge, box[side] ?? edge));
  }
  return bounds;
}

export function takeCensus(xml: string): Census {
  const joined = xml.replace(/&#(5[5-7]\d{3});/g, (_, unit) => String.fromCharCode(Number(unit)));
  const document = parseDocument(joined.slice(joined.indexOf('<hierarchy')), { xmlMode: true });
  const roots =
    DomUtils.getElementsByTagName('hierarchy', document)[0]?.children.filter((child) => 'attribs' in child) ?? [];
  const overlays = roots.length > 1 ? roots.filter(({ attribs }) => OVERLAY_PACKAGE.test(attribs.package ?? '')) : [];
  const shown = DomUtils.findAll((element) => {
    const bounds = boundsOf(element);
    const [left = 0, top = 0, right = 0, bottom = 0] = bounds;
    const hidden = element.attribs.displayed === 'false' || element.attribs['visible-to-user'] === 'false';
    const hasArea = right > Math.max(left, 0) && bottom > Math.max(top, 0);
    return hasArea && !hidden && !overlays.some((overlay) => encloses(boundsOf(overlay), bounds));
  }, roots);
  return {
    labels: shown
      .flatMap(({ attribs }) => [attribs.password === 'true' ? '' : attribs.text, attribs['content-desc']])
      .map((label) => unspaced(label ?? ''))
      .filter(Boolean),
    actionable: shown
      .filter(({ attribs }) => ACTIONS.some((name) => attribs[name] === 'true') || attribs.class?.endsWith('EditText'))
      .map(withinScrollers)
      .filter(([left = 0, top = 0, right = 0, bottom = 0]) => right > left && bottom > top),
  };
}

export function lostLabels({ labels }: Census, text: string): string[] {
  const shown = unspaced(text);
  return labels.filter((label) => !shown.includes(label));
}

export const flatten = (node: TreeNode): TreeNode[] => [node, ...node.children.flatMap(flatten)];

/** A node is kept when a numbered line has its bounds, or is the row that carries its checked state. */
export function lostActionable({ actionable }: Census, view: View, text: string): number[][] {
  const numbers = new Set(text.match(/^\d+/gm));
  const offered = flatten(view.tree).filter(({ id }) => numbers.has(id?.replace('node-', '') ?? ''));
  const isKept = (bounds: number[]) =>
    offered.some((it) => `${it.bounds}` === `${bounds}` || (it.checked !== undefined && encloses(it.bounds, bounds)));
  return actionable.filter((bounds) => !isKept(bounds));
}
