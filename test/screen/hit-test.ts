import { DomUtils, parseDocument } from 'htmlparser2';

/** Android's dispatch of a touch, after ViewGroup.dispatchTouchEvent. It shares no code with the product. */

export type Box = [left: number, top: number, right: number, bottom: number];

export interface AndroidView {
  box: Box;
  /** It returns true from onTouchEvent, as clickable views, fields, sliders and lists do. */
  consumes?: boolean;
  /** From bottom to top. */
  children: AndroidView[];
}

export const inBox = ([left, top, right, bottom]: Box, x: number, y: number) =>
  x >= left && x < right && y >= top && y < bottom;

/** The view that takes the touch. Children are offered it from the top down, and then the view itself. */
export function dispatchTouch<View extends AndroidView>(view: View, x: number, y: number): View | undefined {
  if (!inBox(view.box, x, y)) return undefined;
  for (let index = view.children.length - 1; index >= 0; index--) {
    const taker = dispatchTouch(view.children[index] as View, x, y);
    if (taker) return taker;
  }
  return view.consumes ? view : undefined;
}

type XmlElement = ReturnType<typeof DomUtils.findAll>[number];

/** The windows of a dump as views, stacked as the dump says. */
export function viewsOf(xml: string): AndroidView[] {
  const elementsIn = (parent?: XmlElement) => parent?.children.filter((child) => 'attribs' in child) ?? [];
  const toView = (element: XmlElement, inWebPage = false): AndroidView => {
    const { attribs } = element;
    const order = (it: XmlElement) => Number(it.attribs['drawing-order'] ?? 0);
    const children = elementsIn(element)
      .sort((a, b) => order(a) - order(b))
      .map((child) => toView(child, inWebPage || /WebView$/.test(attribs.class ?? '')));
    // Web pages and Flutter stack their boxes by rules that no dump holds, so only their controls are compared.
    const isAndroidView = !inWebPage && attribs['drawing-order'] !== '0';
    const consumes =
      ['clickable', 'long-clickable', ...(isAndroidView ? ['scrollable'] : [])].some(
        (name) => attribs[name] === 'true',
      ) || /(EditText|SeekBar)$/.test(attribs.class ?? '');
    const box = (attribs.bounds?.match(/-?\d+/g) ?? [0, 0, 0, 0]).map(Number) as Box;
    // No touch outside a scrolling box reaches what it holds.
    if (consumes || attribs.scrollable === 'true') return { box, consumes, children };
    // A dump may give a wrapper no size, or less than what it holds.
    return { box: [-Infinity, -Infinity, Infinity, Infinity], children };
  };
  const document = parseDocument(xml.slice(xml.indexOf('<hierarchy')), { xmlMode: true });
  return elementsIn(DomUtils.getElementsByTagName('hierarchy', document)[0]).map((root) => toView(root));
}
