import { describe, expect, it } from 'vitest';
import { parseDump } from '../../core/screen/parse.js';
import { isPresent } from '../../core/screen/targets.js';
import { node, page } from './dumps.js';
import { failure, fixture, look } from './look.js';

const cells = (name: string, top: number) => [
  node('TextView', [0, top, 600, top + 100], { text: name }),
  node('Button', [800, top, 1000, top + 100], { text: 'Delete', clickable: true }),
];
const list = (rows: string[]) =>
  page(node('androidx.recyclerview.widget.RecyclerView', [0, 0, 1000, 2000], { scrollable: true }, rows));
const LISTS = {
  'rows in wrappers': (...names: string[]) =>
    list(names.map((name, at) => node('LinearLayout', [0, at * 100, 1000, at * 100 + 100], {}, cells(name, at * 100)))),
  'rows laid out flat': (...names: string[]) => list(names.flatMap((name, at) => cells(name, at * 100))),
};

describe.each(Object.entries(LISTS))('a ref among %s', (_, contacts) => {
  const { resolve, lines } = look(contacts('Ada', 'Ben', 'Cy'));
  const deleteBen = Number.parseInt(lines[lines.indexOf('Ben') + 1] ?? '', 10);

  it('follows its row when that moves', () => {
    expect(resolve(deleteBen).at.y).toBe(150);
    expect(resolve(deleteBen, 'tap', contacts('Ben', 'Cy')).at.y).toBe(50);
    expect(resolve(deleteBen, 'tap', contacts('Ben', 'Cy', 'Di')).at.y).toBe(50);
  });

  it.each([[['Ada', 'Cy', 'Di']], [['Ada']], [['Ben', 'Ben']]])('is not found among %j', (names) => {
    expect(failure(() => resolve(deleteBen, 'tap', contacts(...names))).code).toBe('ElementNotFound');
  });
});

describe('a ref', () => {
  const settings = fixture('settings-list');
  const signIn = fixture('sign-in-keyboard');

  it('may be written three ways', () => {
    const { resolve } = look(settings, 'text', 40);
    for (const ref of [42, '42', 'node-42']) expect(resolve(ref).node?.resourceId).toMatch(/list$/);
  });

  it('from an earlier look, or from none, is not found', () => {
    expect(failure(() => look(settings, 'text', 40).resolve(4)).code).toBe('ElementNotFound');
    expect(failure(() => isPresent(parseDump(settings), 4, null)).code).toBe('ElementNotFound');
  });

  it("does not pass to the only row's successor", () => {
    const contacts = LISTS['rows in wrappers'];
    expect(failure(() => look(contacts('Ada')).resolve(2, 'tap', contacts('Ben'))).code).toBe('ElementNotFound');
  });

  it('is not found once its label or its app has changed', () => {
    const { resolve, refs } = look(signIn);
    for (const live of [
      signIn.replace('"Sign in"', '"Sign out"'),
      signIn.replaceAll('org.example.mail"', 'org.other"'),
    ]) {
      expect(failure(() => resolve(5, 'tap', live)).code).toBe('ElementNotFound');
      expect(isPresent(parseDump(live), 5, refs)).toBe(false);
    }
    expect(isPresent(parseDump(signIn), 5, refs)).toBe(true);
  });

  it('survives a flipped switch, whose summary changed with it', () => {
    const flipped = settings
      .replaceAll('checked="true"', 'checked="false"')
      .replace(/15 minutes ahead|Today and tomorrow/g, 'Off');
    const { resolve } = look(settings);
    for (const ref of [5, 7, 8]) expect(resolve(ref, 'tap', flipped).bounds).toEqual(resolve(ref).bounds);
  });

  it('survives typing, which removes a placeholder', () => {
    const field = (top: number, placeholder: string, text = '') =>
      node(
        'EditText',
        [0, top, 1000, top + 100],
        { text },
        text ? [] : [node('TextView', [0, top, 500, top + 100], { text: placeholder })],
      );
    const { resolve } = look(page(field(0, 'First'), field(200, 'Last')));
    const typed = page(field(0, 'First', 'Ada'), field(200, 'Last'));
    expect([1, 2].map((ref) => resolve(ref, 'type', typed).bounds.top)).toEqual([0, 200]);
  });

  it('survives a change in the text around it', () => {
    const counter = (count: number) =>
      page(
        node('TextView', [0, 0, 500, 100], { text: `Count: ${count}` }),
        node('Button', [500, 0, 1000, 100], { text: 'Increment', clickable: true }),
      );
    expect(look(counter(0)).resolve(1, 'tap', counter(1)).label).toBe('Increment');
  });
});
