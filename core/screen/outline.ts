import { addPart, contentsOf, type Element, labelsOf } from './elements.js';
import { areaOf, contains } from './geometry.js';
import { clean, says } from './labels.js';
import type { UiNode } from './model.js';
import { isControl, isLarge, isWebView, type PlacedNode } from './placed-nodes.js';
import { roleOf } from './roles.js';

/** With more than this inside it, a tappable node is a backdrop and not a row. */
const MAX_IN_ROW = { controls: 4, elements: 24 };
const STATE_WORD = /^(on|off)$/i;
/** A web page names an image that has no description after the end of its address, which may be the image's data. */
const IMAGE_DATA = /;base64,|^[A-Za-z\d+/]+={1,2}$|^(?=.*[a-z])(?=.*[A-Z])(?=.*[\d+/])[A-Za-z\d+/]{20,}$/;
const EMPTY_WEB_PAGE = 'web page with nothing readable: wait, or take a screenshot';
const NONE: never[] = [];

/**
 * The pruning rules behind the text screen, the JSON tree, refs and selectors. Appends the subtree's elements to
 * `found`. Only an element that can be acted on keeps others nested in it.
 */
export function outline(placed: PlacedNode, found: Element[]): Element[] {
  const element = areaOf(placed.rect) > 0 || placed.outOfView ? toElement(placed) : undefined;
  const previous = found.at(-1);
  if (element?.actionable) {
    if (placed.children.length > 0) element.nested = [];
    for (const child of placed.children) outline(child, element.nested);
    if (element.role !== 'list') absorb(element);
    if (previous && wraps(previous, element) && takeLabel(element, previous)) found.pop();
    found.push(element);
    return found;
  }
  if (element) {
    // A wrapper and the text inside it often carry the same label.
    const isText =
      element.labels.length > 0 && !element.toggle && !element.node.password && element.role !== 'progress';
    if (isText && previous && wraps(previous, element) && element.labels.every((it) => previous.labels.includes(it))) {
      element.labels = NONE;
      addPart(previous, element);
    } else found.push(element);
  }
  for (const child of placed.children) outline(child, found);
  return found;
}

/** Makes an element of the node itself, if it has anything to tell. */
function toElement(placed: PlacedNode): Element | undefined {
  const { node, outOfView } = placed;
  const actionable = !outOfView && (isControl(placed) || Boolean(node.scrollable));
  const toggle = node.checkable && !node.editable && !outOfView ? placed : null;
  const labels = ownLabels(placed);
  const hint = isEmptyWebPage(placed) ? EMPTY_WEB_PAGE : '';
  const hasState = toggle || node.password || node.className.endsWith('ProgressBar');
  if (!actionable && !hasState && !hint && labels.length === 0) return undefined;
  const element = placed as Element;
  element.role = roleOf(placed);
  element.actionable = actionable;
  element.labels = labels;
  element.parts = NONE;
  element.nested = NONE;
  element.partOf = null;
  element.toggle = toggle;
  element.caption = null;
  element.hint = hint;
  element.covered = false;
  return element;
}

function isEmptyWebPage({ node, children }: PlacedNode): boolean {
  const isFull = (child: PlacedNode) => child.content || isWebView(child.node);
  return isWebView(node) && !children.some(isFull);
}

function wraps(outer: Element, inner: Element): boolean {
  const isPlain = !outer.actionable && !outer.toggle && outer.labels.length > 0;
  // Text that only happens to lie under a control, as on a page beneath, says nothing about that control.
  const isKin = outer.parent === inner.parent || (inner.layer > outer.layer && inner.layer <= outer.lastLayer);
  return isPlain && isKin && !inner.outOfView && contains(outer.rect, inner.rect);
}

/** A control's label is sometimes on the wrapper around it, as well or instead. */
function takeLabel(control: Element, wrapper: Element): boolean {
  const labels = labelsOf(control);
  const repeats = wrapper.labels.every((label) => labels.includes(label));
  const fits = labels.length === 0 && areaOf(wrapper.rect) <= 2 * areaOf(control.rect);
  if (control.role === 'group' || control.role === 'list' || !(repeats || fits)) return false;
  if (repeats) wrapper.labels = NONE;
  addPart(control, wrapper);
  return true;
}

function ownLabels(placed: PlacedNode): string[] {
  const { node } = placed;
  if (!node.text && !node.contentDesc && !node.hint) return NONE;
  const description = clean(node.contentDesc);
  const isValue = node.editable || node.password || (node.checkable && STATE_WORD.test(node.text ?? ''));
  const text = clean(isValue ? node.hint : node.text || (description ? '' : node.hint));
  const adds = description && description !== text && description !== clean(contentsOf(node));
  const labels = text ? (adds ? [text, description] : [text]) : adds ? [description] : NONE;
  return isImage(node) ? labels.filter((label) => !IMAGE_DATA.test(label)) : labels;
}

/** A link around an image takes the image's name. */
function isImage({ className, children, contentDesc }: UiNode): boolean {
  const [only] = children;
  if (only && children.length === 1) return contentDesc === (only.text ?? only.contentDesc) && isImage(only);
  return className.endsWith('.Image');
}

const isPassiveToggle = ({ actionable, toggle }: Element): boolean => !actionable && toggle !== null;
const isPart = ({ actionable, role, node, outOfView, hint }: Element): boolean =>
  !actionable && role !== 'progress' && !node.password && !outOfView && !hint;

/** Makes one line of a control and the plain labels inside it. */
function absorb(element: Element): void {
  const { nested } = element;
  if (nested.length === 0) return;
  const controls = nested.reduce((count, child) => count + Number(child.actionable), 0);
  const isCrowded = nested.length > MAX_IN_ROW.elements || controls > MAX_IN_ROW.controls;
  if (element.role === 'button' && (isCrowded || (isLarge(element) && nested.length > 1))) element.role = 'group';

  const toggles = nested.some(isPassiveToggle) ? nested.filter(isPassiveToggle) : NONE;
  const [toggle] = toggles;
  if (toggle && toggles.length === 1 && element.role !== 'group' && element.role !== 'input') {
    element.toggle ??= toggle.toggle;
    element.role = toggle.role;
  } else {
    // These switches cannot share the row's ref, so each is aimed at separately.
    for (const each of toggles) each.actionable = true;
  }
  if (element.role === 'group') return;

  element.parts = nested.filter(isPart);
  element.nested = element.parts.length === nested.length ? NONE : nested.filter((child) => !isPart(child));
  for (const part of element.parts) part.partOf = element;
  dropRepeats(element);
}

/** An icon's description that repeats its caption goes. Text that is on the screen twice, as in a score, stays. */
function dropRepeats({ node, labels, parts }: Element): void {
  const contents = clean(contentsOf(node));
  if (!contents && labels.length === 0 && !parts.some((part) => part.node.contentDesc || part.node.hint)) return;
  const said = new Set(parts.map((part) => clean(part.node.text)));
  for (const part of parts) {
    const shown = clean(part.node.text);
    part.labels = part.labels.filter(
      (label) => label !== contents && (label === shown || !said.has(label)) && !labels.some((own) => says(own, label)),
    );
    for (const label of part.labels) said.add(label);
  }
}
