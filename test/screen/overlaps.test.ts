import fc from 'fast-check';
import { expect, it } from 'vitest';
import { FabricError } from '../../core/errors.js';
import { isPresent } from '../../core/screen/targets.js';
import { hierarchy, node } from './dumps.js';
import { type AndroidView, type Box, dispatchTouch, inBox } from './hit-test.js';
import { look } from './look.js';

/** Every edge is a multiple of this, so one point in each cell tells all that a touch can reach. */
const CELL = 50;
const SCREEN: Box = [0, 0, 1000, 2000];

interface View extends AndroidView {
  kind: string;
  attributes: Record<string, string | boolean>;
  children: View[];
  /** The label that names it, which may be on a child or, for a field, on its caption. */
  name?: string;
  caption?: View;
}

/** Builds a screen of pages, sheets, bars and floating buttons, each lying over those before it. */
function buildScreen(pick: (min: number, max: number) => number): View {
  let count = 0;
  const nextName = () => `Item ${++count}`;
  const plain = (kind: string, box: Box, children: View[] = []): View => ({ kind, box, attributes: {}, children });
  const text = (box: Box, label: string): View => ({ ...plain('TextView', box), attributes: { text: label } });
  const tappable = (view: View): View => ({
    ...view,
    consumes: true,
    attributes: { ...view.attributes, clickable: true },
  });
  const button = (box: Box, name = nextName()): View => ({ ...tappable(text(box, name)), kind: 'Button', name });
  const row = ([left, top, right, bottom]: Box, name = nextName()): View => {
    const action = pick(0, 2) === 0 ? [button([right - 200, top, right, bottom])] : [];
    const title = text([left + CELL, top, left + 300, top + CELL], name);
    return { ...tappable(plain('LinearLayout', [left, top, right, bottom], [title, ...action])), name };
  };
  const fields = ([left, top, right]: Box): View[] => {
    const columns = pick(1, 3);
    const width = Math.floor((right - left) / columns / CELL) * CELL;
    const pairs = Array.from({ length: columns }, (_, column): [View, View] => {
      const [from, name] = [left + column * width, nextName()];
      const caption = text([from, top, from + width - CELL, top + CELL], name);
      const field = tappable(plain('EditText', [from, top + CELL, from + width - CELL, top + 3 * CELL]));
      return [caption, { ...field, attributes: pick(0, 1) ? { hint: 'Required' } : {}, name, caption }];
    });
    return pick(0, 1) ? pairs.flat() : [...pairs.map(([caption]) => caption), ...pairs.map(([, field]) => field)];
  };
  const contents = ([left, top, right, bottom]: Box): View[] => {
    const views: View[] = [];
    for (let y = top + pick(0, 2) * CELL; y + 4 * CELL <= bottom; y += pick(4, 8) * CELL) {
      const box: Box = [left, y, right, y + pick(2, 3) * CELL];
      views.push(...[() => [button(box)], () => [row(box)], () => fields(box)][pick(0, 2)]());
    }
    return views;
  };
  const panel = (box: Box): View => {
    const view = plain('FrameLayout', box, contents(box));
    const list = { ...view, kind: 'ScrollView', consumes: true, attributes: { scrollable: true } };
    return [view, tappable(view), list][pick(0, 2)];
  };
  const bar = (top: number): View => {
    const bottom = top + pick(2, 4) * CELL;
    const tabs = [0, 350, 700].filter(() => pick(0, 3)).map((left) => button([left, top, left + 300, bottom]));
    return pick(0, 1) ? row([0, top, 1000, bottom]) : plain('LinearLayout', [0, top, 1000, bottom], tabs);
  };
  const overlays = [
    () => [panel([0, pick(0, 4) * CELL, 1000, 2000])],
    () => [tappable(plain('View', SCREEN)), panel([0, pick(16, 30) * CELL, 1000, 2000])],
    () => [panel([0, 0, pick(12, 16) * CELL, 2000])],
    () => [bar(pick(0, 1) ? 0 : 1800)],
    () => {
      const [left, top] = [pick(0, 16) * CELL, pick(0, 36) * CELL];
      return [button([left, top, left + pick(2, 4) * CELL, top + pick(2, 4) * CELL])];
    },
  ];
  const layers = Array.from({ length: pick(1, 4) }, () => overlays[pick(0, 4)]());
  return plain('FrameLayout', SCREEN, [panel(SCREEN), ...layers.flat()]);
}

/** Android lists children by position and gives their drawing order. Flutter gives 0 for all, and old dumps nothing. */
function dump(view: View, style: 'ordered' | 'zero' | 'none', order = 1): string {
  const children = view.children.map((child, index) => ({ box: child.box, xml: dump(child, style, index + 1) }));
  if (style === 'ordered') children.sort((a, b) => a.box[1] - b.box[1] || a.box[0] - b.box[0] || b.box[3] - a.box[3]);
  const stated = style === 'none' ? {} : { 'drawing-order': style === 'zero' ? 0 : order };
  return node(
    view.kind,
    view.box,
    { ...view.attributes, ...stated },
    children.map(({ xml }) => xml),
  );
}

const flatten = (view: View): View[] => [view, ...view.children.flatMap(flatten)];

function cellsOf([left, top, right, bottom]: Box): [number, number][] {
  const cells: [number, number][] = [];
  for (let y = top; y < bottom; y += CELL) for (let x = left; x < right; x += CELL) cells.push([x, y]);
  return cells;
}

function orRefusal<Result>(work: () => Result): Result | string {
  try {
    return work();
  } catch (error) {
    if (error instanceof FabricError) return error.code;
    throw error;
  }
}

/** Aims at everything on random screens, and throws at the first touch that the hit test sends elsewhere. */
function aimAtScreens(write = dump) {
  const seen = { landed: 0, refused: 0, typed: 0 };
  const screens = fc.integer().map((seed) => {
    const dice = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 400 });
    return buildScreen((min, max) => min + ((dice.pop() ?? 0) % (max - min + 1)));
  });
  const property = fc.property(screens, fc.constantFrom('ordered', 'zero', 'none'), (root, style) => {
    const { resolve, lines, layout } = look(hierarchy(write(root, style)));
    const views = flatten(root);
    for (const view of views.filter(({ name }) => name)) {
      const { name = '', caption, box } = view;
      const reached = cellsOf(box).map(([x, y]) => dispatchTouch(root, x, y));
      const found = orRefusal(() => resolve({ text: name }, caption ? 'type' : 'tap'));
      if (typeof found !== 'string') expect(dispatchTouch(root, found.at.x, found.at.y), name).toBe(view);
      if (caption) {
        // A caption that something else lies over or runs into may be past telling.
        const [left, top] = caption.box;
        const pair: Box = [left, top - CELL, box[2], box[3]];
        const isStranger = (it: View) => it !== view && it !== caption && !flatten(it).includes(view);
        const isClear = !views.some((it) => isStranger(it) && cellsOf(pair).some(([x, y]) => inBox(it.box, x, y)));
        if (isClear) expect(found, name).toBeTypeOf('object');
        seen.typed += Number(typeof found !== 'string');
        continue;
      }
      expect(typeof found === 'string' ? found : 'landed', name).toBe(
        reached.includes(view) ? 'landed' : 'element_covered',
      );
      seen[typeof found === 'string' ? 'refused' : 'landed']++;

      const line = lines.find((it) => new RegExp(`^\\d+ ${name}\\b`).test(it)) ?? '';
      const shows = reached.some((it) => it && flatten(view).includes(it));
      expect([line.includes('covered'), isPresent(layout, { text: name }, null)], name).toEqual([!shows, shows]);
      const byRef = orRefusal(() => resolve(Number.parseInt(line, 10)));
      expect(typeof byRef === 'string' ? byRef : dispatchTouch(root, byRef.at.x, byRef.at.y), name).toBe(
        typeof found === 'string' ? found : view,
      );
    }
  });
  fc.assert(property, { seed: 12, numRuns: Number(process.env.PHONE_TEST_RUNS ?? 80), endOnFailure: true });
  return seen;
}

it('sends every tap and every text to what was named, and refuses only what no touch can reach', () => {
  for (const count of Object.values(aimAtScreens())) expect(count).toBeGreaterThan(100);
});

it('is checked by a hit test that notices layers taken in the wrong order', () => {
  const upsideDown: typeof dump = (root, style) => dump({ ...root, children: root.children.toReversed() }, style);
  expect(() => aimAtScreens(upsideDown)).toThrow(/Property failed/);
});
